"""From noisy tables to whole counts that rows can have, and that agree from one table to another."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from privgeo_tasks.common.arrays import Floats, Indices, Integers
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.hilbert import HilbertCurve
from privgeo_tasks.measurements.count_tables import NoisyCounts
from privgeo_tasks.synthesis.area_counts import estimate_counts, rounded
from privgeo_tasks.synthesis.non_negative import lowering, nearest_non_negative

LOWERING_ROUNDS = 8
LIKELY_SIGMAS = 3
GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class Totals:
    """The estimated number of records at each value of one key."""

    counts: Integers
    variance: float  # of the noise in each, as it was measured


def curve_order(frame: Frame, points_m: Floats) -> Indices:
    """Return the order of points along the Hilbert curve, in which those that are near mostly follow each other."""
    return np.argsort(HilbertCurve.over(frame.bounds_m).keys(*np.nan_to_num(points_m).T), kind="stable")


def key_totals(measured: Sequence[NoisyCounts], frame: Frame) -> dict[str, Totals]:
    """Estimate the totals of every key of the tables, each from the table that has the fewest cells to add up."""
    by_noise = sorted(measured, key=lambda each: each.noisy_counts.size * each.table.noise.variance)
    sources = {key: each for each in reversed(by_noise) for key in each.table.keys}
    records, totals = max(int(by_noise[0].noisy_counts.sum()), 0) if measured else 0, {}
    for key in sorted(sources, key=lambda key: key not in frame.areas):  # areas first, since they set the rows
        source = sources[key]
        cells, high = (_along(figures, source.table.keys.index(key)) for figures in (source.noisy_counts, source.high))
        noisy, variance = cells.sum(axis=1), source.table.noise.variance * cells.shape[1]
        if key in frame.areas:
            counts = np.minimum(_area_counts(noisy, variance, records, frame.areas[key].anchors_m, frame), high.sum(1))
            records = int(counts.sum())
        else:
            counts = rounded(nearest_non_negative(noisy, records))
        totals[key] = Totals(counts, variance)
    return totals


def _area_counts(noisy_counts: Integers, variance: float, records: int, anchors_m: Floats, frame: Frame) -> Integers:
    """Estimate a layer's counts, with the last one for records in no area if the table has that cell."""
    order = np.append(curve_order(frame, anchors_m), np.arange(len(anchors_m), len(noisy_counts)))
    # Another table may lack the records that have no value in its column, so its total is believed only so far.
    doubt = LIKELY_SIGMAS * np.sqrt(variance * len(order))
    total = np.clip(records, noisy_counts.sum() - doubt, noisy_counts.sum() + doubt)
    counts = np.empty_like(noisy_counts)
    counts[order] = estimate_counts(noisy_counts[order], variance, total)
    return counts


def table_counts(measured: NoisyCounts, totals: Mapping[str, Totals], areas: Collection[str]) -> Integers:
    """Return a table's whole counts, which add up to its keys' totals unless that takes one over its margin."""
    keys = measured.table.keys
    exact_axis = next((axis for axis, key in enumerate(keys) if key in areas), 0)
    counts = with_totals(measured.noisy_counts, [totals[key].counts for key in keys], exact_axis)
    return np.minimum(counts, measured.high)


def with_totals(noisy_counts: Integers, totals: Sequence[Integers], exact_axis: int) -> Integers:
    """Return the nearest whole counts that are not negative and have the totals along each axis, exactly so along one.

    Clipping alone would add records, most of them to rare categories. So each slice of the table is lowered instead.
    """
    counts, axes = noisy_counts.astype(np.float64), range(noisy_counts.ndim)
    for axis in [*axes] * LOWERING_ROUNDS + [exact_axis]:
        counts -= np.expand_dims(lowering(_along(counts, axis), totals[axis]), [each for each in axes if each != axis])
    # Each slice rounds from another offset, so that no one cell is always the one that is rounded up.
    offsets = 0.01 + 0.98 * (np.arange(len(totals[exact_axis])) * GOLDEN_RATIO % 1)
    whole = rounded(np.maximum(_along(counts, exact_axis), 0), offsets[:, None])
    return np.moveaxis(whole.reshape(np.moveaxis(counts, exact_axis, 0).shape), 0, exact_axis)


def _along(cells: NDArray[Any], axis: int) -> NDArray[Any]:
    """Return a table with one row for each position along an axis."""
    return np.moveaxis(cells, axis, 0).reshape(cells.shape[axis], -1)
