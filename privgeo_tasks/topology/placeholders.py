"""Give a placeholder shape to each polygon that noise or repair left empty, so that no feature is lost."""

import numpy as np
import shapely

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.geo.geometries import Geometries, made_valid, only_polygons
from privgeo_tasks.geo.territory import Territory

SMALLEST_HOST = 0.25  # of the median area
SQUARE_SHARE = 0.6  # a square of this half-side fits well inside a circle of radius 1


def repair_each(polygons: Geometries, centres: Floats, radii: Floats, territory: Territory) -> Geometries:
    """Make each polygon valid and cut it to the territory. One that is left empty becomes a diamond at its centre."""
    polygons = _cut_to(territory, made_valid(polygons))
    lost = shapely.is_empty(polygons)
    polygons[lost] = _cut_to(territory, shapely.buffer(shapely.points(centres[lost]), radii[lost], quad_segs=1))
    return np.asarray(shapely.orient_polygons(polygons))


def _cut_to(territory: Territory, polygons: Geometries) -> Geometries:
    outside = ~territory.covers(polygons)
    if outside.any():
        polygons[outside] = only_polygons(shapely.intersection(polygons[outside], territory.inner))
    return polygons


def carve_placeholders(polygons: Geometries, centres: Floats, territory: Territory) -> Geometries:
    """Give each empty polygon a square cut out of the polygon nearest its centre, which disturbs no other border."""
    polygons = polygons.copy()
    if shapely.is_empty(polygons).all():
        polygons[0] = _squares_inside(territory.inner, 1)[0]
    areas = shapely.area(polygons)
    lost = np.flatnonzero(areas == 0)
    large = np.flatnonzero(areas >= SMALLEST_HOST * np.median(areas[areas > 0]))
    hosts = large[shapely.STRtree(polygons[large]).nearest(shapely.points(centres[lost]))]
    for host in np.unique(hosts):
        hosted = lost[hosts == host]
        polygons[hosted] = _squares_inside(polygons[host], len(hosted))
        polygons[host] = shapely.difference(polygons[host], shapely.multipolygons(polygons[hosted]))
    return polygons


def _squares_inside(host: shapely.Geometry, count: int) -> Geometries:
    """Separate squares, on a grid in the largest circle that fits in the host."""
    radius = shapely.maximum_inscribed_circle(host)
    half_side = SQUARE_SHARE * radius.length
    across = int(np.ceil(np.sqrt(count)))
    pitch = 2 * half_side / across
    corners = shapely.get_coordinates(radius)[0] - half_side + pitch * np.column_stack(np.divmod(range(count), across))
    return np.asarray(shapely.box(*(corners + 0.1 * pitch).T, *(corners + 0.9 * pitch).T))
