"""Which files a window is read from, and that each record counts once."""

import os
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from privgeo_tasks.contract import Window, parse_contract
from privgeo_tasks.contract.extracts import find_extracts
from privgeo_tasks.errors import InputError
from privgeo_tasks.pipeline import runner
from tests.support import town

ZONE = "Europe/Oslo"
TIME = {"time": {"column": "day", "timezone": ZONE}}
QUARTER = "2024-01-01 2024-04-01"
MONTHS = "2024-01 2024-02 2024-03"
RECORDS = town.records(4000)
DAYS = RECORDS["day"].to_numpy()


def window(text):
    return Window.parse(*text.split(), ZONE)


def read_from(folder, path, names, period, schedule=None, changes=TIME, **options):
    for name in names.split():
        (folder / name).touch()
    contract = parse_contract(town.declared(changes | {"source.path": path, "schedule": schedule}), folder)
    found = find_extracts(contract, Window.parse(*period.split(), contract.timezone), **options)
    return " ".join(file.name for file in found)


def dated(start, end):
    return RECORDS.filter(pa.array((np.datetime64(start) <= DAYS) & (np.datetime64(end) > DAYS)))


def used(folder, changes, **request):
    job = town.job(town.write(folder, changes | {"accept.likely_block": True}, RECORDS), **request)
    runner.run_stage(job, "ingest")
    return int(re.search(r"([\d,]+) used", job.tally_file.read_text())[1].replace(",", ""))


@pytest.mark.parametrize(
    ("path", "schedule", "period", "read", "others"),
    [
        *(("{start:%Y-%m}", schedule, QUARTER, MONTHS, "2024-04") for schedule in (None, "@monthly", "@quarterly")),
        ("{start:%Y-%m}", "@quarterly", "2024-01-01 2024-07-01", "2024-01 2024-04", "2024-07"),
        ("{start:%Y-%m}", "@weekly", "2024-01-28 2024-02-04", "2024-01 2024-02", "2024-03"),
        ("{start:%Y-%m}", "0 0 15 * *", "2024-01-15 2024-02-15", "2024-01", "2024-02"),
        ("{start:%Y-%m}", None, "2024-01-10 2024-01-20", "2024-01", "2024-02"),
        ("{start:%Y}", "@monthly", QUARTER, "2024", "2025"),
        ("{start}", "@monthly", "2024-01-15 2024-03-01", "2024-01-01 2024-02-01", "2024-03-01"),
        ("{start:%G-W%V}", None, "2024-12-23 2025-01-06", "2024-W52 2025-W01", "2025-W02"),
        ("{start:%d-%H}", None, "2024-10-27T01:00 2024-10-27T04:00", "27-01 27-02 27-03", "27-04"),
        ("{start:%d-%H}", "@hourly", "2024-03-31T01:00 2024-03-31T04:00", "31-01 31-03", "31-04"),
        ("{start:%H%M}", "*/30 * * * *", "2024-01-01T01:00 2024-01-01T02:00", "0100 0130", "0200"),
        ("{end:%Y-%m}", None, "2024-01-01 2024-02-15", "2024-02 2024-03", "2024-01"),
        ("{end}", "@monthly", "2024-01-01 2024-03-01", "2024-02-01 2024-03-01", "2024-01-01"),
        ("{start:%m%d}_{end:%m%d}", "@monthly", "2024-01-01 2024-03-01", "0101_0201 0201_0301", ""),
        ("{start:%m%d}_{end:%m%d}", None, "2024-01-01 2024-03-01", "0101_0301", "0101_0201"),
    ],
)
def test_a_window_is_read_from_every_extract_that_it_spans(tmp_path, path, schedule, period, read, others):
    assert read_from(tmp_path, path, f"{read} {others}", period, schedule) == read


@pytest.mark.parametrize("schedule", [None, "@monthly", "@quarterly"])
def test_a_missing_extract_is_named(tmp_path, schedule):
    with pytest.raises(InputError, match=r"no such file: .*2024-02\. The window spans 3"):
        read_from(tmp_path, "{start:%Y-%m}", "2024-01 2024-03", QUARTER, schedule)


@pytest.mark.parametrize(("period", "cause"), [(QUARTER, "count twice"), ("2024-01-01 2024-01-15", "only part")])
def test_without_time_a_window_is_one_whole_extract(tmp_path, period, cause):
    assert read_from(tmp_path, "{start:%Y-%m}", MONTHS, "2024-02-01 2024-03-01", changes={}) == "2024-02"
    with pytest.raises(InputError, match=cause):
        read_from(tmp_path, "{start:%Y-%m}", MONTHS, period, changes={})
    assert read_from(tmp_path, "{start:%Y-%m}", MONTHS, period, changes={}, or_by_name=True) == "2024-01"


@pytest.mark.parametrize(
    ("path", "period", "cause"),
    [("{start:sales}", QUARTER, "no part of a date"), ("{start:%Y}", "1000-01-01 9000-01-01", "too long")],
)
def test_a_search_that_would_not_end_is_refused(tmp_path, path, period, cause):
    with pytest.raises(InputError, match=cause):
        read_from(tmp_path, path, "", period)


@pytest.mark.parametrize("kind", ["separate", "cumulative", "overlapping", "one file"])
def test_each_record_counts_once_however_the_extracts_overlap(tmp_path, kind):
    for month in np.arange("2024-01", "2024-04", dtype="datetime64[M]"):
        spans = {
            "separate": (month, month + 1),
            "cumulative": ("2024", month + 1),
            "overlapping": (month - 1, month + 2),
        }
        if kind in spans:
            pq.write_table(dated(*spans[kind]), tmp_path / f"{month}.parquet")
        else:
            (tmp_path / f"{month}.parquet").symlink_to(tmp_path / "town.parquet")
    changes = TIME | {"source.path": "{start:%Y-%m}.parquet"}

    assert used(tmp_path, changes, window=window(QUARTER)) == len(dated("2024-01", "2024-04"))
    assert used(tmp_path, changes, window=window("2024-01-20 2024-02-10")) == len(dated("2024-01-20", "2024-02-10"))


@pytest.mark.parametrize(
    ("path", "name", "month", "absent"),
    [
        ("{start:%Y-%m}", "2024-01", ("2024-01", "2024-02-04"), "2024-02"),
        ("{end:%Y-%m}", "2024-04", ("2024-03", "2024-04"), "2024-02"),
    ],
)
def test_a_months_extract_does_not_pass_for_its_quarters(tmp_path, path, name, month, absent):
    changes = TIME | {"source.path": f"{path}.parquet", "schedule": "@quarterly"}
    pq.write_table(dated(*month), tmp_path / f"{name}.parquet")
    with pytest.raises(InputError, match=rf"such as .*{absent}\.parquet"):
        used(tmp_path, changes, window=window(QUARTER))

    pq.write_table(dated("2024-01", "2024-04"), tmp_path / f"{name}.parquet")
    assert used(tmp_path, changes, window=window(QUARTER)) == len(dated("2024-01", "2024-04"))


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_file_with_several_names_is_read_once(tmp_path, link):
    (tmp_path / "all" / "2024").mkdir(parents=True)
    pq.write_table(RECORDS, tmp_path / "all" / "2024" / "a.parquet")
    link(tmp_path / "all" / "2024" / "a.parquet", tmp_path / "all" / "latest.parquet")
    (tmp_path / "all" / "this year").symlink_to(tmp_path / "all" / "2024")

    assert used(tmp_path, {"source.path": "all/*"}) == len(RECORDS)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda days: pa.array(days, mask=np.arange(len(days)) % 3 == 0), "missing or not a date"),
        (lambda days: pa.array(days - 10), "only in the extract of another period"),
    ],
)
def test_records_that_several_extracts_would_lose_are_refused(tmp_path, spoil, cause):
    for month in (1, 2, 3):
        extract = dated(f"2024-0{month}-01", f"2024-0{month + 1}-01")
        days = spoil(extract["day"].to_numpy())
        pq.write_table(extract.drop_columns("day").append_column("day", days), tmp_path / f"2024-0{month}.parquet")

    with pytest.raises(InputError, match=cause):
        used(tmp_path, TIME | {"source.path": "{start:%Y-%m}.parquet"}, window=window(QUARTER))
