"""Every round of the attribute model, asked of neighbouring records, stays within what it declares."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from privgeo_tasks.columns.records import Records
from privgeo_tasks.columns.variables import Variable
from privgeo_tasks.measurements.axes import Bins
from tests.synthesis.attributes.learning import MemoryCurator, category, contract_of, learn_from, number, positions

ROWS = 4000
COLUMNS = {"price": number(0, 1e6, nullable=True), "kind": category(4), "flag": {"type": "boolean"}}
CHEAP, DEAR, NULL = (0, 0, 0), (1e6, 3, 1), (np.nan, 2, 0)


def records(first_rows):
    """The same records but for the first few, which all stand at one spot."""
    rng = np.random.default_rng(0)
    x_m, y_m = positions(ROWS)
    kind = rng.integers(4, size=ROWS)
    price = np.where(rng.random(ROWS) < 0.4, 1234.5, x_m * (1 + kind))
    table = np.vstack(
        [*([x_m[7], y_m[7], *row] for row in first_rows), np.column_stack([x_m, y_m, price, kind, x_m > y_m])]
    )
    return Records(table[:, 0], table[:, 1], dict(zip(COLUMNS, table.T[2:], strict=True)))


@pytest.mark.parametrize(
    ("keys", "rows", "other_rows"),
    [
        ({}, [], [DEAR]),
        ({}, [], [NULL]),
        ({"privacy.unit": {"column": "owner", "max_records": 3}}, [], [CHEAP] * 3),
        ({"geometry": {"method": "public"}}, [CHEAP], [DEAR]),
    ],
)
def test_neighbours_move_each_round_by_no_more_than_its_sensitivity(keys, rows, other_rows):
    contract, released = contract_of(COLUMNS, 4, **keys), Records(*positions(ROWS), {})
    first = MemoryCurator(contract, records(rows))
    model = learn_from(first, released)
    second = MemoryCurator(contract, records(other_rows), replay=first)
    replayed = learn_from(second, released)

    moves = {}
    for asked, again in zip(first.questions, second.questions, strict=True):
        assert asked.measurement == again.measurement
        moves[asked.measurement.name] = math.hypot(*(asked.exact - again.exact)) / asked.measurement.sensitivity
    assert max(moves.values()) <= 1 + 1e-12
    assert moves["links"] > 0.6  # so the bound is not idle
    assert "crowded values 1" in moves
    assert 0.9999 < math.fsum(asked.measurement.portion for asked in first.questions) <= 1
    # Nothing but the answers reaches the model.
    np.testing.assert_equal(*(each.draw(released, np.random.default_rng(0)) for each in (model, replayed)))


@given(
    st.lists(st.integers(1, 300), unique=True, max_size=100),
    st.lists(st.none() | st.integers(0, 300), max_size=50),
    st.booleans(),
)
def test_every_way_of_binning_agrees(cuts, values, is_whole):
    bins = Bins.at(Variable("it", "value", 0, 300, True, is_whole), np.sort(np.array(cuts, float)))
    rows = Records(np.zeros(len(values)), np.zeros(len(values)), {"it": np.array(values, float)})
    expected = [len(cuts) + 1 if value is None else sum(cut <= value for cut in cuts) for value in values]
    assert bins.cells(rows).tolist() == expected
    assert bins.count(rows).tolist() == [expected.count(cell) for cell in range(bins.size)]
