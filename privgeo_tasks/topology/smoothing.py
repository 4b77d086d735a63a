"""Laplacian smoothing, for a layer whose noise dwarfs its features.

There each edge crosses thousands of others, and merely listing the crossings would take quadratic time. Averaging each
vertex with those that it is joined to brings the layer's outline back out of the noise, if there is one to be had.
"""

import numpy as np
import shapely

from privgeo_tasks.common.arrays import Floats, Indices
from privgeo_tasks.common.ragged import scramble

# Levels of `_crowding`: where smoothing stops, where it starts, and where it has failed. Exact parcels have about 5.
UNCROWDED, CROWDED, FOLDED = 12, 30, 60
NOISE_EDGE_SIGMAS = 6.0  # noise alone makes almost no edge longer
SAMPLED_EDGES = 2000
MOST_DOUBLINGS = 10


def smooth(xy_m: Floats, sigma_m: Floats, ends: Indices) -> tuple[Floats, Floats]:
    """Smooth until few edges cross, and return the vertices and roughly the noise that is left in them.

    A layer that is not crowded is returned as it is.
    """
    ends = _noisy_edges(xy_m, sigma_m, ends)
    if _crowding(xy_m, ends) < CROWDED:
        return xy_m, sigma_m
    from scipy.sparse import coo_array

    links = coo_array((np.ones(ends.size), (ends.ravel(), ends[:, ::-1].ravel())), shape=(len(xy_m),) * 2).tocsr()
    degree = links.sum(axis=1)
    for doubling in range(MOST_DOUBLINGS):
        for _ in range(2**doubling):
            xy_m = (xy_m + links @ xy_m) / (1 + degree[:, None])
        if _crowding(xy_m, ends) < UNCROWDED:
            break
    return xy_m, np.where(degree > 0, sigma_m / np.sqrt(2 ** (doubling + 2)), sigma_m)


def is_folded(xy_m: Floats, sigma_m: Floats, ends: Indices) -> bool:
    """Whether a layer that has been smoothed still lies folded on itself many times over."""
    return _crowding(xy_m, _noisy_edges(xy_m, sigma_m, ends)) > FOLDED


def _noisy_edges(xy_m: Floats, sigma_m: Floats, ends: Indices) -> Indices:
    """The edges that are short enough to be nothing but noise."""
    first, second = ends.T
    longest_m = NOISE_EDGE_SIGMAS * np.maximum(sigma_m[first], sigma_m[second])
    return np.compress(np.hypot(*(xy_m[first] - xy_m[second]).T) < longest_m, ends, axis=0)


def _crowding(xy_m: Floats, ends: Indices) -> float:
    """How many other edges' boxes meet the box of an average edge, estimated from a sample."""
    share = min(1, SAMPLED_EDGES / max(len(ends), 1))
    sample = shapely.linestrings(xy_m[ends[scramble(np.arange(len(ends))) / 2.0**64 <= share]])
    others_met = shapely.STRtree(sample).query(sample).shape[1] - len(sample)  # each box also meets itself
    return float(others_met / max(len(sample), 1) / share)
