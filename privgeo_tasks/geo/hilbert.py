"""The Hilbert curve over a public square. Halving a stretch of it again and again gives squares and dominoes,
so a cell is a range of integer keys, and points that are close on the curve are close on the map.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from privgeo_tasks.common.arrays import Floats, Integers, blocks

AXIS_BITS = 24
KEY_BITS = 2 * AXIS_BITS  # few enough that a float holds any key exactly
PIXELS = 1 << AXIS_BITS  # along one side
END = 1 << KEY_BITS  # one past the last key

FINEST_CELL_M = 1.0
CELL_DEPTHS = (24, 44)  # limits on the greatest depth; the rest of a key places points within a cell

STEP_BITS = 6  # of each axis, in one table look-up
STEP_MASK = (1 << STEP_BITS) - 1
SHIFTS = range(AXIS_BITS - STEP_BITS, -1, -STEP_BITS)


@dataclass(frozen=True)
class HilbertCurve:
    """Converts between positions in metres and keys, which number the square's pixels along the curve."""

    west_m: float
    south_m: float
    side_m: float

    @classmethod
    def over(cls, bounds_m: tuple[float, float, float, float]) -> "HilbertCurve":
        west, south, east, north = bounds_m
        return cls(west, south, max(east - west, north - south))

    @property
    def greatest_depth(self) -> int:
        """How many times a cell may be halved."""
        return int(np.clip(2 * math.floor(math.log2(self.side_m / FINEST_CELL_M)), *CELL_DEPTHS))

    def keys(self, x_m: Floats, y_m: Floats) -> Integers:
        """Each position's key. One beyond the square takes that of the nearest edge."""
        return np.concatenate([self._keys(x_m[block], y_m[block]) for block in blocks(len(x_m))])

    def positions(self, keys: Integers) -> tuple[Floats, Floats]:
        """The x and y of the middle of each key's pixel."""
        return self.metres(*decode(keys) + 0.5)

    def metres(self, column: Integers | Floats, row: Integers | Floats) -> tuple[Floats, Floats]:
        """The x and y of places that are given in pixels."""
        return self.west_m + column / PIXELS * self.side_m, self.south_m + row / PIXELS * self.side_m

    def _keys(self, x_m: Floats, y_m: Floats) -> Integers:
        offsets_m = x_m - self.west_m, y_m - self.south_m
        return _encode(*(np.clip(offset_m / self.side_m * PIXELS, 0, PIXELS - 1) for offset_m in offsets_m))


def encode(column: Integers, row: Integers) -> Integers:
    """The pixels' keys."""
    return np.concatenate([_encode(column[block], row[block]) for block in blocks(len(column))])


def decode(keys: Integers) -> Integers:
    """Two rows: the pixels' columns, and their rows."""
    return np.concatenate([_decode(keys[block]) for block in blocks(len(keys))], axis=1)


def subdivide(edges: Integers, halvings: Integers) -> Integers:
    """The edges of the cells that come of halving each cell so many times."""
    return np.append(edges[0], edges[0] + np.cumsum(np.repeat(np.diff(edges) >> halvings, 1 << halvings)))


def spare_bits(edges: Integers) -> Integers:
    """How many times each cell can be halved before it is one key."""
    return np.frexp(np.diff(edges))[1].astype(np.int64) - 1


def _encode(*pixels: Integers | Floats) -> Integers:
    table, _ = _tables()
    column, row = (along.astype(np.int32) for along in pixels)
    keys, turn = np.zeros(len(column), np.int64), np.zeros_like(column)
    for shift in SHIFTS:
        entry = table.take((turn << STEP_BITS | column >> shift & STEP_MASK) << STEP_BITS | row >> shift & STEP_MASK)
        keys, turn = keys << 2 * STEP_BITS | entry >> 2, entry & 3
    return keys


def _decode(keys: Integers) -> tuple[Integers, Integers]:
    _, table = _tables()
    column, row, turn = np.zeros_like(keys), np.zeros_like(keys), np.zeros_like(keys)
    for shift in SHIFTS:
        entry = table.take(turn << 2 * STEP_BITS | keys >> 2 * shift & (1 << 2 * STEP_BITS) - 1)
        column = column << STEP_BITS | entry >> STEP_BITS + 2
        row, turn = row << STEP_BITS | entry >> 2 & STEP_MASK, entry & 3
    return column, row


@cache
def _tables() -> tuple[NDArray[np.int32], Integers]:
    """Look-up tables from (turn, column, row) to (key, next turn), and back.

    A turn is the curve's orientation in a square: its low bit transposes, and its high bit reverses.
    """
    first_turn, column, row = np.indices((4, 1 << STEP_BITS, 1 << STEP_BITS), np.int64).reshape(3, -1)
    turn, key = first_turn, np.zeros_like(first_turn)
    for bit in reversed(range(STEP_BITS)):
        right, upper = (column >> bit & 1) ^ turn >> 1, (row >> bit & 1) ^ turn >> 1
        quadrant = np.where(turn & 1, 3 * upper ^ right, 3 * right ^ upper)
        key, turn = key << 2 | quadrant, turn ^ np.array([1, 0, 0, 3])[quadrant]
    inverse = np.empty_like(key)
    inverse[first_turn << 2 * STEP_BITS | key] = (column << STEP_BITS | row) << 2 | turn
    return (key << 2 | turn).astype(np.int32), inverse
