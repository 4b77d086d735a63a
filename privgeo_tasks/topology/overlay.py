"""Cut polygons that overlap or do not match until they fit together, by overlay, tile by tile.

`shapely.coverage_clean` is as exact, but cannot clip to an extent, and is ten times slower where conflicts are few.
"""

from concurrent.futures import Executor

import numpy as np
import shapely

from privgeo_tasks.common.arrays import Indices, Mask
from privgeo_tasks.common.ragged import offsets_of
from privgeo_tasks.geo.geometries import Geometries, made_valid
from privgeo_tasks.geo.territory import Territory
from privgeo_tasks.topology.conflicts import find_conflicts
from privgeo_tasks.topology.tiles import polygon_tiles

TILED_ROUNDS = 6
BATCH_GROWTH = 8
PINHOLE_M = 0.01  # the radius of what `_pinholes` cuts out


def resolve_conflicts(
    polygons: Geometries, among: Indices, must_match: bool, territory: Territory | None, executor: Executor
) -> tuple[Geometries, bool]:
    """Cut polygons so that they fit together, inside the territory if there is one, and say whether any had to be cut.

    Valid polygons must be oriented, and some may come back empty. Only faults that involve those `among` are looked
    for. Each round cuts the conflicting polygons and whatever is near them, then looks again around what it changed.
    That also finds any seam on which two tiles disagreed. Should that not end, the whole layer is cut in one piece.
    """
    polygons = polygons.copy()
    among = among[~shapely.is_empty(polygons[among])]
    outside = among[~territory.covers(polygons[among])] if territory else among[:0]
    conflicts = np.union1d(find_conflicts(polygons, among, must_match, executor), outside)
    for attempt in range(TILED_ROUNDS):
        if not len(conflicts):
            return polygons, attempt > 0
        tree = shapely.STRtree(polygons)
        changing = np.unique(tree.query(polygons[conflicts])[1])
        watched = np.unique(tree.query(polygons[changing])[1])
        pinholes = _pinholes(polygons, changing, conflicts, territory) if territory and attempt else shapely.Polygon()
        jobs = []
        for tile in polygon_tiles(polygons[watched], np.searchsorted(watched, changing)):
            seen, limit = polygons[watched[tile.items]], None
            if territory and not (pinholes.is_empty and territory.covers(seen).all()):
                limit = territory.inner - pinholes
            jobs.append((watched[tile.items[tile.is_own]], executor.submit(assign_faces, seen, tile.is_own, limit)))
        for own, job in jobs:
            polygons[own] = job.result()
        conflicts = find_conflicts(polygons, watched[~shapely.is_empty(polygons[watched])], must_match, executor)
    if len(conflicts):
        polygons = assign_faces(polygons, np.ones(len(polygons), dtype=bool), territory.inner if territory else None)
    return polygons, True


def _pinholes(polygons: Geometries, among: Indices, conflicts: Indices, territory: Territory) -> shapely.Geometry:
    """Specks to cut out wherever a hole touches its own shell beside a conflict.

    GEOS takes a free edge that ends at such a point for an overlap, however exact the coverage.
    """
    rings, part_of = shapely.get_rings(shapely.get_parts(polygons[among]), return_index=True)
    xy, ring_of = shapely.get_coordinates(rings, return_index=True)
    is_open = np.diff(ring_of, append=-1) == 0
    places, counts = np.unique(np.column_stack([xy, part_of[ring_of]])[is_open], axis=0, return_counts=True)
    touches = shapely.points(places[counts > 1, :2])
    touches = touches[np.unique(shapely.STRtree(polygons[conflicts]).query(touches, predicate="intersects")[0])]
    return shapely.union_all(shapely.buffer(touches, PINHOLE_M * territory.units_per_m, quad_segs=1))


def assign_faces(polygons: Geometries, wanted: Mask, limit: shapely.Geometry | None) -> Geometries:
    """Cut the plane along every edge and give each face within `limit` to the smallest part that claims it.

    The faces come from one arrangement, so what is built of them matches exactly. Returns the `wanted` polygons.
    """
    lines = shapely.boundary(polygons)
    if limit is not None:
        lines = np.append(lines, limit.boundary)
    noded = shapely.union_all(lines)
    faces = shapely.orient_polygons(shapely.get_parts(shapely.polygonize([noded])))
    inner_points = shapely.point_on_surface(faces)
    claims, claimed_by = shapely.get_parts(made_valid(polygons), return_index=True)
    smallest_first = np.argsort(shapely.area(claims), kind="stable")
    claim = _first_holders(inner_points, claims[smallest_first])
    face = np.flatnonzero(claim < len(claims))
    owner = claimed_by[smallest_first[claim[face]]]
    if limit is not None:
        inside = shapely.contains_xy(limit, shapely.get_coordinates(inner_points[face]))
        face, owner = face[inside], owner[inside]

    faces = faces[face[np.argsort(owner, kind="stable")]]
    offsets = offsets_of(np.bincount(owner, minlength=len(polygons)))
    return np.array([dissolved(faces[offsets[index] : offsets[index + 1]]) for index in np.flatnonzero(wanted)])


def _first_holders(points: Geometries, polygons: Geometries) -> Indices:
    """The first of the polygons that holds each point, or their number if none does.

    Polygons are asked in growing batches, about the points that are left, so a deep pile is not listed at every point.
    """
    holders, start = np.full(len(points), len(polygons)), 0
    while start < len(polygons):
        left, end = np.flatnonzero(holders == len(polygons)), BATCH_GROWTH * (start + 1)
        polygon, point = shapely.STRtree(points[left]).query(polygons[start:end], predicate="intersects")
        np.minimum.at(holders, left[point], start + polygon)
        start = end
    return holders


def dissolved(faces: Geometries) -> shapely.Geometry:
    """The union of the faces, oriented. It is empty if there are none."""
    if len(faces) < 2:
        return faces[0] if len(faces) else shapely.Polygon()
    return shapely.orient_polygons(shapely.union_all(faces))
