"""Where released geometry may lie, and the projection from metres to the CRS that it is written in."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import shapely

from privgeo_tasks.measurements.ragged import Floats, Mask, scramble
from privgeo_tasks.topology.geometries import Geometries

TOLERANCE_M = 0.01  # public geometry that lies on the edge of the extent counts as inside
MARGIN_M = 0.05  # whatever is moved or cut ends up this far inside
OUTLINE_VERTICES = 8000
LANDING_PLACES = 50_000


class Territory:
    def __init__(self, area_m: shapely.Geometry, to_output: Callable[[Floats], Floats]) -> None:
        """`area_m` is the extent or the boundary, in the working CRS."""
        self.to_output = to_output
        self._area_m = area_m

    @cached_property
    def outline(self) -> shapely.Geometry:
        """In the output CRS: what every feature must be inside."""
        return self._projected(shapely.buffer(self._area_m, TOLERANCE_M, join_style="mitre"))

    @cached_property
    def inner(self) -> shapely.Geometry:
        """In the output CRS: what a polygon that sticks out is cut to."""
        return self._projected(self._inset_m(MARGIN_M))

    @cached_property
    def units_per_m(self) -> float:
        """Roughly, for tolerances."""
        return float(np.sqrt(self.outline.area / self._area_m.area))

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
        nearest = KDTree(places, balanced_tree=False, compact_nodes=False).query(xy_m[outside])[1]
        confined = xy_m.copy()
        confined[outside] = nudged(places[nearest], MARGIN_M / 2)
        return confined

    @cached_property
    def _landing_m(self) -> shapely.Geometry:
        return self._inset_m(2 * MARGIN_M)

    def _inset_m(self, margin_m: float) -> shapely.Geometry:
        inset = shapely.buffer(self._area_m, -margin_m, join_style="mitre")
        shapely.prepare(inset)
        return inset

    def _projected(self, area_m: shapely.Geometry) -> shapely.Geometry:
        area = shapely.transform(shapely.segmentize(area_m, area_m.length / OUTLINE_VERTICES), self.to_output)
        area = area if area.is_valid else shapely.make_valid(area, method="structure", keep_collapsed=False)
        shapely.prepare(area)
        return area


def nudged(xy: Floats, most: float) -> Floats:
    """Moved by a fixed, irregular hair's breadth, so that no two coincide and no three are in line."""
    return np.asarray(xy + most * (scramble(np.arange(xy.size)).reshape(-1, 2) / 2.0**63 - 1))
