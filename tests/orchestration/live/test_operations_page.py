"""The code blocks of docs/operations.md, run as they are shown. Each section's test has the name of its anchor."""

import os
import shutil
import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from deploy import database
from privgeo_tasks.ledger import Ledger
from tests.orchestration.cluster import MONTHLY
from tests.support import town
from tests.support.manual import compose
from tests.support.manual.pages import OPERATIONS, blocks
from tests.support.postgres import Postgres
from tests.support.programs import ROOT

pytestmark = pytest.mark.slow


def name_of_test(block):
    return f"test_{block.section.replace('-', '_')}"


@pytest.fixture
def follow_next(request, reader):
    """Runs the next block of the test's section. The test fails if it leaves one."""
    left = [block for block in blocks(OPERATIONS) if name_of_test(block) == request.function.__name__]
    yield lambda: reader.follow([left.pop(0)])
    assert not left


@pytest.fixture
def server(reader):
    """A Postgres with none of privgeo's roles, which Postgres's own commands reach as its superuser."""
    postgres = Postgres()
    os.environ["PATH"] = os.pathsep.join([str(postgres.bin), os.environ["PATH"]])
    os.environ.update(PGHOSTADDR="127.0.0.1", PGPORT=str(postgres.port), PGUSER="privgeo", PGPASSWORD=postgres.password)
    yield postgres
    postgres.remove()


@pytest.fixture
def docker(reader, server, tmp_path):
    """Puts the double of `docker compose` on the path."""
    compose.programs()  # before a test changes HOME, where an installer has its settings
    command = tmp_path / "bin" / "docker"
    command.parent.mkdir()
    command.write_text(f'#!/bin/sh\nPYTHONPATH="{ROOT}" exec "{sys.executable}" -P -m {compose.__name__} "$@"\n')
    command.chmod(0o755)
    (tmp_path / "socket").touch()
    os.environ["PATH"] = os.pathsep.join([str(command.parent), os.environ["PATH"]])
    os.environ.update(PRIVGEO_DOCKER_SOCKET=str(tmp_path / "socket"), COMPOSE_VOLUMES=str(tmp_path / "volumes"))


def initialise(key=town.KEY):
    """Do the work of the service `init`, less Airflow's tables. Returns the home as the stages have it."""
    init, scheduler = compose.service("init"), compose.service("scheduler")
    database.prepare(compose.environment_of(init)["POSTGRES_URL"], init["environment"])
    home = town.new_home(compose.mounts_of(scheduler)[compose.HOME], key)
    return replace(home, ledger_url=compose.environment_of(scheduler)["PRIVGEO_LEDGER_URL"])


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_section_with_a_block_has_its_test():
    assert {name_of_test(block) for block in blocks(OPERATIONS)} <= set(globals())


def test_deploy(follow_next, docker, tmp_path):
    os.environ["HOME"] = str(tmp_path)
    contract = town.write(tmp_path / "contracts")

    follow_next()
    assert compose.service("scheduler")["environment"]["PRIVGEO_CONTRACTS"] == str(contract.parent)

    job = town.release(contract, initialise())
    follow_next()
    assert files(Path("releases/town/all")) == files(job.release)


def test_more_than_one_worker(follow_next, reader, server, home, tmp_path):
    reader.prelude += 'createuser() { printf "PASSWORD\\nPASSWORD\\n" | command createuser "$@"; }\n'

    follow_next()

    tasks_url, page_url = (f"postgresql://{role}:PASSWORD@127.0.0.1/ledger" for role in ("ledger_tasks", "ledger_page"))
    town.release(town.write(tmp_path), replace(home, ledger_url=tasks_url))
    with Ledger(page_url) as ledger:
        assert ledger.history("town")[-1].kind == "promoted"


def test_back_up_and_restore(follow_next, reader, docker, tmp_path):
    reader.sh("make up")
    home = initialise()
    town.release(town.write(tmp_path), home)
    with Ledger(home.ledger_url) as ledger:
        before = ledger.history("town"), files(home.releases), files(home.receipts), town.KEY

    follow_next()
    assert Path("key").stat().st_mode & 0o777 == 0o600

    shutil.rmtree(os.environ["COMPOSE_VOLUMES"])
    reader.sh("dropdb --force --maintenance-db postgres ledger; rm .env; make up")
    home = initialise(key="00" * 32)
    follow_next()
    with Ledger(home.ledger_url) as ledger:
        key = (home.root / "key").read_text()
        assert (ledger.history("town"), files(home.releases), files(home.receipts), key) == before


@pytest.mark.xdist_group("airflow")
def test_backfill(follow_next, cluster):
    """The DAG stays paused, so the runs are only queued. Other tests see such runs through."""
    cluster.api.wait_for_dag(f"privgeo_{MONTHLY}")
    os.environ.clear()
    os.environ.update(cluster.airflow.environment)

    follow_next()

    runs = cluster.runs(MONTHLY, "backfill", 6)
    starts = [datetime.fromisoformat(cluster.api.call(run)["data_interval_start"]) for run in runs]
    (backfill,) = cluster.api.call(f"/backfills?dag_id=privgeo_{MONTHLY}")["backfills"]
    cluster.api.call(f"/backfills/{backfill['id']}/cancel", "PUT")
    for run in runs:
        cluster.api.call(run, "DELETE")
    assert starts == [datetime(2014, month, 1, tzinfo=ZoneInfo("America/Los_Angeles")) for month in range(6, 12)]
