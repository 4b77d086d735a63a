"""Links between columns, and to place, are kept; and those that the contract forbids are not."""

import numpy as np
import pytest

from privgeo_tasks.synthesis.attributes import rounding
from tests.synthesis.attributes.learning import SIDE_M, category, correlation, number, positions, synthesize, variation

ROWS = 20_000
X, Y = np.array(positions(ROWS)) / SIDE_M


def related(count, seed=0):
    """Columns that share a part, which grows to the east."""
    rng = np.random.default_rng(seed)
    shared = 2 * X - 1 + rng.normal(0, 0.6, ROWS)
    values = {f"c{index}": shared + rng.normal(0, 0.3 + 0.2 * index, ROWS) for index in range(count)}
    return dict.fromkeys(values, number(-50, 50)), values


def correlations(values):
    return np.corrcoef([X, *values.values()])


def test_correlations_among_columns_and_with_place_are_kept():
    columns, real = related(4)
    errors = np.abs(correlations(synthesize(columns, real)) - correlations(real))[np.triu_indices(5, 1)]
    assert errors.mean() < 0.04  # strong correlations come out a little weak
    assert errors.max() < 0.07


def test_a_district_has_sharp_borders_and_none_of_its_rows_far_away():
    districts = np.floor(3 * X) * 3 + np.floor(3 * Y)
    wrong = synthesize({"district": category(9)}, {"district": districts})["district"] != districts
    to_border = np.abs(np.array([X, Y])[..., None] - [1 / 3, 2 / 3]).min(axis=(0, 2))
    assert wrong.mean() < 0.04
    assert wrong[to_border > 0.05].mean() < 0.001


def test_a_minority_survives_where_place_only_nearly_decides():
    real = (X > 0.5) ^ (np.random.default_rng(0).random(ROWS) < 0.07)
    drawn = synthesize({"side": category(2)}, {"side": real})["side"]
    assert (drawn != (X > 0.5))[np.abs(X - 0.5) > 0.1].mean() == pytest.approx(0.07, abs=0.025)


def test_an_independent_column_follows_neither_place_nor_any_column():
    columns, real = related(3)
    drawn = correlations(synthesize(columns, real, independent=["c0"]))
    assert np.abs(np.delete(drawn[1], 1)).max() < 0.03
    assert drawn[2, 3] == pytest.approx(correlations(real)[2, 3], abs=0.05)


@pytest.mark.slow
def test_a_pair_that_stronger_ones_imply_wrongly_is_measured_unasked_and_when_kept():
    """These two are unrelated, though each follows all the other columns."""
    columns, real = related(10)
    apart, *own = np.random.default_rng(1).normal(0, real["c0"].std(), (3, ROWS))
    real["plus"], real["minus"] = real["c0"] + apart + own[0], real["c0"] - apart + own[1]
    columns |= dict.fromkeys(("plus", "minus"), number(-50, 50))
    left, kept = (synthesize(columns, real, keep=keep) for keep in ([], [["minus", "plus"]]))
    assert abs(correlation(left["plus"], left["minus"])) < 0.1
    assert abs(correlation(kept["plus"], kept["minus"])) < 0.05


def test_attributes_follow_the_released_size():
    size = np.random.default_rng(3).lognormal(8, 1, ROWS)
    real = np.log(size) + np.random.default_rng(4).normal(0, 0.5, ROWS)
    drawn = synthesize({"value": number(0, 20)}, {"value": real}, size=size, geometry={"method": "public"})
    assert correlation(drawn["value"], np.log(size)) == pytest.approx(correlation(real, np.log(size)), abs=0.04)


def test_the_error_of_a_pair_falls_with_epsilon_to_below_that_of_sampling():
    rng = np.random.default_rng(0)
    first = rng.integers(12, size=ROWS)
    second = (first + rng.geometric(0.3, ROWS)) % 12
    errors = []
    for epsilon in (0.25, 2, 16):
        drawn = synthesize(dict.fromkeys("ab", category(12)), {"a": first, "b": second}, epsilon)
        errors.append(variation(first * 12 + second, drawn["a"] * 12 + drawn["b"]))
    resampled = rng.choice(first * 12 + second, ROWS)
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < variation(first * 12 + second, resampled) / 3


def test_even_draws_fill_every_run_of_a_group_evenly():
    groups = np.random.default_rng(0).integers(3, size=30_000)
    draws = rounding.even_draws(groups, np.random.default_rng(1))
    below = np.cumsum(draws[groups == 1] < 0.3)
    assert np.abs(below - 0.3 * np.arange(1, len(below) + 1)).max() < 8  # independent draws stray by about 50


@pytest.mark.parametrize("spots", [1, 2, 3])
def test_features_of_one_size_piled_on_a_few_spots_follow_their_spot(spots):
    spot = np.arange(3000) * spots // 3000
    real = {"spot": spot, "other": np.arange(3000) % 2}
    drawn = synthesize(dict.fromkeys(real, category(3)), real, 4, np.ones(3000), (spot * 100.0, spot * 0.0))
    assert (drawn["spot"] == spot).mean() > 0.97
