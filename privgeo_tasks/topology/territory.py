"""Where released geometry may lie: in metres, and in the source's CRS, in which it is written."""

import math
from functools import cached_property

import numpy as np
import shapely
from pyproj import CRS, Transformer

from privgeo_tasks.common.arrays import Floats, Mask
from privgeo_tasks.common.ragged import scramble
from privgeo_tasks.geo import projection
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.geometries import Geometries, made_valid

TOLERANCE_M = 0.01  # public geometry that lies on the edge of the extent counts as inside
MARGIN_M = 0.05  # whatever is moved or cut ends up this far inside
CHORD_DEGREES = 0.002  # short enough that a projected edge bulges by millimetres
METRES_PER_DEGREE = 111_000
MOST_CHORDS = 40_000
SEAM_DEGREES = 1e-8  # keeps an edge at 180° on its own side
LANDING_PLACES = 50_000


class Territory:
    def __init__(self, frame: Frame) -> None:
        self.frame = frame

    def to_output(self, xy_m: Floats) -> Floats:
        return self.unwrapped(np.column_stack(self.frame.to_source(*xy_m.T)))

    def unwrapped(self, xy: Floats) -> Floats:
        """Longitudes run on past 180°, so that no edge goes the long way round the globe."""
        crs = CRS(self.frame.source_crs)
        if not crs.is_geographic:
            return xy
        turn = round(math.tau / crs.axis_info[0].unit_conversion_factor)
        middle = (self.frame.extent[0] + projection.width_degrees(self.frame.extent) / 2) * turn / 360
        return np.column_stack([xy[:, 0] - turn * np.rint((xy[:, 0] - middle) / turn * (1 - 1e-9)), xy[:, 1]])

    @cached_property
    def outline(self) -> shapely.Geometry:
        """In the output CRS: what every feature must be inside."""
        return _grown(self._area, TOLERANCE_M * self.units_per_m)

    @cached_property
    def inner(self) -> shapely.Geometry:
        """In the output CRS: what a polygon that sticks out is cut to."""
        return _grown(self._area, -MARGIN_M * self.units_per_m)

    @cached_property
    def units_per_m(self) -> float:
        """Roughly, for tolerances."""
        return math.sqrt(self._area.area / self._area_m.area)

    def holds(self, xy: Floats) -> Mask:
        return np.asarray(shapely.intersects_xy(self.outline, xy[:, 0], xy[:, 1]))

    def covers(self, polygons: Geometries) -> Mask:
        return np.asarray(shapely.covers(self.outline, polygons))

    def confine(self, xy_m: Floats) -> Floats:
        """Move each position that is outside to the nearest place just inside, no two to quite the same place."""
        outside = np.flatnonzero(~shapely.contains_xy(self._landing_m, xy_m[:, 0], xy_m[:, 1]))
        if not len(outside):
            return xy_m
        from scipy.spatial import KDTree

        shore = shapely.segmentize(self._landing_m.boundary, self._landing_m.length / LANDING_PLACES)
        places = shapely.get_coordinates(shore)
        nearest = KDTree(places, balanced_tree=False).query(xy_m[outside])[1]
        confined = xy_m.copy()
        confined[outside] = nudged(places[nearest], MARGIN_M / 2)
        return confined

    @cached_property
    def _landing_m(self) -> shapely.Geometry:
        return _grown(self._area_m, -2 * MARGIN_M)

    @cached_property
    def _area(self) -> shapely.Geometry:
        if self.frame.source_crs == projection.LONLAT and self.frame.boundary is None:
            return self._box
        return made_valid(shapely.transform([self._area_m], self.to_output))[0]

    @cached_property
    def _area_m(self) -> shapely.Geometry:
        chord = max(CHORD_DEGREES, self._box.length / MOST_CHORDS)
        box = shapely.segmentize(_grown(self._box, -SEAM_DEGREES), chord)
        to_metres = Transformer.from_pipeline(self.frame.lonlat_to_metres).transform
        area_m = made_valid(shapely.transform([box], to_metres, interleaved=False))[0]
        if self.frame.boundary is None:
            return area_m
        return shapely.segmentize(shapely.intersection(area_m, self.frame.boundary_m), chord * METRES_PER_DEGREE)

    @cached_property
    def _box(self) -> shapely.Geometry:
        west, south, east, north = self.frame.extent
        return shapely.box(west, south, east if east > west else east + 360, north)


def _grown(area: shapely.Geometry, distance: float) -> shapely.Geometry:
    grown = shapely.buffer(area, distance, join_style="mitre")
    shapely.prepare(grown)
    return grown


def nudged(xy: Floats, most: float) -> Floats:
    """Moved by a fixed, irregular hair's breadth, so that no two coincide and no three are in line."""
    return np.asarray(xy + most * (scramble(np.arange(xy.size)).reshape(-1, 2) / 2.0**63 - 1))
