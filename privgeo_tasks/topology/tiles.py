"""Cut a layer into overlapping tiles. The cuts depend on the layer alone, so the number of workers changes nothing."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely

from privgeo_tasks.common.arrays import Floats, Indices, Mask
from privgeo_tasks.geo.geometries import Geometries

POLYGONS_PER_TILE = 20_000
FEW_OWN_SHARE = 0.25


@dataclass(frozen=True)
class Tile:
    """The part of a layer that one worker is given."""

    items: Indices
    """All that a worker must see, in ascending order."""
    is_own: Mask
    """Which of them it answers for. Each item is one tile's own."""


def polygon_tiles(polygons: Geometries, own: Indices) -> Iterator[Tile]:
    """Tiles that answer for the `own` polygons, none of which may be empty, and that see all of their neighbours."""
    seen = np.arange(len(polygons))
    if len(own) < FEW_OWN_SHARE * len(polygons):  # the box around a scattered few would hold the whole layer
        seen = np.unique(shapely.STRtree(polygons[own]).query(polygons)[0])
    tiles = cut_tiles(shapely.bounds(polygons[seen]), np.searchsorted(seen, own), POLYGONS_PER_TILE)
    return (Tile(seen[tile.items], tile.is_own) for tile in tiles)


def cut_tiles(bounds: Floats, own: Indices, most_own: int, overlap: float = 0.0) -> Iterator[Tile]:
    """Halve the `own` items at the median until no tile has more than `most_own`.

    A tile also sees every item whose box comes within `overlap` of its own items' box. Tiles come one by one, so
    that workers can begin while the rest are cut.
    """

    west, south, east, north = np.ascontiguousarray(bounds.T)

    def cut(own: Indices, nearby: Indices) -> Iterator[Tile]:
        left, right = west[own].min() - overlap, east[own].max() + overlap
        bottom, top = south[own].min() - overlap, north[own].max() + overlap
        nearby = nearby[(west[nearby] <= right) & (east[nearby] >= left)]
        nearby = nearby[(south[nearby] <= top) & (north[nearby] >= bottom)]
        if len(own) <= most_own:
            yield Tile(nearby, np.isin(nearby, own))
            return
        middles = west[own] + east[own] if right - left > top - bottom else south[own] + north[own]
        is_before = middles < np.median(middles)
        is_before[: len(own) // 2] |= not is_before.any()  # they are all in one place
        yield from cut(own[is_before], nearby)
        yield from cut(own[~is_before], nearby)

    return cut(own, np.arange(len(bounds))) if len(own) else iter(())
