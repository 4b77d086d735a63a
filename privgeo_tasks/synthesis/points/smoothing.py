"""Pycnophylactic smoothing (Tobler 1979): each cell keeps its count, but leans it toward denser neighbours."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from privgeo_tasks.common import parallel
from privgeo_tasks.common.arrays import Floats, Integers, blocks
from privgeo_tasks.geo import hilbert
from privgeo_tasks.synthesis.points import tuning
from privgeo_tasks.synthesis.points.base_measure import BaseMeasure

MOST_CELLS_CUT = 1 << 19  # beyond this, tiles would take too much memory
BLOCK_TILES = 1 << 15  # enough to keep a thread busy, while their neighbours stay in the cache
SIDES = ((1, 0), (-1, 0), (0, 1), (0, -1))


@dataclass(frozen=True)
class Tiles:
    """Small squares of even density, in curve order."""

    mass_before: Floats  # the base measure before each tile's edge
    cell: Integers  # that each was cut from
    counts: Floats

    def sum_by(self, groups: Integers) -> Floats:
        """The total count of each group, given each tile's group."""
        return np.bincount(groups, self.counts).astype(np.float64)


def smooth(edges: Integers, counts: Floats, base: BaseMeasure) -> Tiles:
    """Cut cells into tiles, and share each cell's count among its own, so that the density has no steps."""
    bits = hilbert.spare_bits(edges)
    halvings = np.full_like(bits, tuning.TILE_HALVINGS if len(counts) <= MOST_CELLS_CUT else 0)
    halvings[np.argsort(-bits, kind="stable")[: tuning.WIDE_CELLS]] = tuning.WIDE_TILE_HALVINGS
    halvings += (bits - halvings) % 2  # once more where that makes the tiles square
    tiles, cell = hilbert.subdivide(edges, halvings), np.repeat(np.arange(len(counts)), 1 << halvings)
    mass_before = base.up_to(tiles)
    masses = np.diff(mass_before)
    beside = partial(_neighbours, tiles, hilbert.decode(tiles[:-1]))
    neighbours = list(parallel.each_here(beside, SIDES))

    def share_out(claims: Floats) -> Floats:
        return np.multiply(claims, ratio(counts, np.bincount(cell, claims).astype(np.float64))[cell])

    def claims_of(tile_counts: Floats, count_before: Floats, block: slice) -> Floats:
        runs = np.array([side[:, block] for side in neighbours], np.intp)
        around_masses, around_counts = (np.diff(each.take(runs), axis=1)[:, 0] for each in (mass_before, count_before))
        # Averaging square roots keeps a very dense neighbour from drawing the whole count to one edge.
        own, around = np.sqrt(ratio(tile_counts[block], masses[block])), np.sqrt(ratio(around_counts, around_masses))
        weights = tuning.OWN_WEIGHT + np.count_nonzero(around_masses, axis=0)  # a neighbour with no mass has no say
        return np.asarray(((tuning.OWN_WEIGHT * own + around.sum(axis=0)) / weights) ** 2 * masses[block])

    tile_counts = share_out(masses)
    for _ in range(tuning.SMOOTHING_ROUNDS):
        count_before = np.cumulative_sum(tile_counts, include_initial=True)
        claims = parallel.each_here(partial(claims_of, tile_counts, count_before), blocks(len(masses), BLOCK_TILES))
        tile_counts = share_out(np.concatenate(list(claims)))
    return Tiles(mass_before, cell, tile_counts)


def _neighbours(tiles: Integers, places: Integers, steps: tuple[int, int]) -> NDArray[np.int32]:
    """For each tile, the start and end of the run of tiles that covers the equal square on one side of it."""
    runs, all_bits = np.empty((2, len(tiles) - 1), np.int32), hilbert.spare_bits(tiles)
    for block in blocks(len(all_bits)):
        side, widths = 1 << all_bits[block] // 2, 1 << all_bits[block]
        beside = np.clip(places[:, block] + np.outer(steps, side), 0, hilbert.PIXELS - 1)
        start = hilbert.encode(*beside) & -widths
        first = np.searchsorted(tiles, start, "right") - 1
        runs[:, block] = first, first + 1
        is_cut = tiles.take(first + 1) < start + widths
        runs[1, block][is_cut] = np.searchsorted(tiles, (start + widths)[is_cut])
    return runs


def ratio(counts: Floats, sizes: Floats) -> Floats:
    """The quotients, with zero where a size is zero."""
    return counts / np.where(sizes > 0, sizes, np.inf)
