"""Counts without noise give back their density, and noise alone gives next to nothing."""

import numpy as np
import pytest

from privgeo_tasks.synthesis.attributes.density import Spans, category_counts, credible_total, ordered_counts
from tests.synthesis.attributes.learning import number, synthesize

EDGES = np.linspace(0, 100, 401)
MIDDLES = EDGES[1:] - 0.125
ROWS = 10_000
SHAPES = {
    "even": np.ones(400),
    "bell": np.exp(-(((MIDDLES - 40) / 10) ** 2)),
    "long tail": (1 + MIDDLES / 5) ** -3,
    "two peaks": np.exp(-(((MIDDLES - 25) / 8) ** 2)) + np.exp(-(((MIDDLES - 70) / 8) ** 2)),
}


def estimate(counts, bin_sigma):
    """The estimate from exact counts in even spans and in quantiles, as the rounds ask, and their plain histogram."""
    quantiles = np.searchsorted(np.cumsum(counts), counts.sum() * np.arange(1, 20) / 20) + 1
    cuts = np.unique([*quantiles, *range(0, 401, 20)])
    totals = np.add.reduceat(counts, cuts[:-1])
    estimated = ordered_counts(Spans.between(EDGES, counts, bin_sigma), Spans.between(EDGES[cuts], totals, 0.1))
    return estimated, np.repeat(totals / np.diff(cuts), np.diff(cuts))


@pytest.mark.parametrize("shape", SHAPES)
def test_a_smooth_density_is_recovered_within_its_spans(shape):
    counts = ROWS * SHAPES[shape] / SHAPES[shape].sum()
    estimated, histogram = estimate(counts, bin_sigma=1e6)
    assert np.abs(estimated - counts).sum() < max(np.abs(histogram - counts).sum() / 4, 0.001 * ROWS)


def test_a_point_mass_stays_in_its_bin():
    counts = np.full(400, 10.0)
    counts[123] = 3000
    estimated, _ = estimate(counts, bin_sigma=50)
    assert estimated[123] == pytest.approx(3000, rel=0.01)
    assert np.abs(estimated - counts).sum() < 0.005 * counts.sum()


def test_categories_far_above_the_noise_keep_their_counts():
    counts = np.array([5000.0, 300, 70])
    assert category_counts(counts, sigma=1).tolist() == counts.tolist()


def test_empty_categories_get_far_less_than_clipping_would_give_them():
    noise = np.random.default_rng(0).normal(0, 10, 2000)
    counts = category_counts(noise, sigma=10)
    assert counts.min() >= 0
    assert counts.sum() < noise.clip(0).sum() / 20


def test_a_total_is_kept_only_if_it_stands_out_of_the_noise():
    assert credible_total(1000, sigma=10) == pytest.approx(1000, abs=0.1)
    assert 0 < credible_total(-5, sigma=10) == credible_total(12, sigma=10) <= 1


def test_no_value_is_invented_beyond_a_sharp_end():
    months = np.random.default_rng(0).integers(1, 13, 6000)

    drawn = synthesize({"month": {"type": "integer", "bounds": [0, 64]}}, {"month": months}, epsilon=0.3)["month"]

    assert set(drawn) == set(months)


@pytest.mark.parametrize("key", range(3))
def test_no_value_is_invented_beyond_a_top_code(key):
    prices = np.random.default_rng(0).lognormal(12.1, 0.6, ROWS).clip(max=500_000).round()

    drawn = synthesize({"price": number(0, 4**11)}, {"price": prices}, epsilon=0.5, key=key)["price"]

    assert drawn.max() == 500_000
    assert drawn.min() > prices.min() / 4
