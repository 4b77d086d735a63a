"""Series of releases: a backfill, its dry run, and one more day after ten years of them."""

import json
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from benchmarks import harness, long_ledger
from privgeo_tasks.contract import Window
from tests.support import town

BACKFILL_ROWS = 1_000_000
THREE_YEARS = ("--from", "2021-01-01", "--to", "2024-01-01")
EARLIER_DAYS = 3650
ROWS_A_DAY = 6000


def run(scratch):
    time_backfill(scratch / "monthly")
    time_us_dates(scratch / "monthly")
    daily = write_series(scratch / "daily", "@daily", rows=3 * ROWS_A_DAY, days=3)
    time_dry_runs(daily)
    time_one_more_day(daily)


def write_series(folder, schedule, rows, days):
    """Write one CSV of records, in no order, over so many days from 2021. Returns its contract's path."""
    seconds = np.random.default_rng(0).integers(days * 86_400, size=rows)
    table = town.records(rows).append_column("sold", pa.array(np.datetime64("2021-01-01T00:00:00") + seconds))
    changes = {"source.path": "town.csv", "time": {"column": "sold", "timezone": "UTC"}, "schedule": schedule}
    contract = town.write(folder, changes, table[:1])
    csv.write_csv(table, folder / "town.csv")
    return contract


def privgeo(home, *arguments):
    timing = harness.process(harness.PRIVGEO, *arguments, PRIVGEO_HOME=str(home))
    return harness.Timing(timing.seconds, timing.peak_gb)  # its stages would be only the last window's


def time_backfill(folder):
    contract = write_series(folder, "@monthly", BACKFILL_ROWS, days=1095)
    whole = harness.release(contract, *THREE_YEARS)
    for work, at_most in ((f"backfill of 36 months, {BACKFILL_ROWS:,} CSV rows", 3), ("the same, already done", 1)):
        timing = privgeo(folder / "home", "backfill", contract, *THREE_YEARS)
        harness.show(work, timing, "one release of it all", whole, at_most)


def time_us_dates(folder):
    """The backfill's file in one release, with its times written as 03/31/2021 02:05:00 PM."""
    contract, table = folder / "town.yaml", csv.read_csv(folder / "town.csv")
    iso = harness.release(contract, *THREE_YEARS)
    written = pc.strftime(table["sold"], "%m/%d/%Y %I:%M:%S %p")
    csv.write_csv(table.drop_columns("sold").append_column("sold", written), folder / "town.csv")
    declared = json.loads(contract.read_text())
    declared["source"]["date_order"] = "month-first"
    contract.write_text(json.dumps(declared))
    harness.show("US-style times", harness.release(contract, *THREE_YEARS), "ISO times", iso, at_most=1.5)


def time_dry_runs(contract):
    def dry_run(years):
        period = ("--from", f"{2021 - years}-01-01", "--to", "2021-01-01")
        return privgeo(contract.with_name(f"{years} years"), "backfill", contract, *period, "--dry-run")

    one_year = dry_run(1)
    for years in (3, 10):
        harness.show(f"backfill --dry-run, {years} years of days", dry_run(years), "1 year", one_year, at_most=years)


def time_one_more_day(contract):
    first, *later = ([str(date(2021, 1, 1) + timedelta(day + end)) for end in (0, 1)] for day in range(3))
    job = town.release(contract, town.new_home(contract.with_name("home")), window=Window.parse(*first))
    long_ledger.add_earlier_days(job, EARLIER_DAYS - 1)
    firsts, lasts = [], []
    for start, end in later:
        firsts.append(harness.release(contract, "--from", start, "--to", end))
        lasts.append(privgeo(job.home.root, "run", contract, "--from", start, "--to", end))
    last, first = (min(timings, key=lambda timing: timing.seconds) for timings in (lasts, firsts))
    harness.show(f"a daily release after {EARLIER_DAYS:,}", last, "the first", first, at_most=1.3)
