"""Random links among three columns. Real records have them, but a release seldom measures one."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from privgeo_tasks.common.arrays import Floats, Indices
from privgeo_tasks.contract import Column
from privgeo_tasks.measurements.tables import cross, flat_cells
from privgeo_tasks.reruns import tuning

SWEEPS = 3


def resampled_rows(values: Mapping[str, Floats], columns: Mapping[str, Column], rng: np.random.Generator) -> Indices:
    """For each row, the row that takes its place: mostly itself, but such that some triples become more common.

    Each cell of a few tables of three columns gets a random weight, the further from 1 the more those columns depend
    on each other. What that would change in their pairs, which were measured, is taken out again.
    """
    names = rng.permutation(list(columns))[: tuning.MOST_TRIPLE_COLUMNS].tolist()
    codes = [_coarse_codes(values[name], columns[name]) for name in names]
    pairs = {pair: _cells([codes[each] for each in pair]) for pair in itertools.combinations(range(len(codes)), 2)}
    strengths = {(first, second): _strength(codes[first], codes[second]) for first, second in pairs}
    weights = np.ones(len(codes[0]))
    for triple in itertools.combinations(range(len(codes)), 3):
        spread = tuning.TRIPLE_SPREAD * np.mean([strengths[pair] for pair in itertools.combinations(triple, 2)])
        cells = _cells([codes[each] for each in triple])
        weights += rng.normal(0, spread, cells.max() + 1).take(cells)
    for cells in [*pairs.values()] * SWEEPS:
        weights -= (np.bincount(cells, weights - 1) / np.bincount(cells).clip(1)).take(cells)

    # Like rows stand together, so that rounding the weights adds little noise of its own.
    order = np.lexsort((rng.random(len(weights)), *codes))
    ends = np.cumsum(weights[order].clip(0))
    copies = np.diff(np.floor(ends * (len(order) / ends[-1]) + rng.uniform(0.01, 0.99)), prepend=0).astype(np.intp)
    rows = np.arange(len(order))
    rows[order[copies == 0]] = order.repeat((copies - 1).clip(0))
    return rows


def _coarse_codes(values: Floats, column: Column) -> Indices:
    """Each value's group: a quantile of a number, or a category. Nulls have their own."""
    if column.is_ordered:
        cuts = np.sort(values)[np.arange(1, tuning.TRIPLE_QUANTILES) * len(values) // tuning.TRIPLE_QUANTILES]
        values = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
    return np.unique(values, return_inverse=True)[1] % tuning.MOST_TRIPLE_GROUPS


def _strength(first: Indices, second: Indices) -> float:
    """The L1 distance of a pair's table from independence, from 0 to 2."""
    shares = cross([first, second], [first.max() + 1, second.max() + 1]) / len(first)
    return float(np.abs(shares - np.outer(shares.sum(axis=1), shares.sum(axis=0))).sum())


def _cells(codes: Sequence[Indices]) -> Indices:
    return np.asarray(flat_cells(codes, [each.max() + 1 for each in codes]))
