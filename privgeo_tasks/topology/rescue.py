"""No feature is lost: one that noise or repair left with no ground is given some."""

import numpy as np
import shapely

from privgeo_tasks.common.arrays import Floats, Indices
from privgeo_tasks.common.ragged import offsets_of, place_in_run
from privgeo_tasks.topology.geometries import Geometries, collect, inner_radii, made_valid, only_polygons
from privgeo_tasks.topology.territory import Territory

SMALLEST_HOST = 0.25  # of the median area
PLOT_SHARE = 0.6  # a square of this half-side fits well inside a circle of radius 1


def stand_alone(polygons: Geometries, spots: Floats, radii: Floats, territory: Territory) -> Geometries:
    """Each polygon valid and inside the territory. One with nothing left becomes a diamond around its spot."""
    polygons = made_valid(polygons)
    polygons = _cut_to(territory, polygons)
    lost = shapely.is_empty(polygons)
    polygons[lost] = _cut_to(territory, shapely.buffer(shapely.points(spots[lost]), radii[lost], quad_segs=1))
    return np.asarray(shapely.orient_polygons(polygons))


def _cut_to(territory: Territory, polygons: Geometries) -> Geometries:
    outside = ~territory.covers(polygons)
    if outside.any():
        polygons[outside] = only_polygons(shapely.intersection(polygons[outside], territory.inner))
    return polygons


def drop_crumbs(polygons: Geometries, part_counts: Indices, sigma: Floats) -> tuple[Geometries, int]:
    """Without the parts that cutting added to a feature, where they are narrower than its noise; and their number."""
    split = np.flatnonzero(shapely.get_num_geometries(polygons) > part_counts)
    parts, source = shapely.get_parts(polygons[split], return_index=True)
    parts = parts[np.lexsort((-shapely.area(parts), source))]
    is_crumb = place_in_run(offsets_of(np.bincount(source))) >= part_counts[split][source]
    is_crumb[is_crumb] = inner_radii(parts[is_crumb]) < sigma[split][source[is_crumb]]
    polygons = polygons.copy()
    polygons[split] = collect(parts[~is_crumb], source[~is_crumb], len(split))
    return polygons, int(is_crumb.sum())


def house_the_lost(polygons: Geometries, spots: Floats, territory: Territory) -> Geometries:
    """Give each empty polygon a plot inside the polygon nearest to its spot, which disturbs no other border."""
    polygons = polygons.copy()
    if shapely.is_empty(polygons).all():
        polygons[0] = _plots(territory.inner, 1)[0]
    areas = shapely.area(polygons)
    lost = np.flatnonzero(areas == 0)
    if not len(lost):
        return polygons
    roomy = np.flatnonzero(areas >= SMALLEST_HOST * np.median(areas[areas > 0]))
    hosts = roomy[shapely.STRtree(polygons[roomy]).nearest(shapely.points(spots[lost]))]
    for host in np.unique(hosts):
        guests = lost[hosts == host]
        polygons[guests] = _plots(polygons[host], len(guests))
        polygons[host] = shapely.difference(polygons[host], shapely.multipolygons(polygons[guests]))
    return polygons


def _plots(host: shapely.Geometry, count: int) -> Geometries:
    """Separate squares, on a grid in the roomiest part of the host."""
    radius = shapely.maximum_inscribed_circle(host)
    half_side = PLOT_SHARE * radius.length
    across = int(np.ceil(np.sqrt(count)))
    pitch = 2 * half_side / across
    corners = shapely.get_coordinates(radius)[0] - half_side + pitch * np.column_stack(np.divmod(range(count), across))
    return np.asarray(shapely.box(*(corners + 0.1 * pitch).T, *(corners + 0.9 * pitch).T))
