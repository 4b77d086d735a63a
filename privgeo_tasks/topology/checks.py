"""Whether geometry, as it is written, keeps the promises of its declared topology."""

from concurrent.futures import Executor

import numpy as np
import shapely

from privgeo_tasks.geo.geometries import Geometries, inner_radii
from privgeo_tasks.geo.graph import max_hole_count
from privgeo_tasks.geo.structure import POLYGONS
from privgeo_tasks.geo.territory import Territory
from privgeo_tasks.measurements.shapes import NoisyShapes
from privgeo_tasks.topology.borders import boundary_of, gaps_within
from privgeo_tasks.topology.conflicts import find_conflicts
from privgeo_tasks.topology.connections import Connections, compare_connections
from privgeo_tasks.topology.holes import sliver_radius_m
from privgeo_tasks.topology.repair import Topology
from privgeo_tasks.topology.tiles import POLYGONS_PER_TILE


def topology_fault(
    geometries: Geometries, shapes: NoisyShapes, topology: Topology, territory: Territory, executor: Executor
) -> str | None:
    """Describe the first promise that the geometries break, if there is one."""
    if fault := evident_fault(geometries, shapes.structure.dimension, topology, territory, executor):
        return fault
    if topology == "network":
        return _network_fault(compare_connections(shapes.structure, geometries, executor))
    return _gap_fault(geometries, shapes, territory, executor) if topology == "coverage" else None


def evident_fault(
    geometries: Geometries, dimension: int, topology: Topology, territory: Territory, executor: Executor
) -> str | None:
    """Describe the first broken promise that can be seen without the shared-vertex structure."""
    if fault := _feature_fault(geometries, dimension, territory, executor):
        return fault
    if topology in ("independent", "network"):
        return None
    conflicts = find_conflicts(geometries, np.arange(len(geometries)), topology == "coverage", executor)
    if len(conflicts):
        edges = ", or meet one along an edge that they do not share" if topology == "coverage" else ""
        return f"{len(conflicts):,} features overlap another{edges}."
    return None


def _feature_fault(geometries: Geometries, dimension: int, territory: Territory, executor: Executor) -> str | None:
    is_collection = shapely.get_type_id(geometries) == shapely.GeometryType.GEOMETRYCOLLECTION
    is_other_kind = is_collection | (shapely.get_dimensions(geometries) != dimension)
    if count := np.sum(is_other_kind | shapely.is_empty(geometries)):
        return f"{count:,} features are empty, or of another dimension."
    batches = np.split(geometries, range(POLYGONS_PER_TILE, len(geometries), POLYGONS_PER_TILE))
    invalid_count, misoriented_count = np.sum(list(executor.map(_count_ill_formed, batches)), axis=0)
    if invalid_count:
        return f"{invalid_count:,} features are not valid."
    if misoriented_count:
        return f"{misoriented_count:,} features have a ring that runs the wrong way."
    if dimension == POLYGONS:
        count = np.sum(~territory.covers(geometries))
    else:
        xy, feature_of = shapely.get_coordinates(geometries, return_index=True)
        count = len(np.unique(feature_of[~territory.holds(xy)]))
    return f"{count:,} features are not inside the extent." if count else None


def _count_ill_formed(geometries: Geometries) -> tuple[int, int]:
    """How many geometries are not valid, and how many of the others have a ring that runs the wrong way."""
    valid = geometries[shapely.is_valid(geometries)]
    return len(geometries) - len(valid), int(np.sum(~shapely.equals_identical(valid, shapely.orient_polygons(valid))))


def _network_fault(connections: Connections) -> str | None:
    if parted := round(connections.neighbouring_pairs * (1 - connections.neighbours_kept_share)):
        return f"{parted:,} pairs of lines that met no longer do."
    if connections.components != connections.components_before:
        return f"the network has {connections.components:,} components in place of {connections.components_before:,}."
    return None


def _gap_fault(polygons: Geometries, shapes: NoisyShapes, territory: Territory, executor: Executor) -> str | None:
    """Describe the narrow gaps of a coverage, if there are more than its structure has holes."""
    gaps = gaps_within(boundary_of(polygons, executor))
    radii = inner_radii(gaps[territory.covers(gaps)])
    narrow_count = np.sum(radii < sliver_radius_m(shapes) * territory.units_per_m)
    if narrow_count and (extra := narrow_count - max_hole_count(shapes.structure)) > 0:
        return f"the coverage has {extra:,} new gaps."
    return None
