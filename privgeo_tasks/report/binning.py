"""The bins of a histogram, chosen from the released values so that their rounding makes no false spikes."""

import math
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.columns import type_of
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Column

MAX_BARS = 26
TAIL = 0.1  # values far out in a tail of this share are left off, so that they do not squeeze the rest
SPIKE = 4  # one value that would stand so many times as high as every other bar is told in words instead
FEW_VALUES = 6  # with no more distinct values, each can be read off its own bar
DECIMALS = 6  # the finest rounding that is looked for
SLACK = 1e-6  # of a bin, for a value that floating point puts just under an edge
FINEST_STEP = 1e-300


@dataclass(frozen=True)
class Binning:
    """Bins of a round width, over all but a long tail and a spike. A bin holds its lower edge."""

    edges: Floats
    grain: float  # of which every value is a multiple, or 0 if there is none
    spike: float | None

    @classmethod
    def of(cls, column: Column, ordered: Floats) -> "Binning":
        distinct, counts = np.unique(ordered, return_counts=True)
        grain = 1 if type_of(column).is_whole else _grain(distinct)
        if len(distinct) > FEW_VALUES:
            commonest = float(distinct[counts.argmax()])
            without = cls(_even_edges(column, ordered[ordered != commonest], grain), grain, commonest)
            if counts.max() > SPIKE * len(ordered) * without.shares(ordered).max():
                return without
        return cls(_even_edges(column, ordered, grain), grain, None)

    @property
    def cuts(self) -> Floats:
        """Where values are parted, which is a little below each edge. The last bin holds its upper edge too."""
        if self.grain:
            return self.edges - self.grain / 2
        return np.append(self.edges[:-1] - SLACK * np.diff(self.edges), self.edges[-1])

    def shares(self, values: Floats) -> Floats:
        """The share of all the values that each bin holds, leaving the spike out."""
        return np.asarray(np.histogram(values[values != self.spike], self.cuts)[0] / len(values))


def round_step(at_least: float) -> float:
    """The least of 1, 2, 5, 10, 20 and so on, or of their fractions, that is large enough."""
    power = 10.0 ** math.floor(math.log10(max(at_least, FINEST_STEP)))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= at_least)


def without_slivers(edges: Floats, width: float) -> list[int]:
    """Which edges to keep. A bar's area is its share, so a very thin one would dwarf the others."""
    kept = [0]
    for position in range(1, len(edges) - 1):
        if min(edges[position] - edges[kept[-1]], edges[-1] - edges[position]) > width / 2:
            kept.append(position)
    return [*kept, len(edges) - 1]


def _grain(distinct: Floats) -> float:
    """The step that values were rounded to, such as 0.1 or 0.25."""
    units = distinct * 10**DECIMALS
    if len(distinct) < 2 or np.abs(units).max() > 2**40 or np.abs(units - np.rint(units)).max() > 1e-3:
        return 0
    return float(np.gcd.reduce(np.rint(units).astype(np.int64)) / 10**DECIMALS)


def _even_edges(column: Column, ordered: Floats, grain: float) -> Floats:
    least, greatest = type_of(column).bounds
    low, high = ordered[0], ordered[-1]
    inner_low, inner_high = ordered[[int(TAIL * len(ordered)), -1 - int(TAIL * len(ordered))]]
    if (room := inner_high - inner_low) and not high - low < MAX_BARS * grain:
        low, high = max(low, inner_low - room), min(high, inner_high + room)
    if low == high:
        low, high = least, greatest
    high += grain
    width = round_step((high - low) / MAX_BARS)
    if grain:  # each bin must hold equally many of the values that can occur
        is_multiple = width >= grain and math.isclose(width / grain, round(width / grain))
        width = width if is_multiple else grain * max(1, round_step((high - low) / MAX_BARS / grain))
        least, greatest = grain * math.ceil(least / grain - SLACK), grain * math.floor(greatest / grain + SLACK)
    edges = width * np.arange(math.floor(low / width + SLACK), math.ceil(high / width - SLACK) + 1)
    edges = np.append(edges, [low, high]) if edges[0] == edges[-1] else edges  # at the limit of floating point
    edges = np.unique(edges.clip(least, greatest + grain))
    return edges[without_slivers(edges, width)]
