"""Convert between a `Structure` and arrays of Shapely geometries, and small operations on such arrays."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from privgeo_tasks.common.arrays import Floats, Indices
from privgeo_tasks.common.ragged import offsets_of, run_of_each, scramble
from privgeo_tasks.geo.structure import LINES, POINTS, Structure

Geometries = NDArray[Any]


def build(structure: Structure, xy: Floats) -> Geometries:
    """Make one geometry for each feature, which is multi-part only if the feature has several parts."""
    coordinates, path_of = xy[structure.vertex_ids], run_of_each(structure.path_offsets)
    if structure.dimension == POINTS:
        parts = shapely.points(coordinates)
    elif structure.dimension == LINES:
        parts = shapely.linestrings(coordinates, indices=path_of)
    else:
        rings = shapely.linearrings(coordinates, indices=path_of)
        parts = shapely.polygons(rings, indices=run_of_each(structure.part_offsets))
    return collect(parts, run_of_each(structure.feature_offsets), structure.feature_count)


def take_apart(geometries: Geometries, dimension: int) -> tuple[Structure, Floats]:
    """Split geometries into a structure and its vertices, making few new objects on the way.

    No vertex is shared, rings are still closed, and empty parts are left out.
    """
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


def collect(parts: Geometries, feature_of: Indices, feature_count: int) -> Geometries:
    """One geometry for each feature, from parts sorted by feature. A feature with no part is an empty polygon."""
    features = np.full(feature_count, shapely.Polygon(), dtype=object)
    alone = np.bincount(feature_of, minlength=feature_count)[feature_of] == 1
    features[feature_of[alone]] = parts[alone]
    if not alone.all():
        multi = (shapely.multipoints, shapely.multilinestrings, shapely.multipolygons)[shapely.get_dimensions(parts[0])]
        multi(parts[~alone], indices=feature_of[~alone], out=features)
    return features


def only_polygons(geometries: Geometries) -> Geometries:
    """Drop the stray points and lines that an overlay can leave."""
    parts, source = shapely.get_parts(geometries, return_index=True)
    solid = shapely.area(parts) > 0
    return collect(parts[solid], source[solid], len(geometries))


def made_valid(polygons: Geometries) -> Geometries:
    """Make each polygon valid: all that its shells enclose, less its holes. That may leave it empty."""
    valid = polygons.copy()
    invalid = ~shapely.is_valid(polygons)
    valid[invalid] = only_polygons(shapely.make_valid(polygons[invalid], method="structure", keep_collapsed=False))
    return valid


def inner_radii(polygons: Geometries) -> Floats:
    """The radius of the largest circle that fits in each polygon."""
    return np.asarray(shapely.length(shapely.maximum_inscribed_circle(polygons)))


def vertex_keys(coordinates: Floats) -> Indices:
    """A 64-bit hash of each row of coordinates, by which equal positions find each other."""
    keys = np.zeros(len(coordinates), np.int64)
    for bits in (coordinates + 0.0).view(np.int64).T:  # adding zero turns -0.0 into 0.0
        keys = scramble(keys ^ bits).view(np.int64)
    return keys
