"""A report is made after the budget is spent, so no column may be able to break it."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from privgeo_tasks.columns.showing import format_span
from privgeo_tasks.common import wording
from privgeo_tasks.contract import Column
from privgeo_tasks.report.charts import Reference, chart
from privgeo_tasks.report.colours import Colouring

COLUMNS = [
    Column(type="number", bounds=bounds)
    for bounds in [(0, 1), (-1e100, 1e100), (0, 1e-300), (0, 5e-324), (47.6101, 47.6109), (1e15, 1e15 + 1), (-5, -4)]
] + [
    Column(type="integer", bounds=(0, 1)),
    Column(type="integer", bounds=(1900, 2015)),
    Column(type="integer", bounds=(-(2**53), 2**53)),
    Column(type="integer", bounds=(2**53 - 2, 2**53)),
    Column(type="date", bounds=("0001-01-01", "9999-12-31")),
    Column(type="date", bounds=("2024-01-01", "2024-01-02")),
    Column(type="datetime", bounds=("2024-01-01", "2024-01-02")),
    Column(type="category", values=["only"]),
    Column(type="category", values=list(map(str, range(500)))),
    Column(type="boolean"),
]
POSITIONS = st.lists(st.floats(0, 1) | st.sampled_from([0, 0.5, 1, math.nan]), min_size=1, max_size=40)


@settings(max_examples=400)
@given(st.sampled_from(COLUMNS), POSITIONS, st.none() | st.lists(st.integers(-50, 50), min_size=4, max_size=4))
def test_any_column_can_be_charted_and_coloured(column, positions, noisy_counts):
    low, high = column.bounds or (0, column.category_count - 1)
    values = (low + np.array(positions) * (high - low)).clip(low, high)
    values = values if column.type == "number" else np.rint(values)
    edges = np.unique(np.linspace(low, high, 5)) if column.bounds else None
    bins = len(edges) - 1 if column.bounds else column.category_count
    reference = noisy_counts and Reference(edges, np.resize(noisy_counts, bins).astype(float), np.full(bins, 9.0))

    drawn = chart("column", column, values, reference)
    bars = drawn.bars
    assert bool(bars) == (not np.isnan(values).all())
    assert sum(bar.share for bar in bars) <= 1 + 1e-9
    assert all(0 <= length <= 100 for bar in bars for length in (bar.length, bar.start, bar.end))
    assert all(0 <= length <= 100 for mark in drawn.marks for length in vars(mark).values())
    colouring = Colouring.of(column, values)
    assert [colouring.legend[shown][0] == "missing" for shown in colouring.classes(values)] == list(np.isnan(values))


def test_measured_bins_are_merged_whole_and_their_noise_adds_in_squares():
    column, values = Column(type="integer", bounds=(0, 99)), np.repeat(np.arange(100.0), 10)
    drawn = chart("even", column, values, Reference(np.arange(101.0), np.full(100, 10.0), np.full(100, 0.5)))

    assert [bar.label for bar in drawn.bars[:2]] == ["0 to 4", "5 to 9"]
    for bar, mark in zip(drawn.bars, drawn.marks, strict=True):
        assert (mark.start, mark.end, mark.level) == (bar.start, bar.end, bar.length)
        assert 1 - mark.low / mark.level == pytest.approx(2 * 0.5 * math.sqrt(5) / 50, abs=0.002)


def test_a_coarse_measurement_spans_several_bars_at_their_mean_height():
    column, values = Column(type="integer", bounds=(0, 99)), np.repeat(np.arange(100.0), 10)
    drawn = chart("even", column, values, Reference(np.array([0, 22, 100.0]), np.array([220, 780.0]), np.ones(2)))
    assert [(mark.end, mark.level) for mark in drawn.marks] == [(22, drawn.bars[0].length), (100, drawn.bars[0].length)]


def test_a_pile_at_a_bound_does_not_flatten_the_other_bars():
    values = np.concatenate([np.arange(1000.0), np.full(50, 1000.0)])
    assert min(bar.length for bar in chart("piled", Column(type="integer", bounds=(0, 1000)), values, None).bars) > 30


def test_a_long_tail_is_left_off_and_said_to_be():
    values = np.concatenate([np.linspace(0, 10, 970), np.full(30, 1e6)])
    drawn = chart("tailed", Column(type="number", bounds=(0, 1e6)), values, None)
    assert "3.0% in the tails" in drawn.scope
    assert sum(bar.share > 0 for bar in drawn.bars) >= 10


@pytest.mark.parametrize(("step", "low", "high"), [(0.1, 35, 40), (0.1, 36.5, 37.5), (0.25, 0, 4), (0.2, 0, 12)])
def test_evenly_spread_decimals_make_even_bars(step, low, high):
    values = np.repeat(np.arange(round(low / step), round(high / step)) * step, 10).round(2)
    drawn = chart("rounded", Column(type="number", bounds=(0, 50)), values, None)
    assert len({bar.length for bar in drawn.bars}) == 1 and sum(bar.share for bar in drawn.bars) == pytest.approx(1)


def test_a_value_that_dwarfs_the_rest_is_told_and_the_rest_are_drawn():
    column, values = (
        Column(type="number", bounds=(0, 1000)),
        np.concatenate([np.zeros(9000), np.linspace(1, 999, 1000)]),
    )
    edges = np.array([0, 1e-9, 500, 1000])
    drawn = chart("mostly none", column, values, Reference(edges, np.array([9000, 500, 500.0]), np.ones(3)))
    assert drawn.summary.startswith("90% are exactly 0. The rest have median 500")
    assert len(drawn.bars) > 10 and min(each.length for each in drawn.bars) > 80
    assert [mark.level for mark in drawn.marks] == pytest.approx([drawn.bars[5].length] * 2, abs=2)


def test_special_values_are_told_apart_even_beyond_the_bounds():
    column = Column(type="integer", bounds=(1900, 1999), special=(0, 9999))
    values, edges = (
        np.append(np.zeros(300), np.arange(1900.0, 2000)),
        np.array([0, 1, 1900, 1950, 2000, 9999, 10_000.0]),
    )
    drawn = chart("renovated", column, values, Reference(edges, np.array([300, 0, 50, 50, 0, 0.0]), np.ones(6)))
    assert drawn.summary.startswith("75% are 0. The rest have median 1950") and drawn.bars[0].label == "1900 to 1904"
    assert [mark.level for mark in drawn.marks] == [drawn.bars[0].length] * 2
    assert chart("never", column, np.zeros(5), None).summary == "100% are 0."


def test_the_axis_gives_a_bar_its_share():
    drawn = chart("even", Column(type="integer", bounds=(0, 99)), np.arange(100.0), None)
    assert {label: at for at, label in drawn.gridlines}["4%"] == pytest.approx(drawn.bars[0].length * 4 / 5, abs=0.1)


def test_a_common_zero_gets_a_colour_of_its_own():
    values = np.concatenate([np.zeros(700), np.arange(1.0, 301)])
    colouring = Colouring.of(Column(type="integer", bounds=(0, 500)), values)
    assert colouring.legend[0][0] == "0"
    assert np.array_equal(colouring.classes(values) == 0, values == 0)


def test_only_all_and_none_read_as_100_and_0():
    shares = [0, 1e-4, 0.005, 0.5, 0.995, 0.9999, 1]
    assert list(map(wording.percent, shares)) == ["0.0%", "<0.1%", "0.5%", "50%", "99.5%", ">99.9%", "100%"]


def test_close_values_get_distinct_labels():
    assert format_span(47.6102, 47.6103, Column(type="number", bounds=(47.61, 47.611))) == "47.6102 to 47.6103"


@pytest.mark.parametrize(
    ("epsilon", "delta", "times"), [(0.1, 1e-6, 53), (1, 1e-6, 74), (0.01, 0.01, 51), (100, 1e-9, 100)]
)
def test_odds_are_rounded_against_the_release(epsilon, delta, times):
    assert wording.best_guesses(epsilon, delta) == times
