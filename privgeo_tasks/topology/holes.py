"""The holes of a coverage's shared-vertex structure: which are lakes, and which are slivers of a careless source."""

from dataclasses import dataclass

import numpy as np

from privgeo_tasks.common.arrays import Indices, Mask
from privgeo_tasks.common.ragged import greatest_of_each, next_in_cycle, run_of_each, take_runs
from privgeo_tasks.geo.graph import Edges, boundary_cycles, max_hole_count, part_components
from privgeo_tasks.measurements.shapes import NoisyShapes

HAIRLINE_M = 0.1  # a gap of this half-width is a flaw of drawing, even in exact geometry
WIDE_SIGMAS = 2.5  # noise alone seldom opens a gap of this half-width
SURE_AREA_SIGMAS = 3.0
PLAIN_AREA_SIGMAS = 5.0
LONG_CYCLE_SIGMAS = 12.0
NOISE_EDGE_SIGMAS = 1.8  # the mean length of an edge that is all noise
FEW_HOLES = 8
FEW_CORNERS = 5  # averaging can cut a corner off one side of a sliver, which gives it some area


@dataclass(frozen=True)
class Holes:
    """The rings of a coverage's lakes, which repair must keep open, and the slivers that it must fill."""

    lake_vertex_ids: Indices
    lake_offsets: Indices
    on_sliver: Mask
    """Whether each vertex is on a sliver."""
    sliver_radius_m: float


def sliver_radius_m(shapes: NoisyShapes) -> float:
    """The half-width below which no gap may be left, unless the structure has a hole to account for it."""
    return HAIRLINE_M + float(shapes.sigma_m.min())


def find_holes(shapes: NoisyShapes, edges: Edges, unthinned: NoisyShapes) -> Holes:
    """Sort the structure's holes into lakes and slivers, by comparing each one's area with the noise in that area.

    Where neighbours draw one border with different vertices, the structure has a hole that has no true area.
    """
    ids, offsets = boundary_cycles(edges)
    cycle_of, following, vertex_counts = run_of_each(offsets), next_in_cycle(offsets), np.diff(offsets)
    points = (shapes.xy_m[ids] - shapes.xy_m[ids[offsets[cycle_of]]]).view(np.complex128).ravel()
    area = np.abs(np.bincount(cycle_of, (points.conj() * points[following]).imag)) / 2
    length = np.bincount(cycle_of, np.abs(points[following] - points))
    sigma_m = shapes.sigma_m[ids[greatest_of_each(cycle_of, shapes.sigma_m[ids])]]
    leverage = np.abs(points[following[following]] - points) / 2
    area_sigma = np.sqrt(np.bincount(cycle_of, (leverage * shapes.sigma_m[ids[following]]) ** 2))

    is_hole = np.ones(len(area), dtype=bool)
    is_hole[greatest_of_each(part_components(shapes.structure)[ids[offsets[:-1]]], area)] = False  # exteriors
    is_between_polygons = np.bincount(cycle_of, np.bincount(shapes.structure.vertex_ids)[ids] > 1) > 1
    open_area = area - HAIRLINE_M * length / 2
    doubtful = is_hole & (open_area < SURE_AREA_SIGMAS * area_sigma)
    real_count = int(np.sum(is_hole & ~(doubtful & is_between_polygons)))
    if is_hole.any() and max_hole_count(unthinned.structure) - real_count > max(real_count, FEW_HOLES):
        # The layer is full of slivers, so a lake has to be plainly one.
        is_wedge = (open_area < WIDE_SIGMAS * sigma_m * length / 2) & (vertex_counts <= FEW_CORNERS)
        is_sliver = is_hole & (is_wedge | (open_area < PLAIN_AREA_SIGMAS * area_sigma))
    else:
        # It may be a pond, unless it is long, or is one polygon's corner on another's edge.
        is_long = length > (LONG_CYCLE_SIGMAS + NOISE_EDGE_SIGMAS * vertex_counts) * sigma_m
        is_sliver = doubtful & is_between_polygons & (is_long | (vertex_counts == 3))

    on_sliver = np.zeros(len(shapes.xy_m), dtype=bool)
    on_sliver[ids[is_sliver[cycle_of]]] = True
    items, lake_offsets = take_runs(offsets, np.flatnonzero(is_hole & ~is_sliver))
    return Holes(ids[items], lake_offsets, on_sliver, sliver_radius_m(unthinned))
