"""Restore a layer's topology after it has been projected to the CRS of an export."""

from concurrent.futures import Executor

import numpy as np
import shapely

from privgeo_tasks.errors import InputError
from privgeo_tasks.geo.geometries import Geometries
from privgeo_tasks.topology.conflicts import find_conflicts
from privgeo_tasks.topology.overlay import resolve_conflicts


def refitted(polygons: Geometries, is_coverage: bool, executor: Executor) -> Geometries:
    """Cut polygons so that no two overlap and, in a coverage, neighbours share their edges exactly.

    Shared vertices stay shared on any map. But an edge is straight on one map only, so it can come to cross a vertex
    that lay on it or all but touched it.
    """
    indices = np.arange(len(polygons))
    polygons, was_cut = resolve_conflicts(shapely.orient_polygons(polygons), indices, is_coverage, None, executor)
    if was_cut and (shapely.is_empty(polygons).any() or len(find_conflicts(polygons, indices, is_coverage, executor))):
        raise InputError("The polygons cannot keep their topology in the CRS of this copy. Write another output.crs.")
    return polygons
