"""A home knows its ledger."""

import shutil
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
