import os

import pytest
from hypothesis import settings

from privgeo_tasks.ledger import Ledger
from privgeo_tasks.workspace.home import Home
from tests.support import town
from tests.support.manual.reader import Reader
from tests.support.postgres import Postgres

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="Run the audits and the random kills at length.")


@pytest.fixture
def long(request):
    return request.config.getoption("--long")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A home of the test's own, with a fixed key so that its noise is the same on every run."""
    for name in [name for name in os.environ if name.startswith("PRIVGEO_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PRIVGEO_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PRIVGEO_CACHE", str(tmp_path / "cache"))
    return town.new_home(tmp_path / "home")


@pytest.fixture
def reader(tmp_path, home):
    """A reader of the manual, in a stand-in for the project's folder."""
    with Reader.in_project(tmp_path / "project", home.key_file) as started:
        yield started


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture(params=["sqlite", "postgres"])
def either_database(request, monkeypatch):
    """Runs the test on each database. Returns the home."""
    if request.param == "postgres":
        monkeypatch.setenv("PRIVGEO_LEDGER_URL", request.getfixturevalue("postgres").new_database())
    return Home.locate()


@pytest.fixture
def ledger(either_database):
    with Ledger(either_database.ledger_url) as opened:
        yield opened
