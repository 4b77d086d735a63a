"""Evenly spaced sites on points, along lines and inside polygons. All coordinates are in metres."""

import math
from dataclasses import dataclass

import numpy as np
import shapely

from privgeo_tasks.common.arrays import Floats, Indices, Mask
from privgeo_tasks.common.ragged import distinct_pairs, offsets_of, place_in_run, run_of_each
from privgeo_tasks.geo.geometries import Geometries, vertex_keys
from privgeo_tasks.geo.territory import nudged

FINEST_SPACING_M = 2.0
MOST_SITES = 1 << 20  # a larger layer is spaced more widely, though each feature keeps at least one site
JUNCTION_ARMS = 3
JUNCTION_M = 8.0  # a junction stands for this much of each of its arms
VERTEX_STEP_M = 0.01  # lines meet where their vertices round alike
PREPARED_VERTICES = 32  # a polygon with more is worth an index


@dataclass(frozen=True)
class Sample:
    """Positions on some shapes, with the amount of weighted shape that each stands for."""

    xy_m: Floats  # a row for each
    masses: Floats
    is_junction: Mask


def on_points(xy_m: Floats, weights: Floats) -> Sample:
    """Each point is a site, with its weight."""
    return Sample(xy_m, weights, np.zeros(len(xy_m), bool))


def along_lines(lines_m: Geometries, weights: Floats) -> Sample:
    """Sites along the lines, whose weights are for each metre, and one at each junction."""
    from scipy.spatial import KDTree

    vertices_m, line = shapely.get_coordinates(lines_m, return_index=True)
    steps_m = np.hypot(*np.diff(vertices_m, axis=0).T) * (np.diff(line) == 0)
    lengths_m = np.bincount(line[1:], steps_m, len(lines_m)).astype(np.float64)
    owner, shares, pieces_m = _cut(lengths_m, max(FINEST_SPACING_M, lengths_m.sum() / MOST_SITES))
    walked_m = np.cumulative_sum(steps_m, include_initial=True)
    along_m = walked_m[np.searchsorted(line, owner)] + shares * lengths_m[owner]
    xy_m = np.column_stack([np.interp(along_m, walked_m, axis) for axis in vertices_m.T])

    junctions = _junction_vertices(vertices_m, np.flatnonzero(steps_m > 0))
    gaps_m, _ = KDTree(vertices_m[junctions]).query(xy_m, distance_upper_bound=JUNCTION_M)
    clear = np.isinf(gaps_m)
    return Sample(
        np.concatenate([xy_m[clear], vertices_m[junctions]]),
        np.concatenate([(pieces_m * weights[owner])[clear], JUNCTION_M * weights[line[junctions]]]),
        np.concatenate([np.zeros(clear.sum(), bool), np.ones(len(junctions), bool)]),
    )


def in_polygons(polygons_m: Geometries, densities: Floats) -> Sample:
    """Sites inside the polygons, whose densities are for each square metre: a jittered grid, laid along chords."""
    areas_m2 = shapely.area(polygons_m)
    spacing_m = max(FINEST_SPACING_M, math.sqrt(areas_m2.sum() / MOST_SITES))
    polygon, y_m, west_m, east_m = _chords(polygons_m, spacing_m)
    chord, shares, pieces_m = _cut(east_m - west_m, spacing_m)
    owner, xy_m = polygon[chord], np.column_stack([west_m[chord] + shares * (east_m - west_m)[chord], y_m[chord]])

    shapely.prepare(polygons_m[shapely.get_num_coordinates(polygons_m) > PREPARED_VERTICES])
    jittered_m = nudged(xy_m, spacing_m / 2)
    stays_inside = shapely.contains_xy(polygons_m[owner], *jittered_m.T)
    xy_m[stays_inside] = jittered_m[stays_inside]
    return on_points(xy_m, (areas_m2 * densities)[owner] * pieces_m / np.bincount(owner, pieces_m)[owner])


def _cut(lengths_m: Floats, spacing_m: float) -> tuple[Indices, Floats, Floats]:
    """Cut lengths into equal pieces. Returns each piece's owner, its middle as a share of that, and its length."""
    counts = np.ceil(lengths_m / spacing_m).astype(np.int64)
    offsets = offsets_of(counts)
    owner = run_of_each(offsets)
    return owner, (place_in_run(offsets) + 0.5) / counts[owner], lengths_m[owner] / counts[owner]


def _junction_vertices(vertices_m: Floats, starts: Indices) -> Indices:
    """The vertices at which three or more arms meet, once for each segment there. `starts` are the segments' first."""
    _, node = np.unique(vertex_keys(np.rint(vertices_m / VERTEX_STEP_M)), return_inverse=True)
    ends, other_ends = np.concatenate([starts, starts + 1]), np.concatenate([starts + 1, starts])
    nodes, _ = distinct_pairs(node[ends], node[other_ends])  # a street that is drawn once each way is one arm
    return np.extract(np.bincount(nodes, minlength=len(node))[node[ends]] >= JUNCTION_ARMS, ends)


def _chords(polygons_m: Geometries, spacing_m: float) -> tuple[Indices, Floats, Floats, Floats]:
    """Where evenly spaced rows run inside each polygon, by the even-odd rule: the polygon, y, west and east."""
    _, south_m, _, north_m = shapely.bounds(polygons_m).T
    row_m = (north_m - south_m) / np.ceil((north_m - south_m) / spacing_m)
    _, vertices_m, (ring_offsets, polygon_offsets) = shapely.to_ragged_array(polygons_m, include_z=False)
    ring = run_of_each(ring_offsets)
    polygon, x_m = run_of_each(polygon_offsets)[ring], vertices_m[:, 0]
    height = (vertices_m[:, 1] - south_m[polygon]) / row_m[polygon] - 0.5  # rows lie at whole numbers

    next_row = np.ceil(height).astype(np.int64)
    crossings = offsets_of(np.abs(np.diff(next_row)) * (np.diff(ring) == 0))
    edge = run_of_each(crossings)
    row = np.minimum(next_row[edge], next_row[edge + 1]) + place_in_run(crossings)
    crossed_m = x_m[edge] + (row - height[edge]) / np.diff(height)[edge] * np.diff(x_m)[edge]
    enters, leaves = np.lexsort((crossed_m, row, polygon[edge])).reshape(-1, 2).T
    owner = polygon[edge[enters]]
    return owner, south_m[owner] + (row[enters] + 0.5) * row_m[owner], crossed_m[enters], crossed_m[leaves]
