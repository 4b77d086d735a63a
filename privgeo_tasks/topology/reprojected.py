"""Restore a layer's topology after it has been projected to the CRS of an export."""

from concurrent.futures import Executor

import numpy as np
import shapely

from privgeo_tasks.errors import InputError
from privgeo_tasks.geo.geometries import Geometries
from privgeo_tasks.topology.overlay import assign_faces, find_conflicts, surroundings

ROUNDS = 4


def refitted(polygons: Geometries, is_coverage: bool, executor: Executor) -> Geometries:
    """Cut polygons so that no two overlap and, in a coverage, neighbours share their edges exactly.

    Shared vertices stay shared on any map. But an edge is straight on one map only, so it can come to cross a vertex
    that lay on it or all but touched it.
    """
    polygons = shapely.orient_polygons(polygons)
    watched = np.arange(len(polygons))
    for _ in range(ROUNDS):
        conflicts = find_conflicts(polygons, watched, is_coverage, executor)
        if not len(conflicts):
            return polygons
        changing, watched = surroundings(polygons, conflicts)
        polygons[changing] = assign_faces(polygons[watched], np.isin(watched, changing), None)
        if shapely.is_empty(polygons[changing]).any():
            break
    raise InputError("The polygons cannot keep their topology in the CRS of this copy. Write another output.crs.")
