import json
from datetime import date, timedelta

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from privgeo_tasks.contract import Window
from privgeo_tasks.errors import InputError
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.pipeline import runner
from privgeo_tasks.workspace.stages import STAGES
from tests.support import town

DATED = {"time": {"column": "day", "timezone": "Europe/Oslo"}, "schedule": "@quarterly"}
FIRST, SECOND = "2024-01-01_2024-04-01", "2024-04-01_2024-07-01"


def window(start, end):
    return Window.parse(start, end, "Europe/Oslo")


def index(home):
    return json.loads((home.releases / "town" / "index.json").read_text())


def test_a_window_holds_its_start_and_not_its_end(tmp_path):
    moments = ["2023-12-31T23:59:59", "2024-01-01", "2023-12-31T23:00Z", "2024-01-31T23:59:59", "2024-02-01"]
    table = town.records(5).drop_columns("day").append_column("day", pa.array(moments))
    contract = town.write(tmp_path, DATED | {"accept.likely_block": True}, table)
    job = town.job(contract, window=window("2024-01-01", "2024-02-01"))

    runner.run_stage(job, "ingest")

    assert "5 records read, 3 used" in job.tally_file.read_text()


def test_a_contract_with_time_needs_a_window_or_all_time(tmp_path):
    contract = town.write(tmp_path, DATED)

    with pytest.raises(InputError, match="--all-time"):
        town.job(contract)
    assert town.job(contract, all_time=True).label == "all"


def test_all_time_never_gathers_extracts_that_may_overlap(tmp_path):
    with pytest.raises(InputError, match="has date fields"):
        town.release(town.write(tmp_path, DATED | {"source.path": "{start:%Y}.parquet"}), all_time=True)


def test_the_order_of_dates_cannot_change_under_a_label(tmp_path):
    quarter = window("2024-01-01", "2024-04-01")
    for stage in ("ingest", "allocate"):
        job = town.job(town.write(tmp_path, DATED | {"source.date_order": "day-first"}), window=quarter)
        runner.run_stage(job, stage)

    with pytest.raises(InputError, match=r"Changed: source\.date_order"):
        town.release(town.write(tmp_path, DATED | {"source.date_order": "month-first"}), window=quarter)


def test_a_window_waits_for_late_records(tmp_path):
    contract = town.write(tmp_path, DATED | {"time.settle": "30 days"})
    today = date.today()

    with pytest.raises(InputError, match="may still arrive"):
        town.release(contract, window=window(str(today - timedelta(days=90)), str(today - timedelta(days=10))))


def test_a_correction_supersedes_and_stays_current_when_the_old_one_is_rerun(tmp_path, home):
    contract = town.write(tmp_path, DATED, town.records(16_000))
    town.release(contract, window=window("2024-04-01", "2024-07-01"))
    old = town.release(contract, window=window("2024-01-01", "2024-04-01"))

    town.release(contract, window=window("2024-01-01", "2024-04-01"), label="corrected")
    runner.run(old)

    assert [release["label"] for release in index(home)["releases"]] == ["corrected", SECOND]
    assert index(home)["superseded"] == [FIRST]


@pytest.mark.parametrize("is_freed", [True, False], ids=["freed and run again", "judged late"])
def test_a_label_that_was_overtaken_takes_no_release_out_of_the_index(tmp_path, home, is_freed):
    changes = DATED | {"columns": None, "accept.superseded": [] if is_freed else ["all"]}
    contract = town.write(tmp_path, changes, town.records(16_000))
    town.release(contract, window=window("2024-01-01", "2024-04-01"))
    overtaken = town.job(contract, all_time=True)
    for stage in STAGES[:2] if is_freed else STAGES[:-1]:
        runner.run_stage(overtaken, stage)
    with Ledger.of(home) as ledger:
        if is_freed:
            ledger.free("town", "all", "left for later")
        town.release(contract, window=window("2024-04-01", "2024-07-01"))
        before = ledger.history("town")

        with pytest.raises(InputError, match=f"'{SECOND}' began after 'all'"):
            runner.run(overtaken) if is_freed else runner.run_stage(overtaken, "gate")

        assert ledger.history("town") == before
    assert [release["label"] for release in index(home)["releases"]] == [FIRST, SECOND]


@pytest.mark.slow
def test_a_backfill_over_extracts_survives_a_missing_one_and_an_edited_contract(tmp_path, home):
    table = town.records(16_000)
    for month in (1, 4):
        rows = table.filter(pc.equal(pc.quarter(table["day"]), month // 3 + 1))
        pq.write_table(rows, tmp_path / f"2024-{month:02}.parquet")
    by_extract = DATED | {"source.path": "{start:%Y-%m}.parquet"}
    backfill = ["backfill", town.write(tmp_path, by_extract), "--from", "2024-01-01", "--to", "2024-10-01"]

    rehearsal = json.loads(town.privgeo(*backfill, "--dry-run", "--json").stdout)
    assert [outlook["extracts"] for outlook in rehearsal[:2]] == [
        [str(tmp_path / f"2024-0{m}.parquet")] for m in (1, 4)
    ]
    assert rehearsal[0]["left_after"] == rehearsal[1]["left_after"] < rehearsal[1]["left"] == 1
    assert "2024-07.parquet" in rehearsal[2]["problem"]
    assert town.privgeo("ledger").stdout == "No accounts yet.\n"

    result = town.privgeo(*backfill)
    assert (result.returncode, result.stdout.count("promoted")) == (2, 2)
    assert [release["label"] for release in index(home)["releases"]] == [FIRST, SECOND]

    before = town.privgeo("ledger", "history", "town", "--json").stdout
    town.write(tmp_path, by_extract | {"columns.price": None})
    assert town.privgeo(*backfill[:-1], "2024-07-01").returncode == 0
    assert town.privgeo("ledger", "history", "town", "--json").stdout == before
    assert "2024-07" not in {entry["label"][:7] for entry in json.loads(before)}


def test_a_window_that_picks_no_records_is_a_snapshot_and_needs_a_schedule(tmp_path):
    quarter = Window.parse("2024-01-01", "2024-04-01")
    with pytest.raises(InputError, match="would release every record"):
        town.job(town.write(tmp_path), window=quarter)

    job = town.release(town.write(tmp_path, {"schedule": "@quarterly"}), window=quarter)
    assert "snapshot" in (job.release / "report.html").read_text(encoding="utf-8")

    promoted = (job.release / "data.parquet").read_bytes()
    assert (town.release(town.write(tmp_path), window=quarter).release / "data.parquet").read_bytes() == promoted
