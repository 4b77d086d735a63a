"""Find the polygons that are invalid, overlap, or meet along edges that do not match, tile by tile."""

from collections.abc import Iterator
from concurrent.futures import Executor

import numpy as np
import shapely

from privgeo_tasks.common.arrays import Indices, Mask
from privgeo_tasks.geo.geometries import Geometries
from privgeo_tasks.topology.borders import Segments
from privgeo_tasks.topology.tiles import cut_tiles, polygon_tiles

HUB_VERTICES = 200  # a hub has more vertices than this, and its box meets those of over `HUB_NEIGHBOURS` others
HUB_NEIGHBOURS = 50
HUB_NEIGHBOURS_PER_TILE = 500
INTERIORS_MEET = "T********"  # a DE-9IM pattern


def find_conflicts(polygons: Geometries, among: Indices, must_match: bool, executor: Executor) -> Indices:
    """Find those `among` that are invalid, overlap another or, if edges `must_match`, meet one on an unshared edge.

    Valid polygons must be oriented.
    """
    tiles = polygon_tiles(polygons, among)
    jobs = [(tile, executor.submit(_in_conflict, polygons[tile.items], tile.is_own, must_match)) for tile in tiles]
    found = [tile.items[job.result()] for tile, job in jobs]
    return np.sort(np.concatenate([among[:0], *found]))


def _in_conflict(polygons: Geometries, is_own: Mask, must_match: bool) -> Mask:
    """Whether each polygon of one tile is the tile's own, and in conflict."""
    in_conflict = ~shapely.is_valid(polygons)
    valid = np.flatnonzero(~in_conflict)
    polygons = polygons[valid]

    # Ground changes hands cleanly across a matched segment, so GEOS need only look around the others.
    segments = Segments.of(polygons)
    is_boundary, is_doubled = segments.matches()
    unmatched = segments.take((is_boundary | is_doubled) & is_own[valid[segments.owner]])
    if len(unmatched.owner):
        tree = shapely.STRtree(polygons)
        nearby = np.unique(tree.query(polygons[np.unique(unmatched.owner)])[1])
        flagged = unmatched.owners_along(_invalid_edges(polygons[nearby]))
        if not must_match:
            flagged = _overlapping(polygons, flagged, tree)
        in_conflict[valid[flagged]] = in_conflict[valid[segments.owner[is_doubled]]] = True
    return np.asarray(in_conflict & is_own)


def _invalid_edges(polygons: Geometries) -> Geometries:
    """The edges that GEOS finds invalid in a coverage, and perhaps some matched ones too.

    GEOS reads a polygon anew for each of its neighbours, which takes quadratic time for a hub, such as a road around
    thousands of blocks. So it is shown each hub apart from the rest.
    """
    large = np.flatnonzero(shapely.get_num_coordinates(polygons) > HUB_VERTICES)
    one, other = shapely.STRtree(polygons).query(polygons[large]) if len(large) else (large, large)
    hubs = np.flatnonzero(np.bincount(one) > HUB_NEIGHBOURS)
    edges = [shapely.coverage_invalid_edges(np.delete(polygons, large[hubs]))]
    for hub in hubs:
        edges += _invalid_edges_of_hub(polygons[large[hub]], polygons[other[(one == hub) & (other != large[hub])]])
    return np.concatenate(edges)


def _invalid_edges_of_hub(hub: shapely.Geometry, neighbours: Geometries) -> Iterator[Geometries]:
    """Check each tile of neighbours, as one geometry, against those of the hub's rings that come near it."""
    rings, part_of = shapely.get_rings(shapely.get_parts(hub), return_index=True)
    tree = shapely.STRtree(rings)
    for tile in cut_tiles(shapely.bounds(neighbours), np.arange(len(neighbours)), HUB_NEIGHBOURS_PER_TILE):
        together = shapely.multipolygons(shapely.get_parts(neighbours[tile.items[tile.is_own]]))
        if len(near := np.sort(tree.query(together))):  # a hole that is near has its shell near too
            parts = shapely.polygons(rings[near], indices=np.unique(part_of[near], return_inverse=True)[1])
            yield shapely.coverage_invalid_edges([shapely.multipolygons(parts), together])


def _overlapping(polygons: Geometries, among: Indices, tree: shapely.STRtree) -> Indices:
    """Those `among` whose interior meets another polygon's."""
    one, other = tree.query(polygons[among])
    pairs = np.column_stack([among[one], other])[among[one] != other]
    # The larger of each pair is prepared, and so read only once. It is a copy, since threads cannot share its index.
    sizes = shapely.get_num_coordinates(polygons)
    larger, smaller = np.where(sizes[pairs[:, :1]] < sizes[pairs[:, 1:]], pairs[:, ::-1], pairs).T
    distinct, copy_of = np.unique(larger, return_inverse=True)
    shapely.prepare(copies := shapely.from_wkb(shapely.to_wkb(polygons[distinct])))
    return np.asarray(pairs[shapely.relate_pattern(copies[copy_of], polygons[smaller], INTERIORS_MEET), 0])
