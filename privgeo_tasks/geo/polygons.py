"""A public polygon layer: a boundary, or named areas. Points are tested in the layer's own CRS, where its edges
are straight and no seam of the working map can tear it.
"""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import shapely
from pyproj import CRS, Transformer

from privgeo_tasks.common.arrays import Floats, Mask
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo import projection
from privgeo_tasks.geo.geometries import Geometries, made_valid
from privgeo_tasks.geo.projection import GRID_SIDE, LONLAT, Extent

STRAIGHT_M = 1000  # an edge this long bends by centimetres on another map
MAX_ADDED_VERTICES = 1 << 20
METRES_PER_DEGREE = 111_000
EXTENT_STEP_DEGREES = 1e-4
LEAST_GAP_DEGREES = 1  # with no wider gap in longitude, polygons circle the globe


@dataclass(frozen=True)
class PolygonLayer:
    """A layer of named polygons, as read from its file."""

    key: str  # in the contract
    crs: CRS
    parts: Geometries  # single polygons, or points in the layer of `source.area`
    names: list[str]  # of each part
    populations: Mapping[str, float | None] | None = None  # by name

    @property
    def straight_length(self) -> float:
        """The longest edge that may be reprojected as a straight line, in the layer's units."""
        unit_m = METRES_PER_DEGREE if self.crs.is_geographic else self.crs.axis_info[0].unit_conversion_factor
        return max(STRAIGHT_M / unit_m, float(shapely.length(self.parts).sum()) / MAX_ADDED_VERTICES)

    def extent(self) -> Extent:
        """The narrowest box in degrees around the layer, which may cross the antimeridian or hold a pole."""
        to_lonlat = Transformer.from_crs(self.crs, LONLAT, always_xy=True).transform
        lon, lat = to_lonlat(*shapely.get_coordinates(shapely.segmentize(self.parts, self.straight_length)).T)
        if not (np.isfinite(lon).all() and (abs(lat) <= 90 + EXTENT_STEP_DEGREES).all()):
            raise InputError(f"{self.key}: its coordinates do not fit its CRS, {self.crs.name!r}.")
        for pole in (-90, 90):
            if shapely.contains_xy(self.parts, *to_lonlat(0, pole, direction="INVERSE")).any():
                lat = np.append(lat, pole)
        lon = np.sort((lon + 180) % 360 - 180)
        gaps = (lon - np.roll(lon, 1)) % 360
        first = int(gaps.argmax())
        west, east = (lon[first], lon[first - 1]) if gaps[first] > LEAST_GAP_DEGREES else (-180, 180)
        box = np.array([west, lat.min(), east, lat.max()]) + EXTENT_STEP_DEGREES * np.array([-1, -1, 1, 1])
        west, south, east, north = box.round(4).clip([-180, -90] * 2, [180, 90] * 2).tolist()
        return west, south, east, north


@dataclass(frozen=True)
class Polygons:
    """A layer tied to the working CRS. Plain values only, so that it can be saved and sent to a worker."""

    values: tuple[str, ...]  # the names, sorted
    parts: tuple[str, ...]  # hexadecimal WKB, in the order of their names
    part_codes: tuple[int, ...]
    from_metres: str  # a PROJ pipeline
    least_longitude: float | None  # where the layer runs on past 180°
    straight_length: float
    populations: tuple[float | None, ...] = ()  # in the order of `values`
    row_points: tuple[tuple[float, float], ...] = ()  # `anchors`, kept if released rows stand on them
    crs: str = ""  # of the parts. The checkpoints of 0.1.0 lack it

    @classmethod
    def build(cls, layer: PolygonLayer, working: CRS, extent: Extent, locates_records: bool = False) -> "Polygons":
        """Tie a layer to the working CRS. Its parts are sorted, so that their order in the file changes nothing."""
        values, codes = np.unique(np.array(layer.names, object), return_inverse=True)
        hexes = shapely.to_wkb(layer.parts, hex=True, output_dimension=2, byte_order=1)
        part_codes, parts = zip(*sorted(zip(codes.tolist(), hexes, strict=True)), strict=True)
        from_metres = projection.pipeline(working, layer.crs, extent)
        west, _, east, _ = shapely.total_bounds(layer.parts).tolist()
        least_longitude = (west + east) / 2 - 180 if layer.crs.is_geographic and east > 180 else None
        populations = tuple(layer.populations[name] for name in values) if layer.populations else ()
        built = cls(tuple(values), parts, part_codes, from_metres, least_longitude, layer.straight_length, populations)
        built = replace(built, crs=layer.crs.to_string())
        return replace(built, row_points=tuple(map(tuple, built.anchors.tolist()))) if locates_records else built

    @property
    def locates_records(self) -> bool:
        """Whether this is the layer of `source.area`."""
        return bool(self.row_points)

    @property
    def is_points(self) -> bool:
        return not shapely.get_dimensions(shapely.from_wkb(self.parts)).any()

    @cached_property
    def anchors(self) -> Floats:
        """A point of each area, as rows of x and y in the layer's CRS. It lies well inside the area's largest part."""
        if self.row_points:
            return np.array(self.row_points)
        parts, codes = shapely.from_wkb(self.parts), np.array(self.part_codes)
        largest = np.lexsort((-shapely.area(parts), codes))[np.searchsorted(codes, np.arange(len(self.values)))]
        return np.asarray(shapely.get_coordinates(shapely.point_on_surface(parts[largest])))

    @property
    def anchors_m(self) -> Floats:
        return self._points_in_metres(self.anchors)

    @property
    def part_points_m(self) -> Floats:
        """A point inside each part, as rows of x and y in the working CRS."""
        return self._points_in_metres(shapely.get_coordinates(shapely.point_on_surface(shapely.from_wkb(self.parts))))

    def shapes_m(self) -> Geometries:
        """The parts in the working CRS."""
        return self._in_metres(shapely.from_wkb(self.parts))

    def codes(self, x_m: Floats, y_m: Floats) -> Floats:
        """Each point's position in `values`, or NaN outside them all. Where areas overlap, the first name wins."""
        parts, boxes = _prepared(self.parts, threading.get_ident())
        x, y = self._in_layer(x_m, y_m)
        order = np.argsort(x)
        x, y, codes = x[order], y[order], np.full(len(x), np.nan)
        firsts, lasts = np.searchsorted(x, boxes[:, 0]), np.searchsorted(x, boxes[:, 2], "right")
        for part in np.flatnonzero(firsts < lasts)[::-1]:
            strip = slice(firsts[part], lasts[part])
            near = strip.start + np.flatnonzero((y[strip] >= boxes[part, 1]) & (y[strip] <= boxes[part, 3]))
            codes[order[near[shapely.intersects_xy(parts[part], x[near], y[near])]]] = self.part_codes[part]
        return codes

    def contains_m(self, x_m: Floats, y_m: Floats) -> Mask:
        return ~np.isnan(self.codes(x_m, y_m))

    def outlines_m(self, bounds_m: Extent) -> Geometries:
        """The rings' lines within a box. One that leaves the working map gains a false line, and loses no true one."""
        rings = self._in_metres(shapely.boundary(shapely.from_wkb(self.parts)))
        return np.asarray(shapely.get_parts(shapely.clip_by_rect(rings, *bounds_m)))

    def union_m(self, bounds_m: Extent) -> shapely.Geometry:
        """The union of the polygons in and around a box, which must be small enough to have no seam."""
        south_west_m, north_east_m = np.reshape(bounds_m, (2, 2))
        x, y = self._in_layer(*np.reshape(np.meshgrid(*np.linspace(south_west_m, north_east_m, GRID_SIDE).T), (2, -1)))
        margin = max(np.ptp(x), np.ptp(y)) / 10
        near = shapely.box(x.min() - margin, y.min() - margin, x.max() + margin, y.max() + margin)
        parts = shapely.intersection(made_valid(shapely.from_wkb(self.parts)), near)
        return shapely.union_all(made_valid(self._in_metres(parts)))

    def _in_layer(self, x_m: Floats, y_m: Floats) -> tuple[Floats, Floats]:
        x, y = projection.transformer(self.from_metres).transform(x_m, y_m)
        return (x if self.least_longitude is None else np.where(x < self.least_longitude, x + 360, x)), y

    def _points_in_metres(self, xy: Floats) -> Floats:
        x, y = xy.T
        return np.column_stack(projection.transformer(self.from_metres).transform(x, y, direction="INVERSE"))

    def _in_metres(self, shapes: Geometries) -> Geometries:
        def project(xy: Floats) -> Floats:
            xy_m = self._points_in_metres(xy)
            return np.where(np.isfinite(xy_m), xy_m, projection.OFF_THE_MAP_M)

        return np.asarray(shapely.transform(shapely.segmentize(shapes, self.straight_length), project))


@lru_cache(maxsize=64)
def _prepared(parts: tuple[str, ...], thread: int) -> tuple[Geometries, Floats]:
    """Prepared polygons and their boxes. Each thread has a copy, since GEOS builds their indexes without a lock."""
    shapes = shapely.from_wkb(parts)
    shapely.prepare(shapes)
    return shapes, shapely.bounds(shapes)
