"""The accuracy benchmark's measures, and the errors that default releases of the bundled sales must keep."""

import numpy as np
import pytest

from benchmarks import accuracy
from privgeo_tasks.columns.records import Records
from privgeo_tasks.contract import load_contract

# From `python -m benchmarks.accuracy --keys 12`. When a change lowers them, lower them here.
USUAL_ERRORS = {"place": 0.1357, "place and column": 0.1814, "pairs": 0.0279, "columns": 0.0101}
# Single columns' errors vary too much between keys to be held as tightly.
ALLOWED_RATIOS = {"place": 1.1, "place and column": 1.1, "pairs": 1.12, "columns": 1.25}
IS_ORDERED = {"price": True, "kind": False}


def test_default_releases_have_lost_no_accuracy():
    found = accuracy.measure(load_contract(accuracy.EXAMPLE), range(3))
    ratios = {name: np.mean(found[name]) / usual for name, usual in USUAL_ERRORS.items()}
    assert {name: ratio for name, ratio in ratios.items() if ratio > ALLOWED_RATIOS[name]} == {}


def sales():
    """Both columns follow x, and a tenth of the prices are missing."""
    rng = np.random.default_rng(0)
    x_m, y_m = rng.normal(0, 1000, (2, 2000))
    return Records(x_m, y_m, {"price": np.where(rng.random(2000) < 0.1, np.nan, x_m), "kind": 1.0 * (x_m > 0)})


@pytest.mark.parametrize(
    ("reversed_columns", "shift_m", "harmed"),
    [
        ([], 0, set()),
        ([], 500, {"place", "place and column"}),
        (["price", "kind"], 0, {"place and column"}),
        (["kind"], 0, {"place and column", "pairs"}),
    ],
)
def test_each_measure_sees_its_own_kind_of_damage(reversed_columns, shift_m, harmed):
    real = sales()
    values = real.values | {name: real.values[name][::-1] for name in reversed_columns}
    errors = accuracy.errors(real, Records(real.x_m + shift_m, real.y_m, values), IS_ORDERED)
    assert {name for name, error in errors.items() if error > 0.1} == harmed
    assert all(error == 0 for name, error in errors.items() if name not in harmed)


def test_a_column_is_scored_by_ks_or_total_variation():
    real, released = np.array([0, 0, 2, 2]), np.array([1, 1, 3, np.nan])
    assert accuracy.column_error(real, released, is_ordered=True) == 0.5
    assert accuracy.column_error(real, released, is_ordered=False) == 1
