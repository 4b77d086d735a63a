"""Pycnophylactic smoothing (Tobler 1979): each cell keeps its count, but leans it toward denser neighbours."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from privgeo_tasks.common import parallel
from privgeo_tasks.common.arrays import Floats, Integers
from privgeo_tasks.geo import hilbert
from privgeo_tasks.synthesis.points import tuning
from privgeo_tasks.synthesis.points.base_measure import BaseMeasure

MOST_CELLS_CUT = 1 << 19  # beyond this, tiles would take too much memory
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
    first, last = np.stack(list(parallel.each(beside, SIDES)), axis=1)
    neighbour_masses = mass_before[last] - mass_before[first]
    weights = tuning.OWN_WEIGHT + np.count_nonzero(neighbour_masses, axis=0)  # a neighbour with no mass has no say

    def share_out(claims: Floats) -> Floats:
        return np.multiply(claims, ratio(counts, np.bincount(cell, claims).astype(np.float64))[cell])

    tile_counts = share_out(masses)
    for _ in range(tuning.SMOOTHING_ROUNDS):
        count_before = np.cumulative_sum(tile_counts, include_initial=True)
        around = ratio(count_before[last] - count_before[first], neighbour_masses)
        # Averaging square roots keeps a very dense neighbour from drawing the whole count to one edge.
        roots = (tuning.OWN_WEIGHT * np.sqrt(ratio(tile_counts, masses)) + np.sqrt(around).sum(axis=0)) / weights
        tile_counts = share_out(roots**2 * masses)
    return Tiles(mass_before, cell, tile_counts)


def _neighbours(tiles: Integers, places: Integers, steps: tuple[int, int]) -> tuple[Integers, Integers]:
    """For each tile, the start and end of the run of tiles that covers the equal square on one side of it."""
    bits = hilbert.spare_bits(tiles)
    side, widths = 1 << bits // 2, 1 << bits
    beside = (np.clip(place + step * side, 0, hilbert.PIXELS - 1) for place, step in zip(places, steps, strict=True))
    start = hilbert.encode(*beside) & -widths
    return np.searchsorted(tiles, start, "right") - 1, np.searchsorted(tiles, start + widths)


def ratio(counts: Floats, sizes: Floats) -> Floats:
    """The quotients, with zero where a size is zero."""
    return np.divide(counts, sizes, out=np.zeros_like(counts), where=sizes > 0)
