"""Remove the slivers that noise and overlay leave: thin extra parts of features, and narrow gaps in a coverage."""

from concurrent.futures import Executor

import numpy as np
import shapely

from privgeo_tasks.common.arrays import Floats, Indices, Mask
from privgeo_tasks.common.ragged import greatest_of_each, offsets_of, place_in_run, run_of_each
from privgeo_tasks.geo.geometries import Geometries, collect, inner_radii, made_valid
from privgeo_tasks.geo.territory import Territory
from privgeo_tasks.topology.borders import boundary_of, gaps_within, longest_neighbours
from privgeo_tasks.topology.holes import HAIRLINE_M, WIDE_SIGMAS, Holes
from privgeo_tasks.topology.overlay import assign_faces, dissolved

LAKE_SHARE = 0.25  # of a lake's area, that a gap must hold to be that lake
LONGEST_CHANNEL_SIGMAS = 8.0  # noise does not shut a bay with more land than this
CHANNEL_SIGMAS = 0.05  # the half-width of the channel that reopens a bay


def drop_sliver_parts(polygons: Geometries, part_counts: Indices, sigma: Floats) -> tuple[Geometries, int]:
    """Drop the parts that overlay added to a feature, where they are narrower than its noise, and count them."""
    split = np.flatnonzero(shapely.get_num_geometries(polygons) > part_counts)
    parts, source = shapely.get_parts(polygons[split], return_index=True)
    parts = parts[np.lexsort((-shapely.area(parts), source))]
    is_sliver = place_in_run(offsets_of(np.bincount(source))) >= part_counts[split][source]
    is_sliver[is_sliver] = inner_radii(parts[is_sliver]) < sigma[split][source[is_sliver]]
    polygons = polygons.copy()
    polygons[split] = collect(parts[~is_sliver], source[~is_sliver], len(split))
    return polygons, int(is_sliver.sum())


def close_gaps(
    polygons: Geometries, holes: Holes, xy: Floats, sigma_m: Floats, territory: Territory, executor: Executor
) -> tuple[Geometries, int, bool]:
    """Merge each narrow gap into a neighbour, and cut a channel to each bay that noise shut. Lakes stay.

    Returns the polygons, how many gaps were filled, and whether any bay was reopened. `xy` holds the structure's
    vertices in the output CRS. A wide gap that is far from other water is no work of the noise, and stays.
    """
    boundary = boundary_of(polygons, executor)
    gaps = gaps_within(boundary)
    gaps = gaps[territory.covers(gaps)]
    if not len(gaps):
        return polygons, 0, False
    from scipy.spatial import KDTree

    sigma, sliver_radius = sigma_m * territory.units_per_m, holes.sliver_radius_m * territory.units_per_m
    corners, gap_of = shapely.get_coordinates(gaps, return_index=True)
    distance, nearest = KDTree(xy, balanced_tree=False).query(corners)
    corner_counts = np.bincount(gap_of)
    gap_sigma = np.bincount(gap_of, sigma[nearest]) / corner_counts
    on_sliver = 2 * np.bincount(gap_of, holes.on_sliver[nearest]) > corner_counts
    radius = inner_radii(gaps)
    is_wide = (radius > WIDE_SIGMAS * gap_sigma + HAIRLINE_M * territory.units_per_m) & ~on_sliver
    is_uncut = np.bincount(gap_of, distance) == 0
    is_new = ~(is_wide & is_uncut) & ~_are_lakes(gaps, holes, xy)

    is_bay = is_new & is_wide & (gap_sigma > 0)
    lines = np.full(len(gaps), None, dtype=object)
    if is_bay.any():
        lines[is_bay] = _channel_lines(gaps[is_bay], gaps[is_new], boundary.lines())
    is_bay &= shapely.length(lines) < LONGEST_CHANNEL_SIGMAS * gap_sigma
    slivers = gaps[is_new & ~is_bay & (on_sliver | (radius <= np.maximum(2 * WIDE_SIGMAS * gap_sigma, sliver_radius)))]

    polygons = polygons.copy()
    hosts = longest_neighbours(slivers, boundary)
    for host in np.unique(hosts):
        polygons[host] = dissolved(np.append(slivers[hosts == host], polygons[host]))
    if is_bay.any():
        channels = shapely.union_all(shapely.buffer(lines[is_bay], CHANNEL_SIGMAS * gap_sigma[is_bay]))
        cut = np.flatnonzero(shapely.intersects(channels, polygons))
        around = shapely.box(*shapely.total_bounds(polygons[cut])).buffer(sigma.max())
        polygons[cut] = assign_faces(polygons[cut], np.ones(len(cut), dtype=bool), around.difference(channels))
    return polygons, len(slivers), bool(is_bay.any())


def _are_lakes(gaps: Geometries, holes: Holes, xy: Floats) -> Mask:
    """Whether each gap is a lake: it holds more of one than any other gap does, and a fair share of it."""
    rings = shapely.linearrings(xy[holes.lake_vertex_ids], indices=run_of_each(holes.lake_offsets))
    lakes = made_valid(shapely.polygons(rings)) if len(rings) else rings
    lake, gap = shapely.STRtree(gaps).query(lakes, predicate="intersects")
    shares = shapely.area(shapely.intersection(lakes[lake], gaps[gap])) / shapely.area(lakes[lake])
    best = greatest_of_each(lake, shares)
    return np.isin(np.arange(len(gaps)), gap[best[shares[best] > LAKE_SHARE]])


def _channel_lines(bays: Geometries, new_gaps: Geometries, boundary: Geometries) -> Geometries:
    """The shortest line from each bay to a line of the boundary that is not in or around a new gap."""
    with_islands = shapely.polygons(shapely.get_exterior_ring(new_gaps))
    boundary = np.delete(boundary, shapely.STRtree(boundary).query(with_islands, predicate="covers")[1])
    return np.asarray(shapely.shortest_line(bays, boundary[shapely.STRtree(boundary).nearest(bays)]))
