"""From a public layer of points, lines or polygons to the sites of a `PlaceLayer`."""

import hashlib
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely
from pyproj import CRS

from privgeo_tasks.common.arrays import Floats, Indices
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo import projection, sampling
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.geometries import Geometries, made_valid, vertex_keys
from privgeo_tasks.geo.hilbert import HilbertCurve
from privgeo_tasks.geo.place_layer import PlaceLayer
from privgeo_tasks.geo.polygons import MAX_ADDED_VERTICES, METRES_PER_DEGREE
from privgeo_tasks.geo.rounding import rounded_m
from privgeo_tasks.geo.structure import LINES, POINTS
from privgeo_tasks.geo.territory import Territory

STRAIGHT_M = 200  # an edge this long bends by a millimetre on another map
NOWHERE = (
    "place_on: no feature of the layer, with a weight above zero, lies inside the extent and boundary. "
    "Check `extent` (west, south, east, north) and the layer's CRS."
)


@dataclass(frozen=True)
class WeightedLayer:
    """A layer's features, as read from its file. They all have one dimension, and none is empty."""

    crs: CRS
    shapes: Geometries
    weights: Floats | None  # all above zero


def place_layer(layer: WeightedLayer, frame: Frame) -> PlaceLayer:
    """Lay sites over the layer. Those outside the territory are left out, and those that coincide become one."""
    layer, digest = _in_own_order(layer)
    sample = _sample(layer, frame)
    x_m, y_m = rounded_m(sample.xy_m.T)
    inside = np.flatnonzero(Territory(frame).contains(*frame.to_source(x_m, y_m)))
    if not len(inside):
        raise InputError(NOWHERE)
    keys = HilbertCurve.over(frame.bounds_m).keys(x_m[inside], y_m[inside])
    keys, first, site = np.unique(keys, return_index=True, return_inverse=True)
    xy_m = np.column_stack([x_m, y_m])[inside[first]]
    masses = np.bincount(site, sample.masses[inside]).astype(np.float64)
    is_junction = np.bincount(site, sample.is_junction[inside]) > 0
    return PlaceLayer(digest, hashlib.sha256(xy_m.data).hexdigest(), xy_m, keys, masses / masses.mean(), is_junction)


def _in_own_order(layer: WeightedLayer) -> tuple[WeightedLayer, str]:
    """The layer sorted by its features' hashes, and a digest of it. Their order in the file changes neither."""
    xy, feature = shapely.get_coordinates(layer.shapes, return_index=True)
    firsts = np.flatnonzero(np.diff(feature, prepend=-1))
    weights = np.ones(len(firsts)) if layer.weights is None else layer.weights
    places = np.arange(len(feature)) - firsts[feature]
    hashes = np.add.reduceat(vertex_keys(np.column_stack([xy, places, weights[feature]])), firsts)
    order = np.argsort(hashes)
    digest = hashlib.sha256(layer.crs.to_string().encode() + hashes[order].tobytes()).hexdigest()
    return WeightedLayer(layer.crs, layer.shapes[order], None if layer.weights is None else weights[order]), digest


def _sample(layer: WeightedLayer, frame: Frame) -> sampling.Sample:
    """Sites on the features. A weight is for each metre of a line, and for the whole of any other feature."""
    project = partial(_projected, projection.pipeline(layer.crs, CRS(frame.working_crs), frame.extent))
    weights = np.ones(len(layer.shapes)) if layer.weights is None else layer.weights / layer.weights.max()
    dimension = shapely.get_dimensions(layer.shapes[0])
    if dimension == POINTS:
        xy, feature = shapely.get_coordinates(layer.shapes, return_index=True)
        return sampling.on_points(project(xy), (weights / np.bincount(feature))[feature])

    # Cut in the layer's own CRS first: a shape on the far side of the globe would wrap around the whole map.
    whole = layer.shapes if dimension == LINES else made_valid(layer.shapes)
    parts, feature = _parts_within(whole, dimension, _box_around(frame.extent, layer))
    parts_m = shapely.transform(_with_short_edges(parts, layer.crs), project)
    pieces_m, part = _parts_within(parts_m if dimension == LINES else made_valid(parts_m), dimension, frame.bounds_m)
    if dimension == LINES:
        return sampling.along_lines(pieces_m, weights[feature[part]])
    if layer.weights is None:
        return sampling.in_polygons(pieces_m, np.ones(len(part)))
    part_weights = weights[feature] * shapely.area(parts) / shapely.area(whole)[feature]
    return sampling.in_polygons(pieces_m, part_weights[part] / shapely.area(parts_m[part]))


def _box_around(extent: projection.Extent, layer: WeightedLayer) -> projection.Extent:
    """A box in the layer's CRS that holds the extent, with room to spare."""
    to_layer = projection.pipeline(CRS(projection.LONLAT), layer.crs, extent)
    x, y = _projected(to_layer, np.column_stack(projection.grid(extent))).T
    if layer.crs.is_geographic:  # its longitudes may run on past 180°
        x = np.where(x < shapely.total_bounds(layer.shapes)[2] - 360, x + 360, x)
    margin_x, margin_y = np.ptp(x) / 10, np.ptp(y) / 10
    return x.min() - margin_x, y.min() - margin_y, x.max() + margin_x, y.max() + margin_y


def _projected(pipeline: str, xy: Floats) -> Floats:
    xy_m = np.column_stack(projection.transformer(pipeline).transform(*xy.T))
    return np.where(np.isfinite(xy_m), xy_m, projection.OFF_THE_MAP_M)


def _with_short_edges(shapes: Geometries, crs: CRS) -> Geometries:
    """The shapes with vertices added, so that their edges stay where they are on another map."""
    unit_m = METRES_PER_DEGREE if crs.is_geographic else crs.axis_info[0].unit_conversion_factor
    shapes, lengths = shapes.copy(), shapely.length(shapes)
    longest = max(STRAIGHT_M / unit_m, lengths.sum() / MAX_ADDED_VERTICES)
    shapes[lengths > longest] = shapely.segmentize(shapes[lengths > longest], longest)
    return shapes


def _parts_within(shapes: Geometries, dimension: int, box: projection.Extent) -> tuple[Geometries, Indices]:
    """The single lines or polygons that are left of the shapes within a box, and the shape that each is from."""
    shapes, bounds = shapes.copy(), shapely.bounds(shapes)
    sticks_out = ((bounds[:, :2] < box[:2]) | (bounds[:, 2:] > box[2:])).any(axis=1)
    shapes[sticks_out] = shapely.clip_by_rect(shapes[sticks_out], *box)
    parts, owner = shapely.get_parts(shapes, return_index=True)
    has_size = (shapely.length if dimension == LINES else shapely.area)(parts) > 0
    if not has_size.any():
        raise InputError(NOWHERE)
    return parts[has_size], owner[has_size]
