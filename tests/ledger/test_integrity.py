import shutil
import sqlite3
from contextlib import closing

import pytest

from privgeo_tasks.ledger.integrity import home_faults
from privgeo_tasks.pipeline import runner
from tests.support import town


def found(home):
    return " ".join(home_faults(home))


@pytest.mark.parametrize(
    ("tampering", "fault"),
    [
        ("UPDATE ledger_entries SET facts = replace(facts, '4.0', '40.0') WHERE number = 1", "entry 1 was edited"),
        ("DELETE FROM ledger_entries WHERE number = 4", "entry 4 is missing"),
        ("DELETE FROM ledger_entries WHERE number > 4", "has no record of entry"),
        ("DELETE FROM ledger_entries; DELETE FROM ledger_accounts", "has no record of entry"),
    ],
)
def test_an_edited_or_missing_row_is_found(tmp_path, home, tampering, fault):
    town.release(town.write(tmp_path, {"columns": None}))
    assert found(home) == ""

    with closing(sqlite3.connect(home.root / "ledger.sqlite")) as connection:
        connection.executescript(
            f"DROP TRIGGER ledger_entries_no_update; DROP TRIGGER ledger_entries_no_delete; {tampering}"
        )

    assert fault in found(home)


def test_a_backup_from_before_a_charge_is_found_even_if_nothing_was_promoted(tmp_path, home):
    job = town.job(town.write(tmp_path))
    for stage in ("ingest", "allocate"):
        runner.run_stage(job, stage)
    shutil.copy(home.root / "ledger.sqlite", tmp_path / "backup")
    runner.run_stage(job, "perturb")
    assert town.privgeo("ledger", "verify").returncode == 0

    shutil.copy(tmp_path / "backup", home.root / "ledger.sqlite")

    result = town.privgeo("ledger", "verify")
    assert result.returncode == 1
    assert "old backup" in result.stdout
