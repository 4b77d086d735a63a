"""From noisy vertices to geometry that keeps the promises of its declared topology, in the CRS it is written in."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import shapely

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.geo.structure import POINTS, POLYGONS
from privgeo_tasks.measurements.shapes import NoisyShapes
from privgeo_tasks.topology.calming import calm, is_hopeless
from privgeo_tasks.topology.gaps import close_gaps
from privgeo_tasks.topology.geometries import Geometries, build
from privgeo_tasks.topology.graph import Edges, edge_owners, edges_of
from privgeo_tasks.topology.holes import HAIRLINE_M, find_holes, sliver_radius_m
from privgeo_tasks.topology.overlay import settle
from privgeo_tasks.topology.rescue import drop_crumbs, house_the_lost, stand_alone
from privgeo_tasks.topology.territory import MARGIN_M, Territory, nudged
from privgeo_tasks.topology.thinning import thin
from privgeo_tasks.topology.untangling import untangle

Topology = Literal["independent", "disjoint", "coverage", "network"]

NUDGE_M = 1e-4  # parts vertices that the noise put on one point of its lattice
TIDYING_ROUNDS = 4


@dataclass(frozen=True)
class Repaired:
    geometries: Geometries
    slivers_removed: int = 0
    rehoused: int = 0
    """Features that had no ground left, and were given a plot inside a neighbour."""


def place_vertices(shapes: NoisyShapes, territory: Territory) -> Floats:
    """Each vertex in the output CRS, inside the territory."""
    if shapes.public_xy is None:
        return territory.to_output(territory.confine(shapes.xy_m))
    xy = shapes.public_xy.copy()
    outside = ~territory.holds(xy)
    xy[outside] = territory.to_output(territory.confine(shapes.xy_m[outside]))
    return xy


def repair(noisy: NoisyShapes, topology: Topology, territory: Territory, executor: Executor) -> Repaired:
    """One geometry for each feature, in the same order."""
    shapes = noisy
    if noisy.public_xy is not None:
        shapes = replace(noisy, public_xy=territory.unwrapped(noisy.public_xy))
    elif noisy.structure.dimension != POINTS:
        shapes = thin(noisy)
        shapes = replace(shapes, xy_m=nudged(shapes.xy_m, NUDGE_M))
    if shapes.structure.dimension != POLYGONS:
        return Repaired(build(shapes.structure, place_vertices(shapes, territory)))
    if topology == "independent":
        xy = place_vertices(shapes, territory) if shapes.public_xy is None else shapes.public_xy
        polygons = build(shapes.structure, xy)
        return Repaired(stand_alone(polygons, _spots(shapes, territory), _doubts(shapes, territory), territory))
    return _fit_together(noisy, shapes, topology == "coverage", territory, executor)


def _fit_together(
    unthinned: NoisyShapes, shapes: NoisyShapes, is_coverage: bool, territory: Territory, executor: Executor
) -> Repaired:
    edges = edges_of(shapes.structure)
    holes = find_holes(shapes, edges, unthinned.structure) if is_coverage else None
    if shapes.public_xy is None:
        shapes, xy, polygons = _laid_out(shapes, edges, is_coverage, territory, executor)
    else:
        xy, polygons = shapes.public_xy, build(shapes.structure, shapes.public_xy)
    polygons = shapely.orient_polygons(polygons)
    polygons, is_untidy = settle(polygons, np.arange(len(polygons)), is_coverage, territory, executor)
    is_untidy |= bool(holes and holes.on_sliver.any())

    sigma, sliver_radius = shapes.sigma_m * territory.units_per_m, sliver_radius_m(unthinned) * territory.units_per_m
    part_counts, slivers_removed = np.diff(shapes.structure.feature_offsets), 0
    for _ in range(TIDYING_ROUNDS):
        if not is_untidy:
            break
        tidied, crumb_count = drop_crumbs(polygons, part_counts, _doubts(shapes, territory))
        filled_count, has_channels = 0, False
        if holes:
            tidied, filled_count, has_channels = close_gaps(tidied, holes, xy, sigma, sliver_radius, territory)
        slivers_removed += crumb_count + filled_count
        changed = tidied[~shapely.equals_identical(tidied, polygons)]
        nearby = np.unique(shapely.STRtree(changed).query(tidied)[0])
        polygons, is_untidy = settle(tidied, nearby, is_coverage, territory, executor)
        is_untidy |= has_channels

    lost_count = int(shapely.is_empty(polygons).sum())
    if lost_count:
        polygons = shapely.orient_polygons(house_the_lost(polygons, _spots(shapes, territory), territory))
    return Repaired(polygons, slivers_removed, lost_count)


def _laid_out(
    shapes: NoisyShapes, edges: Edges, is_coverage: bool, territory: Territory, executor: Executor
) -> tuple[NoisyShapes, Floats, Geometries]:
    """With vertices moved so that few edges cross: the shapes, their vertices in the output CRS, and the polygons."""
    xy_m, sigma_m = calm(shapes.xy_m, shapes.sigma_m, edges.ends)
    xy_m = territory.confine(xy_m)
    if is_hopeless(xy_m, shapes.sigma_m, edges.ends):
        # No shape survived the noise, so each feature gets the ground that is nearest to it.
        spots = territory.to_output(nudged(territory.confine(shapes.centres_m()), MARGIN_M / 2))
        cells = shapely.voronoi_polygons(shapely.multipoints(spots), ordered=True)
        return shapes, territory.to_output(xy_m), shapely.get_parts(cells)
    owners = edge_owners(shapes.structure, edges) if is_coverage else np.zeros_like(edges.ends)
    shapes = replace(shapes, xy_m=untangle(xy_m, sigma_m, edges.ends, owners, executor), sigma_m=sigma_m)
    xy = place_vertices(shapes, territory)
    return shapes, xy, build(shapes.structure, xy)


def _doubts(shapes: NoisyShapes, territory: Territory) -> Floats:
    """For each feature, the width in the output CRS below which its shape means nothing."""
    return np.maximum(shapes.structure.feature_means(shapes.sigma_m), HAIRLINE_M) * territory.units_per_m


def _spots(shapes: NoisyShapes, territory: Territory) -> Floats:
    return territory.to_output(territory.confine(shapes.centres_m()))
