"""A home knows its ledger."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from privgeo_tasks.common import files
from privgeo_tasks.errors import InputError
from privgeo_tasks.ledger import Ledger, entries
from privgeo_tasks.ledger.integrity import home_faults
from privgeo_tasks.pipeline import runner
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.workspace.home import Home
from tests.support import town


@pytest.fixture
def contract(tmp_path):
    return town.write(tmp_path, {"columns": None})


def assert_refused(contract, home, match):
    before = sorted(home.root.rglob("*"))
    with pytest.raises(InputError, match=match):
        town.release(contract, home, label="refused")
    assert sorted(home.root.rglob("*")) == before


@pytest.mark.parametrize("kept", ["receipts", "work", "certificate", "index"])
def test_a_deleted_ledger_is_not_started_afresh_while_anything_shows_that_there_was_one(contract, home, kept):
    job = town.release(contract)
    (home.root / "ledger.sqlite").unlink()
    signs = {"receipts": home.receipts, "work": job.work, "certificate": job.release}
    for name in signs.keys() - {kept}:
        shutil.rmtree(signs[name])
    if kept != "index":
        job.release.with_name("index.json").unlink()

    assert_refused(contract, home, "There is no ledger at")
    assert "There is no ledger" in home_faults(home)[0]
    assert not (home.root / "ledger.sqlite").exists()


def test_a_home_on_postgres_refuses_an_unset_or_other_address_and_takes_a_new_one(contract, home, postgres):
    url = postgres.new_database()
    town.release(contract, replace(home, ledger_url=url))

    assert_refused(contract, home, "There is no ledger at")
    assert_refused(contract, replace(home, ledger_url=postgres.new_database()), r"no ledger at \S+privgeo:\*\*\*@")
    town.release(contract, replace(home, ledger_url=url.replace("127.0.0.1", "localhost")), label="second")


def test_the_ledger_of_another_home_is_refused_though_it_has_the_same_label(contract, home, tmp_path):
    town.release(contract)
    other = town.release(contract, town.new_home(tmp_path / "other"), epsilon=0.9).home

    assert_refused(contract, replace(home, ledger_url=other.ledger_url), "is not the one that this home has used")


@pytest.mark.parametrize("last_stage", ["allocate", "perturb", "gate"])
def test_a_backup_is_refused_only_if_it_is_older_than_the_home(contract, home, tmp_path, last_stage):
    ledger_file = home.root / "ledger.sqlite"
    town.release(contract)
    old = shutil.copy(ledger_file, tmp_path / "old")
    for stage in runner.STAGES[: runner.STAGES.index(last_stage) + 1]:
        runner.run_stage(town.job(contract, label="second"), stage)
    new = shutil.copy(ledger_file, tmp_path / "new")

    shutil.copy(old, ledger_file)
    assert_refused(contract, home, "or is an old copy of it")

    shutil.copy(new, ledger_file)
    town.release(contract, label="second")


def test_a_charge_that_leaves_no_files_still_binds_the_home(contract, home):
    with Ledger.of(home) as ledger:
        ledger.spend_at_once(town.job(contract), Charge("DP-SGD", "training", "gaussian", 0.01), 0.7)
    (home.root / "ledger.sqlite").unlink()

    assert_refused(contract, home, "There is no ledger at")


def test_a_moved_home_with_a_damaged_certificate_still_opens(contract, home, tmp_path):
    before = files.digest_folder(town.release(contract).release)
    (home.releases / "town" / "all" / "certificate.json").write_text("{")

    moved = town.release(contract, Home.locate(home.root.rename(tmp_path / "moved")))

    assert files.digest_folder(moved.release) == before


@pytest.mark.parametrize("name", ["what?now", "my%20home", "no#1", "100%", "a b@c:d"])
def test_the_ledger_stays_in_a_home_of_any_name(tmp_path, name):
    home = Home.locate(tmp_path / "homes" / name)

    with Ledger.of(home):
        assert sorted((tmp_path / "homes").rglob("*")) == [home.root, home.root / "ledger.sqlite"]


@pytest.mark.parametrize(("name", "misplaced"), [("what?now", "what"), ("my%20home", "my home/ledger.sqlite")])
def test_a_ledger_that_an_earlier_version_misplaced_is_named(contract, tmp_path, name, misplaced):
    home = town.new_home(tmp_path / name)
    town.release(contract, replace(home, ledger_url=f"sqlite:///{tmp_path / misplaced}"))

    assert_refused(contract, home, f"kept its ledger at {tmp_path / misplaced}\\. ")

    (tmp_path / misplaced).rename(home.root / "ledger.sqlite")
    town.release(contract, home, label="second")


def test_no_time_shows_how_long_a_stage_took(contract, home, monkeypatch):
    moments = (datetime(2025, 3, 1, 23, 59, tzinfo=UTC) + timedelta(hours=5 * step) for step in count())

    class SlowClock(datetime):
        @classmethod
        def now(cls, tz=None):
            return next(moments)

    monkeypatch.setattr(entries, "datetime", SlowClock)
    job = town.release(contract)

    with Ledger.of(home) as ledger:
        times = {entry.recorded_at for entry in ledger.history("town")}
    assert times == {files.read_json(job.release / "certificate.json")["issued_at"]} == {"2025-03-01T00:00:00+00:00"}


@pytest.mark.parametrize("lost", ["judged", "charged"])
def test_a_promoted_label_is_still_held_to_its_certificate_and_checkpoints(contract, home, lost):
    town.release(contract)
    shutil.rmtree(home.receipts)
    with closing(sqlite3.connect(home.root / "ledger.sqlite")) as database, database:
        database.execute("DROP TRIGGER ledger_entries_no_delete")
        database.execute("DELETE FROM ledger_entries WHERE kind = ?", [lost])

    assert_refused(contract, home, "which .*certificate.json names" if lost == "judged" else "holds work")


def test_a_certificate_from_another_ledger_is_found_under_a_promoted_label(contract, home, tmp_path):
    own = town.release(contract)
    other = town.release(contract, town.new_home(tmp_path / "other"), epsilon=0.9)
    shutil.copy(other.release / "certificate.json", own.release)

    assert_refused(contract, home, "is not the one that this home has used")


def test_a_ledger_that_is_put_back_while_it_is_open_is_refused(contract, home, tmp_path):
    town.release(contract)
    old = shutil.copy(home.root / "ledger.sqlite", tmp_path / "old")
    town.release(contract, label="second")
    with Ledger.of(home) as ledger:
        shutil.copy(old, home.root / "ledger.sqlite")

        with pytest.raises(InputError, match="was replaced while in use"):
            runner.run(town.job(contract, label="third"), series=ledger)
