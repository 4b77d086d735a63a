"""Leave a coverage with no hole but its lakes: fill the narrow gaps, and reopen the bays that noise shut."""

import numpy as np
import shapely

from privgeo_tasks.common.arrays import Floats, Mask
from privgeo_tasks.common.ragged import greatest_of_each, run_of_each
from privgeo_tasks.topology.borders import Borders
from privgeo_tasks.topology.geometries import Geometries, inner_radii, made_valid
from privgeo_tasks.topology.holes import HAIRLINE_M, WIDE_SIGMAS, Holes
from privgeo_tasks.topology.overlay import joined, share_out
from privgeo_tasks.topology.territory import Territory

LAKE_SHARE = 0.25
LONGEST_CHANNEL_SIGMAS = 8.0
CHANNEL_SIGMAS = 0.05


def close_gaps(
    polygons: Geometries,
    holes: Holes,
    xy: Floats,
    sigma: Floats,
    sliver_radius: float,
    territory: Territory,
) -> tuple[Geometries, int, bool]:
    """Also returns how many gaps were filled, and whether any bay was reopened.

    `xy` and `sigma` are those of the structure's vertices, and all lengths are in the output CRS. A wide gap that is
    far from other water is no work of the noise, and stays.
    """
    borders = Borders(polygons)
    gaps = borders.gaps()
    gaps = gaps[territory.covers(gaps)]
    if not len(gaps):
        return polygons, 0, False
    from scipy.spatial import KDTree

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
    ways = np.full(len(gaps), None, dtype=object)
    if is_bay.any():
        ways[is_bay] = _ways_out(gaps[is_bay], gaps[is_new], borders)
    is_bay &= shapely.length(ways) < LONGEST_CHANNEL_SIGMAS * gap_sigma
    slivers = gaps[is_new & ~is_bay & (on_sliver | (radius <= np.maximum(2 * WIDE_SIGMAS * gap_sigma, sliver_radius)))]

    polygons = polygons.copy()
    hosts = borders.longest_neighbour(slivers)
    for host in np.unique(hosts):
        polygons[host] = joined(np.append(slivers[hosts == host], polygons[host]))
    if is_bay.any():
        channels = shapely.union_all(shapely.buffer(ways[is_bay], CHANNEL_SIGMAS * gap_sigma[is_bay]))
        cut = np.flatnonzero(shapely.intersects(channels, polygons))
        around = shapely.box(*shapely.total_bounds(polygons[cut])).buffer(sigma.max())
        polygons[cut] = share_out(polygons[cut], np.ones(len(cut), dtype=bool), around.difference(channels))
    return polygons, len(slivers), bool(is_bay.any())


def _are_lakes(gaps: Geometries, holes: Holes, xy: Floats) -> Mask:
    """For each lake, the gap that holds most of it, if that is a fair share."""
    rings = shapely.linearrings(xy[holes.lake_vertex_ids], indices=run_of_each(holes.lake_offsets))
    lakes = made_valid(shapely.polygons(rings)) if len(rings) else rings
    lake, gap = shapely.STRtree(gaps).query(lakes, predicate="intersects")
    shares = shapely.area(shapely.intersection(lakes[lake], gaps[gap])) / shapely.area(lakes[lake])
    best = greatest_of_each(lake, shares)
    return np.isin(np.arange(len(gaps)), gap[best[shares[best] > LAKE_SHARE]])


def _ways_out(bays: Geometries, new_gaps: Geometries, borders: Borders) -> Geometries:
    """The shortest line from each bay to a shore that is not in or around a new gap."""
    shore = borders.shore
    with_islands = shapely.polygons(shapely.get_exterior_ring(new_gaps))
    shore = np.delete(shore, shapely.STRtree(shore).query(with_islands, predicate="covers")[1])
    return np.asarray(shapely.shortest_line(bays, shore[shapely.STRtree(shore).nearest(bays)]))
