"""Average runs of vertices that lie closer together than their noise.

A border drawn every few metres becomes a scribble under noise of a hundred. Merging neighbouring vertices into their
mean, again and again, stops when the edges that are left stand clear of what noise remains. Vertices that are far
apart stay exactly where the noise put them.
"""

import numpy as np

from privgeo_tasks.common.arrays import Floats, Indices, Mask
from privgeo_tasks.common.ragged import inverse, scramble
from privgeo_tasks.geo.graph import Edges, edges_of
from privgeo_tasks.geo.structure import LINES, Structure
from privgeo_tasks.measurements.shapes import NoisyShapes

# An edge's clearance is its squared length over what noise alone would give it on average.
REAL_EDGE_CLEARANCE = 9.0  # noise alone exceeds it once in 8,000 edges
CROWDED_CLEARANCE = 3.5
EAGERNESS = 0.25  # a run that has been halved before is surely dense, and gains from going further
NEIGHBOURHOOD_STEPS = 2
FEWEST_PATH_VERTICES = 4
MAX_ROUNDS = 60


def thin(shapes: NoisyShapes) -> NoisyShapes:
    """Merge the ends of edges that are lost in noise, keeping every path, junction and border between features."""
    structure, xy_m, variance = shapes.structure, shapes.xy_m, shapes.sigma_m**2
    is_junction = _junctions(structure, len(xy_m))
    run_lengths = np.ones(len(xy_m))
    for _ in range(MAX_ROUNDS):
        edges = edges_of(structure)
        first, second = edges.ends.T
        clearance = ((xy_m[first] - xy_m[second]) ** 2).sum(axis=1) / (2 * (variance[first] + variance[second]))
        clearance /= 1 + EAGERNESS * np.log2(np.maximum(run_lengths[first], run_lengths[second]))
        wanted = _lost_in_noise(edges.ends, clearance) & ~(is_junction[first] & is_junction[second])
        chosen = _choose(wanted, edges, structure, variance)
        if not chosen.any():
            break
        survives = np.ones(len(xy_m), dtype=bool)
        survives[second[chosen]] = False
        new_ids = np.cumsum(survives) - 1
        new_ids[second[chosen]] = new_ids[first[chosen]]
        weighted = [np.bincount(new_ids, axis / variance) for axis in xy_m.T]
        variance = 1 / np.bincount(new_ids, 1 / variance)
        xy_m = np.column_stack(weighted) * variance[:, None]
        run_lengths = np.bincount(new_ids, run_lengths).astype(np.float64)
        is_junction = np.bincount(new_ids, is_junction) > 0
        structure = structure.renumbered(new_ids)
    # A mean also cuts corners, so its error falls more slowly than its noise does.
    return NoisyShapes(structure, xy_m, np.sqrt(variance * np.sqrt(run_lengths)))


def _junctions(structure: Structure, vertex_count: int) -> Mask:
    """Whether each vertex is one where three polygons meet, or lines meet or end."""
    uses = np.bincount(structure.vertex_ids, minlength=vertex_count)
    if structure.dimension != LINES:
        return uses > 2
    uses[structure.line_ends()] += 1
    return uses > 1


def _lost_in_noise(ends: Indices, clearance: Floats) -> Mask:
    """Whether each edge is short beside its noise. One may be so by chance, so those around it must be too."""
    first, second = ends.T
    around = np.minimum(clearance, REAL_EDGE_CLEARANCE)
    degree = np.maximum(np.bincount(ends.ravel()), 1)
    for _ in range(NEIGHBOURHOOD_STEPS):
        at_vertex = np.bincount(ends.ravel(), np.repeat(around, 2)) / degree
        around = (at_vertex[first] + at_vertex[second]) / 2
    return np.asarray((clearance < REAL_EDGE_CLEARANCE) & (around < CROWDED_CLEARANCE))


def _choose(wanted: Mask, edges: Edges, structure: Structure, variance: Floats) -> Mask:
    """Wanted edges that can all be merged at once: no two meet, and no path or border runs out of edges."""
    spare_in_path = np.diff(structure.path_offsets) - FEWEST_PATH_VERTICES
    border = _border_labels(edges)
    spare_in_border = np.bincount(border) - 1
    wanted = wanted & (spare_in_border[border] > 0)
    wanted[edges.of_step[spare_in_path[edges.path_of_step] <= 0]] = False

    # The noisiest go first, so that runs of like size are merged. Going by length would pick on the noise.
    candidates = np.flatnonzero(wanted)
    noise_level = np.floor(np.log2(variance[edges.ends[candidates]].sum(axis=1)))
    candidates = candidates[np.lexsort((scramble(candidates), -noise_level))]
    chosen = np.zeros(len(wanted), dtype=bool)
    taken = np.zeros(len(variance), dtype=bool)
    for _ in range(2):
        ends = edges.ends[candidates]
        wins = (_rank_in_group(ends.ravel()).reshape(-1, 2) == 0).all(axis=1)
        chosen[candidates[wins]] = True
        taken[ends[wins]] = True
        candidates = candidates[~taken[ends].any(axis=1)]

    picked = np.flatnonzero(chosen)
    chosen[picked[_rank_in_group(border[picked]) >= spare_in_border[border[picked]]]] = False
    steps = np.flatnonzero(chosen[edges.of_step])
    paths = edges.path_of_step[steps]
    chosen[edges.of_step[steps[_rank_in_group(paths) >= spare_in_path[paths]]]] = False
    return chosen


def _border_labels(edges: Edges) -> Indices:
    """A label for each edge, the same for edges that the same paths run along."""
    signature = np.zeros(len(edges.ends), dtype=np.uint64)
    np.add.at(signature, edges.of_step, scramble(edges.path_of_step))
    return np.unique(signature, return_inverse=True)[1]


def _rank_in_group(groups: Indices) -> Indices:
    """How many earlier items are in the same group as each item."""
    order = np.argsort(groups, kind="stable")
    return (np.arange(len(groups)) - np.searchsorted(groups[order], groups[order]))[inverse(order)]
