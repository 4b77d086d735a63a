"""Move vertices until edges no longer cross, which keeps every neighbour and hole that cutting polygons would not.

The ends of crossing edges step toward the middle of the vertices that they are joined to. That turns a flipped border
the right way round and pulls a loop or a spike back in.
"""

from concurrent.futures import Executor

import numpy as np
import shapely

from privgeo_tasks.common.arrays import Floats, Indices, Mask
from privgeo_tasks.topology.tiles import cut_tiles

EDGES_PER_TILE = 60_000
ROUNDS = 40
STEP_SIGMAS = 0.3  # the furthest that a vertex moves in one round
REACH_SIGMAS = 4.0  # and in all rounds together
OVERLAP_EDGES = 3  # how far a tile sees beyond its own edges, in median edge lengths


def untangle(xy_m: Floats, sigma_m: Floats, ends: Indices, owners: Indices, executor: Executor) -> Floats:
    """Return the vertices, moved so that as few edges cross as may be.

    Crossings that a move within the noise cannot undo are left, as are any that two tiles disagree about. So are
    crossings of one feature's boundary by other features, going by each edge's two `owners`: in a coverage that is
    mostly one border drawn twice, and moving the two apart would open a crack.
    """
    first, second = xy_m[ends[:, 0]], xy_m[ends[:, 1]]
    bounds = np.hstack([np.minimum(first, second), np.maximum(first, second)])
    overlap_m = OVERLAP_EDGES * np.median(np.hypot(*(first - second).T)) + REACH_SIGMAS * np.median(sigma_m)
    jobs = []
    for tile in cut_tiles(bounds, np.arange(len(ends)), EDGES_PER_TILE, float(overlap_m)):
        vertices, local_ends = np.unique(ends[tile.items], return_inverse=True)
        job = executor.submit(_untangle_tile, xy_m[vertices], sigma_m[vertices], local_ends, owners[tile.items])
        jobs.append((vertices, local_ends[tile.is_own].ravel(), job))
    untangled = xy_m.copy()
    for vertices, own, job in jobs:
        untangled[vertices[own]] = job.result()[own]
    return untangled


def _untangle_tile(start_m: Floats, sigma_m: Floats, ends: Indices, owners: Indices) -> Floats:
    """Apply Laplacian smoothing to the ends of crossing edges only, until none cross or the rounds run out."""
    xy_m = start_m.copy()
    degree = np.bincount(ends.ravel())
    segments = shapely.linestrings(xy_m[ends])
    at_start = shapely.STRtree(segments)
    one, other = at_start.query(segments)
    one, other = one[one < other], other[one < other]
    has_moved = np.zeros(len(ends), dtype=bool)
    for _ in range(ROUNDS):
        crossing = _cross(xy_m, ends[one], ends[other])
        crossing[crossing] = ~_is_boundary_of_unrelated(owners[one[crossing]], owners[other[crossing]])
        is_moving = np.zeros(len(xy_m), dtype=bool)
        is_moving[ends[one[crossing]]] = is_moving[ends[other[crossing]]] = True
        moving = np.flatnonzero(is_moving)
        if not len(moving):
            break
        affected = np.flatnonzero(is_moving[ends[:, 0]] | is_moving[ends[:, 1]])
        near, far = ends[affected].ravel(), ends[affected, ::-1].ravel()
        middle = np.column_stack([np.bincount(near, axis)[moving] for axis in xy_m[far].T]) / degree[moving, None]
        step = _clipped((middle - xy_m[moving]) / 2, STEP_SIGMAS * sigma_m[moving])
        drift = _clipped(xy_m[moving] + step - start_m[moving], REACH_SIGMAS * sigma_m[moving])
        xy_m[moving] = start_m[moving] + drift

        # Only an edge that just moved can be in a crossing now. The first tree still holds those that never have.
        has_moved[affected] = True
        moved = np.flatnonzero(has_moved)
        segments[affected] = shapely.linestrings(xy_m[ends[affected]])
        with_still = at_start.query(segments[affected])
        with_moved = shapely.STRtree(segments[moved]).query(segments[affected])
        one = affected[np.concatenate([with_still[0], with_moved[0]])]
        other = np.concatenate([with_still[1], moved[with_moved[1]]])
    return xy_m


def _is_boundary_of_unrelated(one: Indices, other: Indices) -> Mask:
    """Whether each pair of edges, given by their owners, has no owner in common and includes a boundary edge."""
    on_boundary = (one[:, 0] == one[:, 1]) | (other[:, 0] == other[:, 1])
    return np.asarray(on_boundary & (one != other).all(axis=1) & (one != other[:, ::-1]).all(axis=1))


def _clipped(vectors: Floats, length: Floats) -> Floats:
    """Shorten each vector that is longer than its `length`."""
    return np.asarray(vectors * (length / np.maximum(np.hypot(*vectors.T), length))[:, None])


def _cross(xy: Floats, one: Indices, other: Indices) -> Mask:
    """Whether each pair of edges cross. Edges that only share an end do not."""
    (p, q), (r, s) = one.T, other.T
    crossing = (p != r) & (p != s) & (q != r) & (q != s)
    points = xy.view(np.complex128).ravel()
    a, b, c, d = (points[vertex[crossing]] for vertex in (p, q, r, s))
    along_one, along_other = (b - a).conj(), (d - c).conj()
    crossing[crossing] = ((along_one * (c - a)).imag * (along_one * (d - a)).imag < 0) & (
        (along_other * (a - c)).imag * (along_other * (b - c)).imag < 0
    )
    return np.asarray(crossing)
