"""Values that desktop tools and portals write in their own ways."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from privgeo_tasks.columns.reading import read_column, read_coordinates
from privgeo_tasks.confidential.mechanisms.domains import common_values
from privgeo_tasks.contract import Column
from privgeo_tasks.contract.source import Source
from tests.readers.test_values import read

EPOCH = datetime(1970, 1, 1)


def clocks(cells, column=None, **keys):
    seconds = read(cells, "datetime", column, **keys)
    return [each if each is None else str(EPOCH + timedelta(seconds=each)) for each in seconds]


@pytest.mark.parametrize(
    ("cell", "date_format", "expected"),
    [
        ("09nov2019", None, "2019-11-09 00:00:00"),
        ("09NOV2019:13:05:07", None, "2019-11-09 13:05:07"),
        ("20191109130507", None, "2019-11-09 13:05:07"),
        ("09-NOV-19 01.05.07.000000 PM", None, "2019-11-09 13:05:07"),
        ("Nov  9, 2019 1:05\u202fPM", None, "2019-11-09 13:05:00"),
        ("9999-12-31", None, "9998-12-31 23:59:59"),
        ("11092019", "%m%d%Y", "2019-11-09 00:00:00"),
        (1192019, "%m%d%Y", "2019-01-19 00:00:00"),
        ("20191109", "%m%d%Y", None),
        ("2019-11-09", "%m%d%Y", "2019-11-09 00:00:00"),
        ("2019-11-09", "%Y-%d-%m", "2019-09-11 00:00:00"),
        ("2019年11月9日", "%Y年%m月%d日", "2019-11-09 00:00:00"),
        ("Sat Nov 09 13:05:07 +0100 2019", "%a %b %d %H:%M:%S %z %Y", "2019-11-09 13:05:07"),
        (2019, "%Y", "2019-01-01 00:00:00"),
        (1573304707, "epoch-seconds", "2019-11-09 13:05:07"),
        (1573304707999.0, "epoch-milliseconds", "2019-11-09 13:05:07"),
        (1573304707000, "epoch-seconds", None),
        ("43778,545219907", "excel", "2019-11-09 13:05:07"),
    ],
)
def test_dates_and_formats(cell, date_format, expected):
    assert clocks([cell, None], {"format": date_format}) == [expected, None]
    assert clocks([], {"format": date_format}) + clocks([None], {"format": date_format}) == [None]


@settings(max_examples=40)
@given(
    st.lists(st.datetimes(datetime(1000, 1, 1), datetime(9998, 1, 1)), min_size=1),
    st.sampled_from(["%Y%m%d%H%M%S", "%d %B %Y, %I.%M.%S %p", "%S %M %H %d/%m/%Y"]),
)
def test_a_format_reads_back_what_strftime_writes(moments, pattern):
    written = pa.array(["", *(moment.strftime(pattern) for moment in moments)])[1:]
    assert clocks(written, {"format": pattern}) == [str(moment.replace(microsecond=0)) for moment in moments]


@pytest.mark.parametrize("pattern", ["%d/%m", "%Y%Y", "%Y%Q", "%Y%", "MM/DD/YYYY"])
def test_a_format_that_cannot_work_is_refused(pattern):
    with pytest.raises(ValidationError, match="a pattern with a year"):
        Column(type="date", format=pattern)


def test_a_time_keeps_its_own_clock_unless_the_column_has_a_zone():
    instant = datetime(2021, 6, 30, 22, tzinfo=UTC)
    typed = [pa.array([instant], pa.timestamp("s", zone)) for zone in ("Europe/Oslo", "+02:00")]
    for cells in (["2021-07-01T00:00:00+02:00"], ["2021-07-01 00:00 Europe/Oslo"], *typed):
        assert read(cells, "date") == [(date(2021, 7, 1) - EPOCH.date()).days]
        assert clocks(cells, {"timezone": "UTC"}) == ["2021-06-30 22:00:00"]
    assert clocks(["2021-07-01 00:00 America/Lima"], {"timezone": "UTC"}) == ["2021-07-01 05:00:00"]
    assert clocks(["2021-07-01 00:00 Not/There"]) == [None]


@pytest.mark.parametrize(
    ("bounds", "years"),
    [
        (None, ["2040", "1999"]),
        (["1900-01-01", "2020-12-31"], ["1940", "1999"]),
        (["2030-01-01", "2099-12-31"], ["2040", "2099"]),
    ],
)
def test_bounds_choose_the_century(bounds, years):
    assert [each[:4] for each in clocks(["1 Jan 40", "1 Jan 99"], {"bounds": bounds})] == years


def test_numbers_with_signs_and_marks_of_their_own():
    assert read(["12%", "7.5 %", "($1,200.50)", "(3)"], "number") == [12, 7.5, -1200.5, -3]
    cells = ["250.000", "250.00", "0.750", "1250.000"]
    assert read(cells, "integer") == [None, 250, 1, 1250]
    assert read(cells[:1], "integer", decimal="point") == [250]
    assert read(cells[:1], "integer", {"decimal": "comma"}, decimal="point") == [250_000]


def test_degrees_minutes_and_seconds():
    cells = ["10°30'36\"W", "W 10 30.6", "10.51w", "-10:30:36", "10º 30\u2032 36\u2033 E", "10°61'W", "-10.5W", "10 km"]
    x, _, _ = read_coordinates(pa.array(cells), pa.array([1.0] * len(cells)), Source(path="a"))
    assert x == pytest.approx([-10.51] * 4 + [10.51] + [np.nan] * 3, nan_ok=True)


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("integer", ["1", "-999", "-999.0", "?", "NA"]),
        ("number", pa.array([1, -999, -99.9, None], pa.float32())),
        ("date", ["2020-01-01", "1900-01-01 00:00", "1 Jan 1900", "-999", "?", "null"]),
        ("boolean", ["yes", "-999", "?", "N/A"]),
        ("category", ["a", "-999", "?", "NA", "\\N"]),
    ],
)
def test_the_same_spellings_are_missing_in_every_type(kind, cells):
    column, source = (
        Column(type=kind, nullable=True, missing=["?", -99.9, "1900-01-01"]),
        Source(path="a", missing=[-999]),
    )
    assert +read_column(pa.array(cells), column, source)[1].counts == {"missing": len(cells) - 1}


def test_codes_stay_as_they_are_written():
    codes = ["250.0", "250.00", "007", "NA"]
    assert read_column(pa.array(codes), Column(type="category"), Source(path="a"))[0].to_pylist() == codes
    assert read([501, 7], "category", {"values": ["00501", "07", "007"]}) == [0, None]


def test_noisy_counts_choose_among_spellings_that_each_pass():
    spellings, exact_counts = pa.array(["FLAT", "Flat", "fLat", "hut"]), np.array([60, 61, 1, 70])
    assert common_values(spellings, exact_counts, lambda _: np.array([0, 0, 0, 0]), 50) == ["Flat", "hut"]
    assert common_values(spellings, exact_counts, lambda _: np.array([5, 0, 0, 0]), 50) == ["FLAT", "hut"]
