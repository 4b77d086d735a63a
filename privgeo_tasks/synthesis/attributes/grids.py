"""Ways to group a variable's neighbouring bins into runs."""

import numpy as np

from privgeo_tasks.common.arrays import Floats, Integers
from privgeo_tasks.synthesis.attributes import tuning


def runs_by_mass(masses: Floats, count: int, least_mass: float = 0.0) -> Integers:
    """The group of each bin, for about `count` runs of neighbours: finer in the tails, with a heavy bin on its own."""
    below = np.concatenate([[0], np.cumsum(masses)])
    total, even = below[-1], np.arange(1, count) / count
    wanted = total * (even + tuning.TAIL_EMPHASIS * (np.sin(even * np.pi / 2) ** 2 - even))
    nearest = np.searchsorted((below[1:] + below[:-1]) / 2, wanted)
    heavy = np.flatnonzero((masses > total / count / 2) | (len(masses) <= 2 * count))
    starts, closed = np.zeros(len(masses), np.int64), 0.0
    for start in np.unique([*nearest, *heavy, *(heavy + 1)]).astype(int):
        if min(below[start] - closed, total - below[start]) > least_mass:
            starts[start], closed = 1, below[start]
    return np.cumsum(starts)


def with_far_ends(runs: Integers, edges: Floats) -> Integers:
    """Cut the two outermost runs in two, so that a tail can be told from records that lie far beyond it."""
    starts = edges[np.flatnonzero(np.diff(runs)) + 1]
    if not len(starts):
        return runs
    cuts = starts[[0, -1]] + (starts[-1] - starts[0]) * np.array([-tuning.FAR_RANGES, tuning.FAR_RANGES])
    return np.unique(runs + np.searchsorted(cuts, edges[:-1]), return_inverse=True)[1]
