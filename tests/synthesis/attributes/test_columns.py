"""One column at a time comes out with its own distribution and type."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.synthesis.attributes.learning import category, contract_of, correlation, ks, number, synthesize, variation

ROWS = 20_000
DAY_S = 86_400


def alone(column, values, **keys):
    return synthesize({"it": column}, {"it": values}, **keys)["it"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("bounds", "draw"),
    [
        ((0, 1e9), lambda rng: rng.lognormal(10, 1, ROWS)),
        ((-1e12, 1e12), lambda rng: rng.normal(1000, 2, ROWS)),
        ((-100, 100), lambda rng: rng.normal(rng.choice([-40, 5, 60], ROWS), 3)),
        ((0, 1e7), lambda rng: np.where(rng.random(ROWS) < 0.1, rng.uniform(1e6, 9e6, ROWS), rng.normal(5, 1, ROWS))),
        ((0, 1e-6), lambda rng: rng.random(ROWS) * 1e-7),
        ((-1e100, 1e100), lambda rng: rng.normal(0, 1e95, ROWS)),
    ],
    ids=["skewed", "narrow in wide bounds", "three peaks", "a far group", "tiny", "huge"],
)
def test_a_shape_is_kept(bounds, draw, rng):
    real = draw(rng)
    assert ks(real, alone(number(*bounds), real)) < 0.02


def test_a_heavy_tail_keeps_its_mean_within_far_bounds(rng):
    real = 1000 * (1 + rng.pareto(3, ROWS))
    drawn = alone(number(0, 1e10), real)
    assert drawn.mean() == pytest.approx(real.mean(), rel=0.05)
    assert np.quantile(drawn, 0.99) == pytest.approx(np.quantile(real, 0.99), rel=0.15)


@pytest.mark.parametrize("heap", [0, 12_345.67, float(np.float32(0.3)), 1e6])
def test_a_point_mass_comes_out_exactly(heap, rng):
    real = np.where(rng.random(ROWS) < 0.3, heap, rng.lognormal(9, 1, ROWS))
    assert (alone(number(0, 1e6), real) == heap).mean() == pytest.approx(0.3, abs=0.015)


@pytest.mark.parametrize("epsilon", [0.5, 2])
def test_a_liking_for_round_numbers_is_kept(epsilon, rng):
    real = rng.lognormal(13, 0.5, ROWS).clip(max=3e6).round()
    real = np.where(rng.random(ROWS) < 0.3, real.round(-4), real)
    drawn = alone({"type": "integer", "bounds": [0, 3_000_000]}, real, epsilon=epsilon)
    assert (drawn % 10_000 == 0).mean() == pytest.approx(0.3, abs=0.1)
    assert ks(real, drawn) < 0.015


def test_many_point_masses_are_told_apart(rng):
    real = rng.choice(rng.random(12), ROWS)
    drawn = alone(number(0, 1), real, epsilon=4)
    assert np.isin(drawn, real).mean() > 0.9


def test_whole_numbers_stay_whole_and_in_bounds(rng):
    real = rng.integers(-5000, 5001, ROWS)
    drawn = alone({"type": "integer", "bounds": [-5000, 5000]}, real)
    assert (drawn % 1 == 0).all()
    assert -5000 <= drawn.min() < drawn.max() <= 5000


def test_a_boolean_keeps_its_rate(rng):
    drawn = alone({"type": "boolean"}, rng.random(ROWS) < 0.1)
    assert set(drawn) == {0, 1}
    assert drawn.mean() == pytest.approx(0.1, abs=0.01)


def test_five_thousand_categories_keep_the_common_ones(rng):
    shares = 1 / np.arange(1, 5001)
    real = rng.choice(5000, ROWS, p=shares / shares.sum())
    drawn = alone(category(5000), real)
    assert variation(real.clip(max=30), drawn.clip(max=30)) < 0.04
    assert variation(real, drawn) < 0.35


def test_empty_categories_stay_nearly_empty(rng):
    assert (alone(category(2000), rng.integers(10, size=ROWS)) >= 10).mean() < 0.03


@pytest.mark.parametrize(
    "column", [number(0, 10), category(11), {"type": "date", "bounds": ["1970-01-01", "1970-12-31"]}]
)
def test_only_a_nullable_column_has_nulls(column, rng):
    real = np.where(rng.random(ROWS) < 0.04, np.nan, rng.integers(11, size=ROWS))
    assert np.isnan(alone(column | {"nullable": True}, real)).mean() == pytest.approx(0.04, abs=0.01)
    assert ks(real[~np.isnan(real)], alone(column, real)) < 0.03


@pytest.mark.parametrize(
    "column", [number(0, 10), category(10), {"type": "datetime", "bounds": ["1970-01-01", "1970-12-31"]}]
)
def test_a_column_of_nulls_stays_null(column, rng):
    columns = {"it": column | {"nullable": True}, "other": category(5)}
    drawn = synthesize(columns, {"it": np.full(ROWS, np.nan), "other": rng.integers(5, size=ROWS)}, keep=[[*columns]])
    assert np.isnan(drawn["it"]).all()


@pytest.mark.parametrize("bounds", [(0, 100), (0, 3000), (0, 1e9), (-1e100, 1e100)])
def test_a_sparse_column_keeps_its_values_and_their_number(bounds, rng):
    real = np.where(np.arange(ROWS) % 100, np.nan, rng.normal(50, 5, ROWS))
    columns = {"it": number(*bounds, nullable=True)} | {f"c{index}": category(20) for index in range(3)}
    drawn = synthesize(columns, {name: rng.integers(20, size=ROWS) for name in columns} | {"it": real})["it"]
    assert np.nanmean(drawn) == pytest.approx(50, abs=5)
    assert np.isfinite(drawn).sum() == pytest.approx(200, abs=50)


@pytest.mark.parametrize(("bounds", "mean"), [((1, 1e7), 50), ((0, 1), 1e-15), ((-1, 1), -1e-30), ((0, 3.4e38), 50)])
def test_values_far_inside_their_bounds_keep_their_mean(bounds, mean, rng):
    columns = {f"c{index}": number(*bounds) for index in range(6)}
    for drawn in synthesize(columns, {name: mean * rng.normal(1, 0.1, 1500) for name in columns}).values():
        assert drawn.mean() / mean == pytest.approx(1, abs=0.15)


def test_mostly_zeros_keep_their_mean_within_far_bounds(rng):
    real = np.where(np.arange(4000) % 5, 0, rng.lognormal(7.5, 0.5, 4000))
    columns = {f"c{index}": number(0, 1e9) for index in range(6)}
    ratios = [drawn.mean() / real.mean() for drawn in synthesize(columns, dict.fromkeys(columns, real)).values()]
    assert np.median(ratios) == pytest.approx(1, abs=0.2)
    assert 0.5 < min(ratios) <= max(ratios) < 2


@pytest.mark.parametrize("column", [{"type": "boolean"}, category(8), {"type": "integer", "bounds": [0, 20]}])
def test_rare_values_do_not_inflate_in_a_wide_table(column):
    columns = {f"c{index}": column for index in range(60)}
    drawn = synthesize(columns, dict.fromkeys(columns, np.arange(3000) < 18), independent=[*columns])
    rates = np.array([(values > 0).mean() for values in drawn.values()])
    assert np.median(rates) < 0.015
    assert (rates > 0.03).mean() < 0.15


def test_nulls_keep_their_link_to_another_column(rng):
    reviewed = rng.random(ROWS) < 0.7
    columns = {"reviewed": {"type": "boolean"}, "stars": number(0, 5, nullable=True)}
    drawn = synthesize(columns, {"reviewed": reviewed, "stars": np.where(reviewed, rng.random(ROWS) * 5, np.nan)})
    assert correlation(drawn["reviewed"], np.isnan(drawn["stars"])) < -0.97


@pytest.mark.parametrize("last", ["1970-01-20", "1972-12-31"])
def test_a_datetime_keeps_its_hours_and_weekdays(last, rng):
    last_day = np.datetime64(last).astype(int)
    days = rng.integers(last_day, size=2 * ROWS)
    days = days[((days + 3) % 7 < 5) | (rng.random(len(days)) < 0.2)][:ROWS]
    hours = np.where((days + 3) % 7 < 5, rng.normal(9, 1.5, ROWS), rng.normal(20, 1, ROWS)) % 24
    real = np.floor(days * DAY_S + hours * 3600)

    drawn = alone({"type": "datetime", "bounds": ["1970-01-01", last]}, real)

    def half_days_of_week(seconds):
        return (seconds // (DAY_S // 2) + 6) % 14

    assert ks(real, drawn) < 0.02
    assert variation(real // 3600 % 24, drawn // 3600 % 24) < 0.03
    assert variation(half_days_of_week(real), half_days_of_week(drawn)) < 0.03
    assert 0 <= drawn.min() < drawn.max() <= last_day * DAY_S


@pytest.mark.parametrize("rows", [1, 2, 9, 40, 300])
@pytest.mark.parametrize("epsilon", [0.01, 100])
def test_very_few_rows_still_get_valid_values(rows, epsilon, rng):
    columns = {"a": number(0, 5), "b": category(1), "c": category(40), "d": {"type": "integer", "bounds": [0, 1]}}
    drawn = synthesize(columns, dict.fromkeys(columns, np.zeros(rows)) | {"a": rng.random(rows)}, epsilon)
    for name, high in zip(columns, (5, 0, 39, 1), strict=True):
        assert ((drawn[name] >= 0) & (drawn[name] <= high)).sum() == rows


@st.composite
def awkward_columns(draw):
    """A column with any domain, and a few values from it to be repeated."""
    kind = draw(st.sampled_from(["integer", "number", "category", "date", "datetime"]))
    column = {"type": kind, "nullable": draw(st.booleans())}
    if kind == "category":
        column = category(draw(st.integers(1, 300)), **column)
        values = st.integers(0, len(column["values"]) - 1)
    else:
        numbers = {
            "integer": st.integers(-40, 40) | st.integers(-(2**53), 2**53),
            "number": st.floats(-1e100, 1e100),
            "date": st.integers(-100, 400) | st.integers(-700_000, 2_900_000),
            "datetime": st.integers(0, 200_000) | st.integers(-(10**10), 10**11),
        }[kind]
        low, high = sorted(draw(st.lists(numbers, min_size=2, max_size=2, unique=True)))
        values = (st.floats if kind == "number" else st.integers)(low, high)
        unit = {"date": "D", "datetime": "s"}.get(kind)
        column["bounds"] = [str(np.datetime64(bound, unit)) if unit else bound for bound in (low, high)]
    return column, draw(st.lists(values | st.just(np.nan), min_size=1, max_size=30))


@pytest.mark.slow
@given(st.lists(awkward_columns(), min_size=1, max_size=3), st.sampled_from([3, 200, 3000]), st.floats(0.01, 100))
@settings(max_examples=15)
def test_any_table_gets_values_in_its_domains(described, rows, epsilon):
    """The budget is spent by the time the model is fitted, so the fit must never fail."""
    columns = {f"c{index}": column for index, (column, _) in enumerate(described)}
    real = {name: np.resize(values, rows) for name, (_, values) in zip(columns, described, strict=True)}
    drawn = synthesize(columns, real, epsilon)
    for name, column in contract_of(columns).columns.items():
        low, high = column.bounds or (0, column.category_count - 1)
        present = drawn[name][~np.isnan(drawn[name])] if column.nullable else drawn[name]
        assert ((present >= low) & (present <= high)).all()
        assert column.type == "number" or (present % 1 == 0).all()


@pytest.mark.parametrize("bounds", [(0, 5e-324), (1, 1 + 2**-52), (1e15, 1e15 + 100), (-1e-300, 1e-300)])
def test_bounds_at_the_limits_of_a_float_are_kept_to(bounds):
    drawn = alone(number(*bounds), np.resize(bounds, 2000))
    assert (drawn == bounds[1]).mean() == pytest.approx(0.5, abs=0.1)


def test_a_thin_tail_within_declared_bounds_is_not_cut_off(rng):
    real = np.where(rng.random(ROWS) < 0.02, 10 ** rng.uniform(4, 6, ROWS), rng.lognormal(4.5, 0.6, ROWS))

    assert np.mean(alone(number(0, 1e6), real) > 1e4) == pytest.approx(0.02, rel=0.5)
