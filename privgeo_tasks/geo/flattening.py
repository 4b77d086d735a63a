"""From Shapely geometries to flat arrays, making as few new objects as may be."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.common.ragged import offsets_of
from privgeo_tasks.geo.structure import Structure


def take_apart(geometries: NDArray[Any], dimension: int) -> tuple[Structure, Floats]:
    """The structure, with no vertex shared and rings still closed, and the vertices. Empty parts are left out."""
    part_counts = np.ones(len(geometries), dtype=np.int64)
    is_multi = shapely.get_type_id(geometries) >= shapely.GeometryType.MULTIPOINT
    part_counts[is_multi] = shapely.get_num_geometries(geometries[is_multi])
    parts = np.repeat(geometries, part_counts)
    parts[np.repeat(is_multi, part_counts)] = shapely.get_parts(geometries[is_multi])

    path_counts = 1 + shapely.get_num_interior_rings(parts).astype(np.int64)
    lengths = np.repeat(shapely.get_num_coordinates(parts).astype(np.int64), path_counts)
    has_holes = path_counts > 1
    lengths[np.repeat(has_holes, path_counts)] = shapely.get_num_coordinates(shapely.get_rings(parts[has_holes]))

    xy = shapely.get_coordinates(parts) + 0.0  # one spelling of zero
    levels = (offsets_of(counts) for counts in (lengths, path_counts, part_counts))
    structure = Structure(dimension, np.arange(len(xy)), *levels)
    return structure if lengths.all() else structure.with_paths(lengths > 0), xy
