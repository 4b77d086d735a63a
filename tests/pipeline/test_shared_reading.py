"""Windows that share one reading of their source get what each would have got alone."""

import numpy as np
import pytest

from privgeo_tasks.common import files
from privgeo_tasks.contract import Window
from privgeo_tasks.errors import InputError
from privgeo_tasks.pipeline import runner
from privgeo_tasks.pipeline.stages import ingest
from privgeo_tasks.readers import delimited
from tests.support import town, trips

DATED = {"source.path": "town.csv", "time": {"column": "day", "timezone": "Europe/Oslo"}, "accept.likely_block": True}
WINDOWS = list(Window.parse("2024-05-01", "2025-09-01", "Europe/Oslo").split("0 0 1 1,5,9 *", "Europe/Oslo"))[:3]
PERSON = {"privacy.unit": {"column": "owner", "max_records": 1}}


@pytest.fixture
def readings(monkeypatch):
    """Small batches, and a list that grows each time that a CSV file is read through."""
    calls, batches = [], delimited._batches
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1 << 16)

    def counted(*arguments):
        calls.append(arguments)
        yield from batches(*arguments)

    monkeypatch.setattr(delimited, "_batches", counted)
    return calls


def write_untidy(folder, changes, table, in_order=False):
    frame = table.to_pandas().sort_values("day" if in_order else "lat").astype(str)
    rng = np.random.default_rng(0)
    for name in frame.columns:
        rows = rng.choice(len(frame), 12, replace=False)
        frame.loc[rows, name] = [*(f"bad {row}" for row in rows[:6]), "", "", "0", "0", "80", "80"]
    contract = town.write(folder, DATED | changes)
    frame.to_csv(folder / "town.csv", index=False)
    return contract


def outcome(job, ledger, scratch):
    try:
        draft = ingest.read_source(job, ledger, scratch)
    except InputError as refusal:
        return refusal.message, refusal.detail
    counts = draft.tally
    return draft.snapshot.fingerprints, files.digest_folder(draft.snapshot.folder), counts.lines(), +counts.rows


def alone_and_shared(contract, tmp_path):
    jobs = [town.job(contract, window=window) for window in WINDOWS]
    with runner.open_series(jobs[0]) as ledger:
        shared = [outcome(job, ledger, tmp_path / "scratch") for job in jobs]
    return [outcome(job, ledger, tmp_path / "scratch") for job in jobs], shared


@pytest.mark.parametrize(
    ("changes", "records", "in_order"),
    [({}, town.records, False), (PERSON, town.records, True), (trips.CHANGES, trips.records, False)],
)
def test_partitions_fingerprints_tallies_and_refusals_are_the_same(tmp_path, readings, changes, records, in_order):
    alone, shared = alone_and_shared(write_untidy(tmp_path, changes, records(), in_order), tmp_path)

    assert shared == alone
    assert [len(each) for each in alone] == [4, 4, 2]  # the last window has no records, and is refused
    assert len(alone[0][1]) > 3
    assert len(readings) == 1 + len(WINDOWS)


def test_a_file_that_cannot_be_read_through_is_refused_to_each_window(tmp_path):
    contract = write_untidy(tmp_path, {}, town.records())
    with (tmp_path / "town.csv").open("a") as file:
        file.write("1,2,3,4,5,6,7,8,9\n" * 1000)

    alone, shared = alone_and_shared(contract, tmp_path)

    assert shared == alone
    assert all("more fields than the header" in message for message, _ in shared)


def test_a_source_that_changes_is_read_again(tmp_path):
    job = town.job(write_untidy(tmp_path, {}, town.records()), window=WINDOWS[0])
    with runner.open_series(job) as ledger:
        before = outcome(job, ledger, tmp_path / "scratch")
        write_untidy(tmp_path, {}, town.records(seed=1))
        after = outcome(job, ledger, tmp_path / "scratch")

    assert before != after == outcome(job, ledger, tmp_path / "scratch")


def test_a_series_releases_the_same_bytes_and_leaves_no_records(tmp_path, home):
    contract = write_untidy(tmp_path, {"columns": None}, town.records())
    other = town.new_home(tmp_path / "other", home.key_file.read_text())
    jobs = [town.job(contract, window=window) for window in WINDOWS[:2]]
    with runner.open_series(jobs[0]) as series:
        for job in jobs:
            runner.run(job, series=series)
        assert all(path.is_relative_to(home.root / "snapshots") for path in home.root.rglob("*.arrow"))

    for job in jobs:
        alone = town.release(contract, other, window=job.window)
        assert files.digest_folder(job.release) == files.digest_folder(alone.release)
    assert not [path for path in (home.root / "snapshots").rglob("*") if path.is_file()]
