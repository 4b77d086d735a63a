"""Windows that are released side by side give what they give one at a time, and leave nothing behind."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import groupby

import psutil
import pyarrow.csv
import pytest

from privgeo_tasks.contract import Window
from privgeo_tasks.errors import BudgetRefused
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.pipeline import runner, series
from privgeo_tasks.pipeline.stages import repair
from privgeo_tasks.readers import delimited
from tests.support import town

MONTHLY = {
    "source.path": "town.csv",
    "time": {"column": "day", "timezone": "UTC"},
    "schedule": "@monthly",
    "columns": None,
    "accept.likely_block": True,
}
HALF_YEAR = ["--from", "2024-01-01", "--to", "2024-07-01"]

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def three_at_once(home, monkeypatch):
    monkeypatch.setattr(series, "WINDOWS_AT_ONCE", 3)
    monkeypatch.setattr(series, "FEWEST_WINDOWS", 3)


def write(folder, changes=None, empty_month=None):
    table = town.records(36_000)
    pyarrow.csv.write_csv(
        table.filter([day.month != empty_month for day in table["day"].to_pylist()]), folder / "town.csv"
    )
    return town.write(folder, MONTHLY | (changes or {}), table[:1])


def months(contract, count, home=None):
    windows = Window.parse("2024-01-01", f"2024-{count + 1:02}-01").split("0 0 1 * *", "UTC")
    return [town.job(contract, home, window=window) for window in windows]


def release(jobs, prepare, on_stage=lambda stage: None):
    with series.open_series(jobs, prepare) as opened:
        for job in jobs:
            opened.run(job, on_stage)
    return opened


def history(home):
    with Ledger.of(home) as ledger:
        return ledger.history("town")


def released_files(home):
    return {path.relative_to(home.root): path.read_bytes() for path in home.releases.rglob("*") if path.is_file()}


def as_usual():
    pass


def repair_slowly():
    run = repair.run
    repair.run = lambda *arguments: (time.sleep(0.3), run(*arguments))


def die_in_repair():
    repair.run = lambda *_: os.kill(os.getpid(), signal.SIGKILL)


def never_read_the_source():
    delimited._batches = lambda *_: sys.exit(1)


def test_the_command_says_and_releases_the_same_whatever_the_workers(tmp_path, home):
    backfill = ["backfill", write(tmp_path, empty_month=3), *HALF_YEAR]
    other = town.new_home(tmp_path / "other")

    three = town.privgeo(*backfill, PRIVGEO_WORKERS="3")
    one = town.privgeo(*backfill, PRIVGEO_WORKERS="1", PRIVGEO_HOME=str(other.root))

    assert three.returncode == one.returncode == 2
    assert three.stdout == one.stdout.replace(str(other.root), str(home.root))
    assert three.stderr == one.stderr
    assert three.stdout.count("promoted.") == 5
    assert released_files(home) == released_files(other)
    assert len(list(groupby(entry.label for entry in history(home)))) > 6
    assert town.privgeo("ledger", "verify").returncode == 0
    assert not [path for path in (home.root / "snapshots").rglob("*") if path.is_file()]


def test_the_order_of_the_ledger_does_not_show_which_window_was_slow(tmp_path, home):
    contract, other = write(tmp_path), town.new_home(tmp_path / "other")

    release(months(contract, 4), repair_slowly)
    release(months(contract, 4, other), as_usual, on_stage=lambda stage: time.sleep(0.3 * (stage == "repair")))

    assert history(home) == history(other)
    assert [entry.kind for entry in history(home)[-3:]] == ["promoted"] * 3


def test_other_processes_use_the_first_ones_reading(either_database, tmp_path):
    jobs = months(write(tmp_path), 3)

    assert release(jobs, never_read_the_source).ran_ahead[jobs[2].label].stages[-1] == "gate"
    assert jobs[2].certificate()["rows"]


def test_large_windows_run_one_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(series, "MOST_ROWS", 1000)

    assert not release(months(write(tmp_path), 3), as_usual).ran_ahead


def test_a_shared_cap_goes_to_the_earliest_windows(tmp_path):
    by_person = {"privacy.unit": {"column": "owner", "max_records": 1}, "privacy.budget.epsilon": 2}
    contract = write(tmp_path, by_person)

    def promoted(jobs):
        with series.open_series(jobs, as_usual) as opened:
            for job in jobs:
                with suppress(BudgetRefused):
                    opened.run(job, lambda stage: None)
        return [job.release.exists() for job in jobs], list(opened.ran_ahead)

    together, ran_ahead = promoted(months(contract, 4))

    assert together == [True, True, False, False]
    assert len(ran_ahead) == 2


def test_the_window_of_a_process_that_dies_is_finished_and_charged_once(tmp_path, home):
    jobs = months(write(tmp_path), 3)

    assert release(jobs, die_in_repair).ran_ahead == {jobs[2].label: None}

    charged = [
        [entry.facts for entry in history(home) if (entry.kind, entry.label) == ("charged", job.label)] for job in jobs
    ]
    assert charged[2] == charged[0] != []
    assert jobs[2].certificate()["rows"]


def test_a_label_that_another_command_holds_does_not_hold_up_an_earlier_window(tmp_path):
    jobs = months(write(tmp_path), 3)
    with series.open_series(jobs, as_usual) as opened:
        with runner._lock(jobs[2]):
            for job in jobs[:2]:
                opened.run(job, lambda stage: None)
        assert not jobs[2].has_begun
        opened.run(jobs[2], lambda stage: None)

    assert jobs[2].certificate()["rows"]


# The first process signals as it is about to reserve February. March and April are then frozen, and wait their turns.
STOPPED = """
import os, signal, sys, time, psutil
from privgeo_tasks import cli
from privgeo_tasks.pipeline import series
from privgeo_tasks.pipeline.stages import allocate
signal.signal(signal.SIGINT, signal.default_int_handler)  # tests that run in the background inherit none
series.WINDOWS_AT_ONCE = 3
number, run = int(sys.argv.pop()), allocate.run
def stop(job, ledger):
    if job.window.start.month == 2:
        while len(list(job.snapshot.parent.glob("*/frozen"))) < 3:
            time.sleep(0.05)
        print(*(child.pid for child in psutil.Process().children()), flush=True)
        os.killpg(0, number) if number == 2 else os.kill(os.getpid(), number)
        time.sleep(60)
    run(job, ledger)
allocate.run = stop
cli.main()
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_backfill_leaves_no_process_and_no_records_of_windows_that_had_not_begun(tmp_path, home, number):
    contract = write(tmp_path)
    command = [sys.executable, "-c", STOPPED, "backfill", contract, *HALF_YEAR, str(int(number))]

    result = subprocess.run(command, capture_output=True, text=True, start_new_session=True, timeout=120, check=False)

    children = [int(pid) for pid in result.stdout.splitlines()[-1].split()]
    assert len(children) >= 2
    for pid in children:
        with suppress(psutil.NoSuchProcess):
            while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.05)
    assert "Traceback" not in result.stderr
    if number == signal.SIGKILL:
        runner.check(months(contract, 6)[-1])  # any later command sweeps
    kept = {path.parts[-3] for path in (home.root / "snapshots").rglob("*.*") if path.suffix in (".parquet", ".arrow")}
    assert kept <= {job.label for job in months(contract, 6) if job.has_begun}
