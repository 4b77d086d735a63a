"""What earlier versions stored must open in this one. Never remake a fixture: add one for each new format."""

import shutil

import pytest

from privgeo_tasks import api, files
from privgeo_tasks.contract import Window
from privgeo_tasks.home import Home
from privgeo_tasks.ledger import Ledger, integrity
from privgeo_tasks.ledger.summary import describe_entry, summarise
from privgeo_tasks.release import verification
from tests.support import town
from tests.support.programs import ROOT

FIRST_HALF = Window.parse("2024-01-01", "2024-07-01", "Europe/Oslo")


@pytest.fixture
def stored(tmp_path):
    """A promoted half-year, a raised cap, and a release that was abandoned after one charge."""
    folder = shutil.copytree(ROOT / "tests" / "fixtures" / "format-1", tmp_path / "stored")
    return town.job(folder / "town.yaml", Home.locate(folder / "home"), window=FIRST_HALF)


def test_the_ledger_opens_whole(stored):
    assert integrity.home_faults(stored.home) == []
    with Ledger.of(stored.home) as ledger:
        assert all(describe_entry(entry) for entry in ledger.history("town"))
        summary = summarise(ledger.account("town"))

    assert summary["cap"] == {"epsilon": 6, "delta": 1e-5}
    assert [release["status"] for release in summary["releases"]] == ["promoted", "abandoned"]
    assert summary["spent"] == pytest.approx(0.339102923889, abs=1e-9)


def test_the_release_opens_and_verifies(stored):
    release = api.Release(stored.release)

    assert verification.faults(stored.release) == []
    assert len(release.data) == release.certificate["rows"]


def test_the_label_still_returns_its_release_and_the_account_takes_a_new_one(stored):
    contract, before = stored.home.root.with_name("town.yaml"), files.digest_folder(stored.release)

    town.release(contract, stored.home, window=FIRST_HALF)
    town.release(contract, stored.home, window=Window.parse("2024-07-01", "2025-01-01", "Europe/Oslo"))

    assert files.digest_folder(stored.release) == before
    assert len(files.read_json(stored.release.parent / "index.json")["releases"]) == 2
