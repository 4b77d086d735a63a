"""Released dates and times lie in their window, and on a clock that exists."""

from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from privgeo_tasks.common import files
from privgeo_tasks.confidential.snapshot import Snapshot
from privgeo_tasks.contract import Column, Window, clocks, parse_contract
from privgeo_tasks.errors import InputError
from privgeo_tasks.pipeline import runner
from privgeo_tasks.privacy.keys import Key
from privgeo_tasks.release import geoparquet
from tests.support import town

ZONE, ROWS = "Europe/Oslo", 3000
YEAR = {"bounds": ["2024-01-01", "2025-01-01"]}
DAY, MONTH = ("2024-05-07", "2024-05-08"), ("2024-02-01", "2024-03-01")
SECOND_PASS = ("2024-10-27T02:00+01:00", "2024-10-27T03:00")


def changes(column):
    return {"time": {"column": "seen", "timezone": ZONE}, "columns": {"seen": column}}


def job_over(folder, column, period, has_offset):
    """The source's records lie evenly in the window."""
    window = Window.parse(*period, ZONE)
    seconds = np.random.default_rng(0).integers(window.start.timestamp(), window.end.timestamp(), ROWS)
    seen = pa.array(seconds, pa.timestamp("s", ZONE))
    table = town.records(ROWS).append_column("seen", seen if has_offset else pc.local_timestamp(seen))
    return town.job(town.write(folder, changes(column), table), window=window)


def released(job):
    runner.run(job)
    return pq.read_table(job.release / "data.parquet")["seen"]


def instants_s(times):
    """Fails on a local time that does not exist."""
    aware = times if times.type.tz else pc.assume_timezone(times, ZONE, ambiguous="earliest")
    return aware.cast(pa.int64()).to_numpy() / 1000


@pytest.mark.parametrize(
    ("column", "period", "has_offset"),
    [
        (YEAR, MONTH, False),
        ({}, DAY, True),
        ({"timezone": "America/Los_Angeles"}, DAY, False),
        (YEAR | {"timezone": ZONE}, SECOND_PASS, True),
        ({"timezone": ZONE}, ("2024-10-27T02:00", "2024-10-27T03:00"), True),
        ({}, ("2024-03-30", "2024-04-02"), False),
    ],
)
def test_released_times_fill_their_window_and_no_more(tmp_path, column, period, has_offset):
    job = job_over(tmp_path, {"type": "datetime"} | column, period, has_offset)

    seconds = instants_s(released(job))

    assert clocks.within(seconds, job.window).all()
    quarters, _ = np.histogram(seconds, 4, (job.window.start.timestamp(), job.window.end.timestamp()))
    assert quarters / len(seconds) == pytest.approx([0.25] * 4, abs=0.05)
    assert np.unique(seconds, return_counts=True)[1].max() < 0.02 * len(seconds)
    assert "domains" not in [charge["name"] for charge in files.read_json(job.release / "certificate.json")["charges"]]


@pytest.mark.parametrize(
    ("column", "period", "last"),
    [(YEAR, MONTH, date(2024, 2, 29)), ({"timezone": "Asia/Tokyo"}, DAY, date(2024, 5, 7))],
)
def test_released_dates_are_the_windows_days(tmp_path, column, period, last):
    days = released(job_over(tmp_path, {"type": "date"} | column, period, has_offset=True))

    assert pc.min_max(days).as_py() == {"min": date.fromisoformat(period[0]), "max": last}


def test_any_datetime_keeps_both_passes_of_a_repeated_hour():
    column, first_s = Column(type="datetime", timezone=ZONE), Window.parse(*SECOND_PASS, ZONE).start.timestamp() - 1800
    clock_s = clocks.to_clock(np.array([first_s, np.nan, first_s + 3600]), ZONE)

    times = geoparquet.declared(clock_s, column)

    assert times.cast(pa.int64()).to_pylist() == [first_s * 1000, None, (first_s + 3600) * 1000]


def test_a_window_beyond_the_declared_bounds_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"columns\.seen: the window lies outside"):
        job_over(tmp_path, {"type": "date"} | YEAR, ("2026-01-01", "2026-02-01"), has_offset=False)


def test_declared_bounds_narrow_the_window():
    contract = parse_contract(town.declared(changes({"type": "date", "bounds": ["1970-01-05", "1971-01-01"]})), Path())

    assert contract.within(Window.parse("1970-01-01", "1970-02-01", ZONE)).columns["seen"].bounds == (4, 30)


def test_a_fingerprint_is_of_the_column_as_its_own_zone_reads_it(tmp_path, home):
    """The digest is the one that format 1 stores for these records."""
    job = job_over(tmp_path, {"type": "datetime"} | YEAR, MONTH, has_offset=True)

    runner.run_stage(job, "ingest")

    assert (
        Snapshot.open(job, Key.load(home)).fingerprints["records"]
        == "f87ec408ad267490df0bf85b9267781107aa3dee9753ce1ff04ae9c1f8d4bd0d"
    )
