"""From noisy tables to whole counts that rows can have. Nothing here sees an exact count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.common.arrays import Floats, Indices, Integers
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.hilbert import HilbertCurve
from privgeo_tasks.measurements.count_tables import NoisyCounts, table_for_totals, total_variance

# Choices, not fits. Any values are equally private.
NEIGHBOURS = 8  # on each side along the curve, whose counts say whether an area lies in a busy region
BAND_RATIO = 1.4  # the prior is flat within bands of counts, each this much wider than the last
BAND_PSEUDOCOUNT = 0.3  # keeps a prior that is fitted to few areas from ruling out any count
STEPS_PER_SCALE, REACH_SCALES = 3, 10  # how finely, and how far around a noisy count, true counts are tried
EM_ROUNDS = 200
SMALL_COUNT = 1.5  # estimates below this are pooled along the curve, since rounding each would lose most of them
LEAST_SCALE = 0.05
LOWERING_ROUNDS = 6
GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class AreaTotals:
    """The estimated number of records in each area of a layer, and then in none where that can be."""

    counts: Integers
    variance: float  # of the noise in each, as it was measured


def curve_order(frame: Frame, points_m: Floats) -> Indices:
    """Return the order of points along the Hilbert curve, in which those that are near mostly follow each other."""
    return np.argsort(HilbertCurve.over(frame.bounds_m).keys(*np.nan_to_num(points_m).T), kind="stable")


def area_totals(measured: Sequence[NoisyCounts], area: str, frame: Frame) -> AreaTotals:
    """Estimate each area's number of records, from the table that tells it best."""
    best = table_for_totals([each.table for each in measured], area)
    source = next(each for each in measured if each.table is best)
    noisy, high = (_by_area(cells, best.keys.index(area)).sum(axis=1) for cells in (source.noisy_counts, source.high))
    order = curve_order(frame, frame.areas[area].anchors_m)
    order = np.append(order, np.arange(len(order), len(noisy)))
    counts, variance = np.empty_like(noisy), total_variance(best, area)
    counts[order] = estimate_counts(noisy[order], variance)
    return AreaTotals(np.minimum(counts, high), variance)


def table_counts(measured: NoisyCounts, totals: dict[str, AreaTotals]) -> Integers:
    """Return a table's whole counts, which add up to its areas' totals unless that takes one over its margin."""
    noisy, keys = measured.noisy_counts, measured.table.keys
    if area := next((key for key in totals if key in keys), None):
        axis = keys.index(area)
        fitted = with_row_totals(_by_area(noisy, axis), totals[area].counts)
        counts = np.moveaxis(fitted.reshape(np.moveaxis(noisy, axis, 0).shape), 0, axis)
    else:
        counts = with_row_totals(noisy.reshape(1, -1), np.maximum([noisy.sum()], 0)).reshape(noisy.shape)
    return np.minimum(counts, measured.high)


def with_row_totals(noisy_counts: Integers, totals: Integers) -> Integers:
    """Return the nearest whole counts that are not negative and have these row totals. Columns keep their noisy sums.

    Clipping alone would add records, most of them to rare categories. So each row and each column is lowered instead.
    """
    column_totals = noisy_counts.sum(axis=0, keepdims=True)
    column_totals = np.maximum(column_totals - _lowering(column_totals, totals.sum(keepdims=True)), 0)[0]
    counts = noisy_counts - _lowering(noisy_counts, totals)
    for _ in range(LOWERING_ROUNDS):
        counts = counts - _lowering(counts.T, column_totals).T
        counts = counts - _lowering(counts, totals)
    # Each row rounds from another offset, so that no one cell is always the one that is rounded up.
    offsets = 0.01 + 0.98 * (np.arange(len(totals)) * GOLDEN_RATIO % 1)
    return rounded(np.maximum(counts, 0), offsets[:, None])


def _lowering(counts: Floats | Integers, totals: Floats | Integers) -> Floats:
    """Return, as a column, the amount to take from every count of each row so that its total is left above zero."""
    descending = np.sort(counts, axis=1)[:, ::-1]
    amounts = (descending.cumsum(axis=1) - totals[:, None]) / np.arange(1, descending.shape[1] + 1)
    return np.asarray(amounts.max(axis=1, keepdims=True))


def rounded(counts: Floats, offsets: Floats | float = 0.5) -> Integers:
    """Round counts so that every run of them along the last axis keeps its sum, to within one."""
    return np.asarray(np.diff(np.floor(counts.cumsum(axis=-1) + offsets), prepend=0), np.int64)


def estimate_counts(noisy_counts: Integers, variance: float) -> Integers:
    """Estimate the counts of areas that are in the curve's order, by empirical Bayes (Laird 1978).

    Areas with equally busy surroundings share a prior, which is fitted to their noisy counts. A count that is well
    above the noise hardly moves, and a region with no records stays nearly empty.
    """
    window = np.ones(2 * NEIGHBOURS + 1)
    around = np.convolve(noisy_counts, window)[NEIGHBOURS:-NEIGHBOURS] - noisy_counts
    scale = max(np.sqrt(variance / 2), LEAST_SCALE)
    groups = np.log2(np.maximum(around / (2 * np.sqrt(NEIGHBOURS) * scale), 1)).astype(np.int64)
    means, doubts = np.empty((2, len(noisy_counts)))
    for group in np.unique(groups):
        members = groups == group
        means[members], doubts[members] = _posterior(noisy_counts[members], scale)
    # The noisy total has no bias, so the counts that are most in doubt make up the difference.
    for _ in range(3):
        doubts *= means > 0
        means = np.maximum(means + (noisy_counts.sum() - means.sum()) * doubts / max(doubts.sum(), 1e-9), 0)
    return rounded(np.where(means < SMALL_COUNT, means, np.rint(means)))


def _posterior(noisy_counts: Integers, scale: float) -> tuple[Floats, Floats]:
    """Return each true count's mean and variance, given Laplace noise and a prior that is fitted by EM."""
    seen, which, times = np.unique(noisy_counts, return_inverse=True, return_counts=True)
    step, reach = max(round(scale / STEPS_PER_SCALE), 1), STEPS_PER_SCALE * REACH_SCALES
    steps = np.maximum(seen // step, reach)[:, None] + np.arange(-reach, reach + 1)
    distances = np.abs(steps * step - seen[:, None])
    likelihoods = np.exp((distances.min(axis=1, keepdims=True) - distances) / scale)
    edges = np.unique(np.floor(BAND_RATIO ** np.arange(np.log(steps.max() + 2) / np.log(BAND_RATIO) + 2))) - 1
    bands, widths = np.searchsorted(edges, steps, "right") - 1, np.diff(edges)
    prior = np.ones(len(widths))
    for _ in range(EM_ROUNDS):
        chances = likelihoods * prior[bands]
        chances /= chances.sum(axis=1, keepdims=True)
        prior = (
            np.bincount(bands.ravel(), (chances * times[:, None]).ravel(), len(widths)) + BAND_PSEUDOCOUNT
        ) / widths
    means = (chances * steps).sum(axis=1)
    variances = (chances * (steps - means[:, None]) ** 2).sum(axis=1)
    return step * means[which], step**2 * variances[which]


def _by_area(cells: Integers, axis: int) -> Integers:
    return np.moveaxis(cells, axis, 0).reshape(cells.shape[axis], -1)
