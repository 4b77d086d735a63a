"""Lean each cell's count toward its denser neighbours, so that no cell's edge shows (Tobler 1979)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from privgeo_tasks.common import parallel
from privgeo_tasks.common.arrays import Floats, Integers
from privgeo_tasks.geo import hilbert
from privgeo_tasks.synthesis.points.land import Land

HALVINGS = 2  # of a cell into tiles, and one more where that makes them square
WIDE_HALVINGS = 4  # for the widest cells, which are the ones that show on a map
WIDE_CELLS = 1 << 11
MOST_CELLS_CUT = 1 << 19  # beyond this, tiles would take too much memory
ROUNDS = 6
OWN_WEIGHT = 1.0  # beside 1 for each of four neighbours
SIDES = ((1, 0), (-1, 0), (0, 1), (0, -1))


@dataclass(frozen=True)
class Tiles:
    """Small squares of even density, in curve order."""

    area_before: Floats  # the land before each edge
    cell: Integers  # that each was cut from
    counts: Floats

    def sum_by(self, groups: Integers) -> Floats:
        return np.bincount(groups, self.counts).astype(np.float64)


def spread(edges: Integers, counts: Floats, land: Land) -> Tiles:
    """Cut cells into tiles. Each cell keeps its sum."""
    bits = hilbert.spare_bits(edges)
    halvings = np.full_like(bits, HALVINGS if len(counts) <= MOST_CELLS_CUT else 0)
    halvings[np.argsort(-bits, kind="stable")[:WIDE_CELLS]] = WIDE_HALVINGS
    halvings += (bits - halvings) % 2
    tiles, cell = hilbert.subdivide(edges, halvings), np.repeat(np.arange(len(counts)), 1 << halvings)
    area_before = land.area_up_to(tiles)
    areas = np.diff(area_before)
    first, last = _neighbours(tiles)
    neighbour_areas = area_before[last] - area_before[first]
    weights = OWN_WEIGHT + np.count_nonzero(neighbour_areas, axis=0)  # the sea has no say

    def share_out(claims: Floats) -> Floats:
        return np.multiply(claims, ratio(counts, np.bincount(cell, claims).astype(np.float64))[cell])

    tile_counts = share_out(areas)
    for _ in range(ROUNDS):
        count_before = np.cumulative_sum(tile_counts, include_initial=True)
        around = ratio(count_before[last] - count_before[first], neighbour_areas)
        # Averaging square roots keeps a very dense neighbour from drawing the whole count to one edge.
        roots = (OWN_WEIGHT * np.sqrt(ratio(tile_counts, areas)) + np.sqrt(around).sum(axis=0)) / weights
        tile_counts = share_out(roots**2 * areas)
    return Tiles(area_before, cell, tile_counts)


def _neighbours(tiles: Integers) -> tuple[Integers, Integers]:
    """For each side and tile, the run of tiles that covers the equal square next door."""
    first, last = np.stack(list(parallel.each(partial(_next_door, tiles, hilbert.decode(tiles[:-1])), SIDES)), axis=1)
    return first, last


def _next_door(tiles: Integers, places: Integers, steps: tuple[int, int]) -> tuple[Integers, Integers]:
    bits = hilbert.spare_bits(tiles)
    side, widths = 1 << bits // 2, 1 << bits
    beside = (np.clip(place + step * side, 0, hilbert.PIXELS - 1) for place, step in zip(places, steps, strict=True))
    start = hilbert.encode(*beside) & -widths
    return np.searchsorted(tiles, start, "right") - 1, np.searchsorted(tiles, start + widths)


def ratio(counts: Floats, sizes: Floats) -> Floats:
    return np.divide(counts, sizes, out=np.zeros_like(counts), where=sizes > 0)
