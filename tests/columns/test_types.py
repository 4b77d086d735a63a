"""What must hold for every column type. A new type needs an example here."""

from typing import get_args

import numpy as np
import pyarrow as pa
import pytest

from privgeo_tasks.columns import COLUMN_TYPES, type_of
from privgeo_tasks.columns.reading import read_column
from privgeo_tasks.columns.records import Records
from privgeo_tasks.contract import Column
from privgeo_tasks.contract.columns import KEYS_OF_TYPE, TypeName
from privgeo_tasks.contract.source import Source

YEAR = ["2021-01-01", "2021-12-31"]
EXAMPLES = {  # keys, values as they are written exactly, and the released type
    "integer": ({"bounds": [0, 20_000]}, ["1999", "12,000"], pa.int64()),
    "number": ({"bounds": [-1, 9]}, ["-0.25", "7"], pa.float64()),
    "category": ({"values": ["a", "b"]}, ["b", "a"], pa.string()),
    "boolean": ({}, ["true", "false"], pa.bool_()),
    "date": ({"bounds": YEAR}, ["2021-01-01", "2021-07-04"], pa.date32()),
    "datetime": (
        {"bounds": YEAR, "timezone": "Europe/Paris"},
        ["2021-01-01 00:00:00", "2021-07-04 13:05:09"],
        pa.timestamp("ms", "Europe/Paris"),
    ),
}
SOURCE = Source(path="/records.csv", decimal="point")

every_type = pytest.mark.parametrize("name", COLUMN_TYPES)


def example(name, *more):
    keys, texts, _ = EXAMPLES[name]
    column = Column(type=name, **keys)
    return type_of(column), *read_column(pa.array([*texts, *more]), column, SOURCE)


def test_every_name_has_keys_and_a_description():
    assert set(get_args(TypeName)) == set(KEYS_OF_TYPE) == {*COLUMN_TYPES, "point"}


def test_a_type_with_no_description_is_an_error():
    with pytest.raises(KeyError):
        type_of(Column.model_construct(type="colour"))


@every_type
def test_values_are_shown_as_they_were_written(name):
    kind, values, _ = example(name)

    assert list(map(kind.format_exactly, values.tolist())) == EXAMPLES[name][1]
    assert kind.plural


@every_type
def test_what_cannot_be_read_is_counted_by_its_cause(name):
    kind, values, problems = example(name, "", None, "n/a", "¿?")

    assert np.isnan(values[2:]).all()
    assert +problems.counts == {"missing": 3, "unreadable": 1}
    assert kind.unreadable.startswith("not ")


@every_type
def test_values_and_nulls_come_back_from_a_release(name):
    kind, values, _ = example(name, None)

    released = kind.to_arrow(values)

    assert released.type == kind.arrow_type == EXAMPLES[name][2]
    assert released.null_count == 1
    np.testing.assert_array_equal(kind.from_arrow(released), values)


@every_type
def test_values_come_back_from_their_variables(name):
    kind, values, _ = example(name)
    records = Records(np.zeros(2), np.zeros(2), {"column": values})

    parts = {variable.part: variable.read(records) for variable in kind.variables("column")}

    np.testing.assert_array_equal(kind.from_variables(parts), values)
    assert kind.widest_bounds[0] <= values.min() < values.max() <= kind.widest_bounds[1]
    assert kind.is_whole == (values % 1 == 0).all()
