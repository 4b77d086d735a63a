"""Turn noisy vertices into geometry that keeps the promises of its declared topology, in the output CRS."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import shapely

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.geo.geometries import Geometries, build
from privgeo_tasks.geo.graph import Edges, edge_owners, edges_of
from privgeo_tasks.geo.structure import LINES, POINTS, POLYGONS
from privgeo_tasks.geo.territory import MARGIN_M, Territory, nudged
from privgeo_tasks.measurements.shapes import NoisyShapes
from privgeo_tasks.topology.detours import keep_inside
from privgeo_tasks.topology.holes import HAIRLINE_M, find_holes
from privgeo_tasks.topology.overlay import resolve_conflicts
from privgeo_tasks.topology.placeholders import carve_placeholders, repair_each
from privgeo_tasks.topology.slivers import close_gaps, drop_sliver_parts
from privgeo_tasks.topology.smoothing import is_folded, smooth
from privgeo_tasks.topology.thinning import thin
from privgeo_tasks.topology.untangling import untangle

Topology = Literal["independent", "disjoint", "coverage", "network"]

NUDGE_M = 1e-4  # parts vertices that the noise put on one point of its lattice
TIDYING_ROUNDS = 4


@dataclass(frozen=True)
class Repaired:
    """The repaired geometries, and counts of what repair did to them."""

    geometries: Geometries
    slivers_removed: int = 0
    placeholder_count: int = 0
    """How many features had no ground left, and were given a placeholder inside a neighbour."""


def _place_vertices(shapes: NoisyShapes, territory: Territory) -> Floats:
    """Each vertex in the output CRS, inside the territory."""
    if shapes.public_xy is None:
        return territory.to_output(territory.confine(shapes.xy_m))
    xy = shapes.public_xy.copy()
    outside = ~territory.holds(xy)
    xy[outside] = territory.to_output(territory.confine(shapes.xy_m[outside]))
    return xy


def repair(noisy: NoisyShapes, topology: Topology, territory: Territory, executor: Executor) -> Repaired:
    """Build and repair one geometry for each feature, in the same order."""
    shapes = noisy
    if noisy.public_xy is not None:
        shapes = replace(noisy, public_xy=territory.unwrapped(noisy.public_xy))
    elif noisy.structure.dimension != POINTS:
        shapes = thin(noisy)
        shapes = replace(shapes, xy_m=nudged(shapes.xy_m, NUDGE_M))
    if shapes.structure.dimension != POLYGONS:
        built = build(shapes.structure, _place_vertices(shapes, territory))
        may_stray = shapes.structure.dimension == LINES and shapes.public_xy is None and territory.frame.boundary
        return Repaired(keep_inside(built, territory, may_cut=topology != "network") if may_stray else built)
    if topology == "independent":
        xy = _place_vertices(shapes, territory) if shapes.public_xy is None else shapes.public_xy
        polygons = build(shapes.structure, xy)
        return Repaired(repair_each(polygons, _centres(shapes, territory), _resolutions(shapes, territory), territory))
    return _fit_together(noisy, shapes, topology == "coverage", territory, executor)


def _fit_together(
    unthinned: NoisyShapes, shapes: NoisyShapes, is_coverage: bool, territory: Territory, executor: Executor
) -> Repaired:
    """Repair polygons that may not overlap: untangle, overlay, remove slivers, and add placeholders."""
    edges = edges_of(shapes.structure)
    holes = find_holes(shapes, edges, unthinned) if is_coverage else None
    if shapes.public_xy is None:
        shapes, xy, polygons = _untangled(shapes, edges, is_coverage, territory, executor)
    else:
        xy, polygons = shapes.public_xy, build(shapes.structure, shapes.public_xy)
    polygons = shapely.orient_polygons(polygons)
    polygons, is_untidy = resolve_conflicts(polygons, np.arange(len(polygons)), is_coverage, territory, executor)
    is_untidy |= bool(holes and holes.on_sliver.any())

    part_counts, slivers_removed = np.diff(shapes.structure.feature_offsets), 0
    for _ in range(TIDYING_ROUNDS):
        if not is_untidy:
            break
        tidied, dropped_count = drop_sliver_parts(polygons, part_counts, _resolutions(shapes, territory))
        filled_count, has_channels = 0, False
        if holes:
            tidied, filled_count, has_channels = close_gaps(tidied, holes, xy, shapes.sigma_m, territory, executor)
        slivers_removed += dropped_count + filled_count
        changed = tidied[~shapely.equals_identical(tidied, polygons)]
        nearby = np.unique(shapely.STRtree(changed).query(tidied)[0])
        polygons, is_untidy = resolve_conflicts(tidied, nearby, is_coverage, territory, executor)
        is_untidy |= has_channels

    lost_count = int(shapely.is_empty(polygons).sum())
    if lost_count:
        polygons = shapely.orient_polygons(carve_placeholders(polygons, _centres(shapes, territory), territory))
    return Repaired(polygons, slivers_removed, lost_count)


def _untangled(
    shapes: NoisyShapes, edges: Edges, is_coverage: bool, territory: Territory, executor: Executor
) -> tuple[NoisyShapes, Floats, Geometries]:
    """Move vertices so that few edges cross. Returns the shapes, their vertices in the output CRS, and polygons."""
    xy_m, sigma_m = smooth(shapes.xy_m, shapes.sigma_m, edges.ends)
    xy_m = territory.confine(xy_m)
    if is_folded(xy_m, shapes.sigma_m, edges.ends):
        # No shape survived the noise, so each feature gets the ground that is nearest to it.
        centres = territory.to_output(nudged(territory.confine(shapes.centres_m()), MARGIN_M / 2))
        cells = shapely.voronoi_polygons(shapely.multipoints(centres), ordered=True)
        return shapes, territory.to_output(xy_m), shapely.get_parts(cells)
    owners = edge_owners(shapes.structure, edges) if is_coverage else np.zeros_like(edges.ends)
    shapes = replace(shapes, xy_m=untangle(xy_m, sigma_m, edges.ends, owners, executor), sigma_m=sigma_m)
    xy = _place_vertices(shapes, territory)
    return shapes, xy, build(shapes.structure, xy)


def _resolutions(shapes: NoisyShapes, territory: Territory) -> Floats:
    """For each feature, the width in the output CRS below which its shape means nothing."""
    return np.maximum(shapes.structure.feature_means(shapes.sigma_m), HAIRLINE_M) * territory.units_per_m


def _centres(shapes: NoisyShapes, territory: Territory) -> Floats:
    """Each feature's centre in the output CRS, inside the territory."""
    return territory.to_output(territory.confine(shapes.centres_m()))
