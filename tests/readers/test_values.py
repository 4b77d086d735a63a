"""How one value is read."""

from datetime import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from privgeo_tasks.columns.reading import read_column
from privgeo_tasks.contract import Column
from privgeo_tasks.contract.source import Source
from privgeo_tasks.readers import values


def read(cells, kind, column=None, **keys):
    typed, _ = read_column(pa.array(cells), Column(type=kind, **column or {}), Source(path="a.csv", **keys))
    return [None if np.isnan(value) else value for value in typed]


@pytest.mark.parametrize(
    ("text", "undeclared", "point", "comma"),
    [
        (" 12 ", 12, 12, 12),
        ("12.5", 12.5, 12.5, None),
        ("12,5", None, None, 12.5),
        ("1,234", None, 1234, 1.234),
        ("1.234", 1.234, 1.234, 1234),
        ("0.234", 0.234, 0.234, None),
        ("1,234.5", 1234.5, 1234.5, None),
        ("1.234,5", None, None, 1234.5),
        ("1,234,567", 1234567, 1234567, None),
        ("1\xa0234,5", None, None, 1234.5),
        ("1'234.5", 1234.5, 1234.5, None),
        ("-$1,200.00", -1200, -1200, None),
        ("12 €", 12, 12, 12),
        ("−1E3", -1000, -1000, -1000),
        ("\uff11\uff12", 12, 12, 12),
        *((text, None, None, None) for text in ("12 km", "1 2", "inf", "1e999", "1_000", "0x10", "-", "10²", "(5")),
    ],
)
def test_numbers(text, undeclared, point, comma):
    found = [read([text], "number", decimal=mark)[0] for mark in (None, "point", "comma")]
    assert found == [undeclared, point, comma]


@pytest.mark.parametrize(
    ("text", "order", "expected"),
    [
        *(
            (text, None, "2021-04-03")
            for text in ("2021/4/3", "20210403", "3 Apr 2021", "April 3rd, 2021", "03-APR-21")
        ),
        ("2021-04", None, "2021-04-01"),
        ("03/04/2021", "day-first", "2021-04-03"),
        ("03/04/2021", "month-first", "2021-03-04"),
        ("3.4.69 7:05", "day-first", "1969-04-03 07:05"),
        ("4/3/2021 12:05:09 AM", "month-first", "2021-04-03 00:05:09"),
        ("4/3/2021 1:05 pm", "month-first", "2021-04-03 13:05"),
        ("2021-04-03T10:00:00.9-02:30", "day-first", "2021-04-03 12:30"),
        ("Sat, 03 Apr 2021 10:00:00 GMT", None, "2021-04-03 10:00"),
        ("25/04/2021", None, None),
        ("25/04/2021", "month-first", None),
        *((text, "day-first", None) for text in ("2021-02-30", "44289", "1617444000", "2021", "0001-01-01", "3/4")),
    ],
)
def test_dates(text, order, expected):
    seconds = expected and (datetime.fromisoformat(expected) - datetime(1970, 1, 1)).total_seconds()
    assert read([text], "datetime", {"timezone": "UTC"}, date_order=order) == [seconds]


def test_a_time_with_no_offset_is_in_the_columns_zone():
    cells = ["1970-01-01 10:00", "1970-01-01 10:00Z", "1 Jan 1970 10:00 +09:00"]
    assert read(cells, "datetime", {"timezone": "Asia/Tokyo"}) == [36_000, 68_400, 36_000]


def test_categories_overlook_spelling_only_where_that_is_unambiguous():
    declared = {"values": ["Café bar", "7", "007", "a", "A"]}
    cells = [" CAFE\u0301\xa0 BAR", "7.0", "007", "07", "a", " A", ""]
    assert read(cells, "category", declared) == [0, 1, 2, None, 3, 4, None]
    assert read([7.0, float("nan")], "category", declared) == [1, None]


def test_a_declared_empty_category_takes_every_empty_value():
    assert read(["", None, " ", "a", "a "], "category", {"values": ["a", "", "a "]}) == [1, 1, 1, 0, 2]


def test_an_id_is_the_same_in_any_type():
    forms = [[1234567890123], [1234567890123.0], [" 1234567890123.00"], [Decimal("1234567890123.0")]]
    assert {values.identifiers(pa.array(form), Source(path="a"))[0].as_py() for form in forms} == {"1234567890123"}


@pytest.mark.parametrize("kind", ["integer", "number", "boolean", "date", "datetime"])
def test_a_column_of_nulls_is_missing(kind):
    assert read([None, None], kind) == [None, None]


NUMBER_LIKE = st.from_regex(r"[-+ ]?[0-9]{0,20}[.,]?[0-9]{0,20}([eEdD][-+]?[0-9]{0,3})?|nan|inf", fullmatch=True)
DATE_LIKE = st.from_regex(
    r"[0-29][0-9]{3}-(0[1-9]|1[0-3])-[0-3][0-9]([T ][0-2][0-9](:[0-6][0-9](:[0-6][0-9](\.[0-9]{0,7})?)?)?"
    r"(Z|[-+][0-2][0-9](:?[0-6][0-9])?)?)?",
    fullmatch=True,
)


@settings(max_examples=300)
@given(st.tuples(NUMBER_LIKE, st.just("number")) | st.tuples(DATE_LIKE, st.just("datetime")))
def test_the_shortcut_for_plain_batches_changes_no_value(case):
    text, kind = case
    column = {"timezone": "Europe/Oslo"} if kind == "datetime" else {}
    assert read([text], kind, column) == read([text, "odd"], kind, column)[:1]


def test_iso_times_are_read_alike_with_and_without_an_odd_neighbour():
    endings = ["Z", "+02", "-03", "+0530", "-0030", "+05:45", "-09:30", "+00:00"]
    clocks = ["T10", " 10:15", "T10:15:30", "T23:59:59.75"]
    texts = [f"{day}{clock}{end}" for day in ("1961-03-04", "2021-12-31") for clock in clocks for end in endings]
    source = Source(path="a.csv")

    alone = np.array(values.written_times(pa.array([*texts, None]), source, 2050))
    beside = np.array(values.written_times(pa.array([*texts, "soon"]), source, 2050))

    assert np.isnan(alone[0, -1])
    assert np.array_equal(alone[:, :-1], beside[:, :-1])
