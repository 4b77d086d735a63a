"""What earlier versions stored must open in this one. Never remake a fixture: add one for each new format."""

import json
import shutil
from contextlib import closing
from dataclasses import replace

import psycopg2
import pytest

from privgeo_tasks import api
from privgeo_tasks.common import files
from privgeo_tasks.contract import Window
from privgeo_tasks.errors import GateBlocked, InputError, PrivgeoError
from privgeo_tasks.ledger import Ledger, integrity
from privgeo_tasks.ledger.summary import describe_entry, summarise
from privgeo_tasks.pipeline import runner
from privgeo_tasks.release import verification
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import Job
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


@pytest.fixture(params=["sqlite", "postgres"])
def begun(request, tmp_path):
    """A home with no receipts, whose labels are named for where they stopped. Returns its contract and the home."""
    folder = shutil.copytree(ROOT / "tests" / "fixtures" / "begun-1", tmp_path / "stored")
    home = Home.locate(folder / "home")
    for pinned in home.root.glob("work/*/*/contract.json"):
        pinned.write_text(pinned.read_text().replace("FOLDER", json.dumps(str(folder))[1:-1]))
    if request.param == "postgres":
        (home.root / "ledger.sqlite").unlink()
        shutil.copytree(folder / "postgres" / "home", home.root, dirs_exist_ok=True)  # the files that differ
        home = replace(home, ledger_url=request.getfixturevalue("postgres").new_database())
        with closing(psycopg2.connect(home.ledger_url)) as connection, connection:
            connection.cursor().execute((folder / "postgres" / "ledger.sql").read_text("utf-8"))
    return folder / "town.yaml", home


def account_of(home):
    with Ledger.of(home) as ledger:
        return ledger.account("town")


def test_a_home_with_begun_labels_opens_whole_and_keeps_its_filter(begun):
    _, home = begun

    account = account_of(home)

    assert integrity.home_faults(home) == []
    assert {release["label"]: release["status"] for release in summarise(account)["releases"]} == {
        "promoted": "promoted",
        **dict.fromkeys(["allocated", "perturbed", "synthesizing", "scored"], "in progress"),
        "blocked": "blocked",
    }
    assert len(account.filter.rules) == 1
    assert (account.usage().spent, account.usage().reserved) == pytest.approx(
        (0.399999999600, 0.199999999800), abs=1e-9
    )


def test_a_home_with_no_receipts_refuses_to_start_another_ledger(begun, tmp_path):
    contract, home = begun

    with pytest.raises(InputError, match="There is no ledger at"):
        town.release(contract, replace(home, ledger_url=f"sqlite:///{tmp_path / 'new.sqlite'}"), label="new")


def test_a_promoted_label_returns_the_same_bytes_for_no_charge(begun):
    contract, home = begun
    release = home.releases / "town" / "promoted"
    before = files.digest_folder(release), account_of(home)

    town.release(contract, home, label="promoted")

    assert (files.digest_folder(release), account_of(home)) == before
    assert verification.faults(release) == []


@pytest.mark.parametrize("label", ["allocated", "perturbed", "synthesizing", "scored"])
def test_a_begun_label_finishes_within_what_it_reserved(begun, label):
    contract, home = begun
    before = account_of(home)

    try:
        job = town.release(contract, home, label=label, pinned=True)
    except PrivgeoError as refusal:
        if label != "synthesizing":  # which has paid for some answers, to questions that may since have changed
            raise
        assert "has paid for" in refusal.message
        assert "give a new --label" in refusal.message
    else:
        assert verification.faults(job.release) == []

    after = account_of(home)
    booking, earlier = after.bookings[label], before.bookings[label]
    assert after.share_held() == before.share_held()
    assert booking.charges == earlier.plan[: len(booking.charges)]
    assert booking.measurements[: len(earlier.measurements)] == earlier.measurements
    assert integrity.home_faults(home) == []


def test_a_blocked_label_stays_blocked_until_it_is_judged_again_for_no_charge(begun):
    _, home = begun
    job, before = Job.load_pinned(home, "town", "blocked"), account_of(home).usage()

    with pytest.raises(GateBlocked):
        runner.run(job)
    runner.run_stage(job.amended("gate", max_ks=0.05), "gate")

    assert verification.faults(job.release) == []
    assert account_of(home).usage() == before
