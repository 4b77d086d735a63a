"""Where geometry may lie: inside the contract's extent and its boundary. It is all public."""

import math
from functools import cached_property

import numpy as np
import shapely
from pyproj import CRS

from privgeo_tasks.common.arrays import Floats, Mask
from privgeo_tasks.common.ragged import scramble
from privgeo_tasks.geo import projection
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.geometries import Geometries, made_valid
from privgeo_tasks.geo.polygons import METRES_PER_DEGREE, Polygons

TOLERANCE_M = 0.01  # public geometry that lies on the edge of the extent counts as inside
MARGIN_M = 0.05  # whatever is moved or cut ends up this far inside
CHORD_DEGREES = 0.002  # short enough that a projected edge bulges by millimetres
MOST_CHORDS = 40_000
SEAM_DEGREES = 1e-8  # keeps an edge at 180° on its own side
PROBE_M = 1  # an area that crosses the outline by less is taken to end there
ANCHORS = 50_000  # places along the outline to which a stray may be moved


class Territory:
    """Says what is inside, and moves strays inside.

    `contains`, `contains_m`, `edges_m` and `overlap` serve any extent, up to the whole globe. The other members
    draw the territory as a polygon, for repairing shapes, and need an extent that one map shows without a seam.
    Names that end in `_m` are in the working CRS. The rest are in the source's CRS, in which a release is written.
    """

    def __init__(self, frame: Frame) -> None:
        self.frame = frame

    def contains(self, x: Floats, y: Floats) -> Mask:
        """Which positions are inside. NaN and infinity are outside."""
        if self.frame.source_crs != projection.LONLAT:
            return self._contains_projected(*self.frame.to_metres(x, y))
        inside, boundary = projection.extent_contains(self.frame.extent, x, y), self.frame.boundary
        return inside & boundary.contains_m(*self.frame.to_metres(x, y)) if boundary else inside

    def contains_m(self, x_m: Floats, y_m: Floats) -> Mask:
        """Which positions are inside and can be written in the source's CRS, which a very large extent may outrun."""
        if projection.scale_error(self.frame.scales) > projection.MAX_SCALE_ERROR:
            return self.contains(*self.frame.to_source(x_m, y_m))
        return self._contains_projected(x_m, y_m)

    def edges_m(self) -> shapely.Geometry:
        """The extent's edge and the boundary's rings, as lines. Together they include the whole outline."""
        frame = self.frame
        edge = shapely.linestrings(*frame.from_lonlat(*projection.edge(frame.extent)))
        return shapely.multilinestrings([edge, *(frame.boundary.outlines_m(frame.bounds_m) if frame.boundary else ())])

    def overlap(self, layer: Polygons) -> tuple[Mask, Mask]:
        """Which areas of a layer have some ground inside, and which have some that the extent alone leaves out.

        Each part of an area is either wholly on one side, or holds some of the points that flank the outline.
        """
        frame = self.frame
        on_outline_m = np.column_stack(frame.from_lonlat(*_points_along(self._extent_box.exterior).T))
        if frame.boundary:
            rings_m = shapely.multilinestrings(frame.boundary.outlines_m(frame.bounds_m))
            on_outline_m = np.concatenate([on_outline_m, _points_along(rings_m)])
        flanks_m = np.reshape(on_outline_m[:, None] + PROBE_M * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]]), (-1, 2))
        probes_m = np.concatenate([layer.part_points_m, flanks_m]).T
        codes = np.concatenate([layer.part_codes, layer.codes(*flanks_m.T)])
        is_inside = self.contains_m(*probes_m)
        is_cut_off = ~is_inside & (frame.boundary.contains_m(*probes_m) if frame.boundary else True)
        areas = np.arange(len(layer.values))
        return np.isin(areas, codes[is_inside]), np.isin(areas, codes[is_cut_off])

    def to_output(self, xy_m: Floats) -> Floats:
        """Rows of x and y in the source's CRS, with longitudes unwrapped."""
        return self.unwrapped(np.column_stack(self.frame.to_source(*xy_m.T)))

    def unwrapped(self, xy: Floats) -> Floats:
        """The same positions with longitudes running on past 180°, so that no edge goes the long way round."""
        crs = CRS(self.frame.source_crs)
        if not crs.is_geographic:
            return xy
        turn = round(math.tau / crs.axis_info[0].unit_conversion_factor)
        middle = (self.frame.extent[0] + projection.width_degrees(self.frame.extent) / 2) * turn / 360
        return np.column_stack([xy[:, 0] - turn * np.rint((xy[:, 0] - middle) / turn * (1 - 1e-9)), xy[:, 1]])

    @cached_property
    def outline(self) -> shapely.Geometry:
        """The polygon that every feature must lie in."""
        return _buffered(self._polygon, TOLERANCE_M * self.units_per_m)

    @cached_property
    def inner(self) -> shapely.Geometry:
        """The slightly smaller polygon to which a feature that sticks out is cut."""
        return _buffered(self._polygon, -MARGIN_M * self.units_per_m)

    @cached_property
    def units_per_m(self) -> float:
        """The rough length of a metre in the source's CRS, for tolerances."""
        return math.sqrt(self._polygon.area / self._polygon_m.area)

    def holds(self, xy: Floats) -> Mask:
        """Which vertices lie in `outline`."""
        return np.asarray(shapely.intersects_xy(self.outline, xy[:, 0], xy[:, 1]))

    def covers(self, polygons: Geometries) -> Mask:
        """Which polygons lie wholly in `outline`."""
        return np.asarray(shapely.covers(self.outline, polygons))

    def confine(self, xy_m: Floats) -> Floats:
        """Move each position that is outside to the nearest place just inside, no two to quite the same place.

        That suits displaced geometry, which should move no further than it must. Synthetic points would line up along
        the outline, so `Border.scatter_inside` moves those.
        """
        outside = np.flatnonzero(~shapely.contains_xy(self._core_m, xy_m[:, 0], xy_m[:, 1]))
        if not len(outside):
            return xy_m
        from scipy.spatial import KDTree

        anchors_m = _points_along(self._core_m.boundary)
        nearest = KDTree(anchors_m, balanced_tree=False).query(xy_m[outside])[1]
        confined = xy_m.copy()
        confined[outside] = nudged(anchors_m[nearest], MARGIN_M / 2)
        return confined

    def _contains_projected(self, x_m: Floats, y_m: Floats) -> Mask:
        west_m, south_m, east_m, north_m = self._inner_box_m
        inside = (x_m > west_m) & (x_m < east_m) & (y_m > south_m) & (y_m < north_m)
        others = ~inside  # only these are turned into degrees, which is slow
        inside[others] = projection.extent_contains(self.frame.extent, *self.frame.to_lonlat(x_m[others], y_m[others]))
        return inside & self.frame.boundary.contains_m(x_m, y_m) if self.frame.boundary else inside

    @cached_property
    def _inner_box_m(self) -> projection.Extent:
        """A box that lies well inside the projected extent. It is empty if the map distorts, tears or turns that."""
        edge_m = np.column_stack(self.frame.from_lonlat(*projection.edge(self.frame.extent)))
        if projection.scale_error(self.frame.scales) > projection.MAX_SCALE_ERROR or not np.isfinite(edge_m).all():
            return 0, 0, 0, 0
        south, east, north, west = edge_m[:-1].reshape(4, -1, 2)
        # A side strays from its vertices by less than the longest step between two of them.
        step_m = np.hypot(*np.diff(edge_m, axis=0).T).max()
        return (
            west[:, 0].max() + step_m,
            south[:, 1].max() + step_m,
            east[:, 0].min() - step_m,
            north[:, 1].min() - step_m,
        )

    @cached_property
    def _core_m(self) -> shapely.Geometry:
        return _buffered(self._polygon_m, -2 * MARGIN_M)

    @cached_property
    def _polygon(self) -> shapely.Geometry:
        if self.frame.source_crs == projection.LONLAT and self.frame.boundary is None:
            return self._extent_box
        return made_valid(shapely.transform([self._polygon_m], self.to_output))[0]

    @cached_property
    def _polygon_m(self) -> shapely.Geometry:
        chord = max(CHORD_DEGREES, self._extent_box.length / MOST_CHORDS)
        box = shapely.segmentize(_buffered(self._extent_box, -SEAM_DEGREES), chord)
        box_m = made_valid(shapely.transform([box], self.frame.from_lonlat, interleaved=False))[0]
        if self.frame.boundary is None:
            return box_m
        return shapely.segmentize(shapely.intersection(box_m, self.frame.boundary_m), chord * METRES_PER_DEGREE)

    @cached_property
    def _extent_box(self) -> shapely.Geometry:
        west, south, east, north = self.frame.extent
        return shapely.box(west, south, east if east > west else east + 360, north)


def nudged(xy: Floats, most: float) -> Floats:
    """The positions, each moved by a tiny, fixed, irregular step, so that no two coincide and no three are in line."""
    return np.asarray(xy + most * (scramble(np.arange(xy.size)).reshape(-1, 2) / 2.0**63 - 1))


def _points_along(lines: shapely.Geometry | None) -> Floats:
    """The vertices of some lines, and about `ANCHORS` more between them. No lines have none."""
    return np.asarray(shapely.get_coordinates(lines and shapely.segmentize(lines, lines.length / ANCHORS)))


def _buffered(polygon: shapely.Geometry, distance: float) -> shapely.Geometry:
    buffered = shapely.buffer(polygon, distance, join_style="mitre")
    shapely.prepare(buffered)
    return buffered
