"""From a position in a variable's distribution to a value that looks like a real one."""

import numpy as np

from privgeo_tasks.columns.steps import multiple_below
from privgeo_tasks.common.arrays import Floats, Integers
from privgeo_tasks.measurements.fine_bins import holds_one_value
from privgeo_tasks.synthesis.attributes.marginals import Marginal

GUIDE_STEPS = 1 << 15
FINE_DIGITS = 1_000_003  # a position's digits beyond these are as good as a fresh draw


class InverseCdf:
    """The inverse of a marginal's distribution, with its bins in the given order.

    Values are spread evenly within each bin, and then rounded as the real ones are.
    """

    def __init__(self, marginal: Marginal, order: Integers) -> None:
        edges, order = marginal.bins.edges, order[marginal.shares[order] > 0]
        highs = np.where(holds_one_value(marginal.bins), edges[:-1], np.nextafter(edges[1:], -np.inf))
        self._marginal, self._order = marginal, order
        self._lows, self._highs = np.append(edges[:-1], np.nan)[order], np.append(highs, np.nan)[order]
        self._shares = np.maximum(marginal.shares[order], 1e-100)
        self._ends = np.append(np.cumsum(self._shares[:-1]), np.inf)
        self._starts = np.append(0, self._ends[:-1])
        self._guide = np.searchsorted(self._ends, np.arange(GUIDE_STEPS + 1) / GUIDE_STEPS, side="right")

    def __call__(self, positions: Floats) -> Floats:
        bins = self._guide.take((positions * GUIDE_STEPS).astype(np.intp))  # right for all but a few
        beyond = np.flatnonzero(positions >= self._ends.take(bins))
        bins[beyond] = np.searchsorted(self._ends, positions[beyond], side="right")
        lows, slopes = self._lows.take(bins), (self._highs - self._lows) / self._shares
        values: Floats = lows + (positions - self._starts.take(bins)) * slopes.take(bins)
        np.minimum(values, self._highs.take(bins), out=values)
        fine_bins, variable = self._marginal.bins, self._marginal.bins.variable
        if rounding := self._marginal.round_numbers:
            values = rounding.apply(values, self._order.take(bins), fine_bins.edges, positions * FINE_DIGITS % 1)
        if variable.step:
            return np.where(values == lows, values, multiple_below(values, variable.step))
        return np.floor(values) if variable.is_whole else values
