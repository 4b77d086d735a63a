"""The few levels by which a variable is linked to place and to other variables, and the way back to values."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, eye_array

from privgeo_tasks.columns.variables import Variable
from privgeo_tasks.common.arrays import Floats, Integers
from privgeo_tasks.measurements.axes import Bins, Cells
from privgeo_tasks.measurements.tables import Contrast
from privgeo_tasks.synthesis.attributes import grids
from privgeo_tasks.synthesis.attributes.marginals import Marginal

ORDERED_LEVELS = 20
LEAST_SIGMAS = 1.5  # a level must stand this far out of its noise
WAVE_DECAY = 0.82  # each further wave holds less signal, so it gets less weight
LOGIT_RANGE = 8  # spans the ranks from 2% to 98%
FEW_CATEGORIES = 24
COARSE_LEVELS = 4
GUIDE_STEPS = 1 << 15


@dataclass(frozen=True)
class View:
    """The shapes in which a variable's distribution may vary, and for each the sum that measures it."""

    shapes: Floats | csr_array  # levels × shapes
    contrast: Contrast


@dataclass(frozen=True, eq=False)
class Levels:
    marginal: Marginal
    level_of_bin: Integers
    has_missing_level: bool  # it is the last
    _views: dict[int, View] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, marginal: Marginal, most_categories: int) -> "Levels":
        present, least = marginal.shares[:-1], LEAST_SIGMAS * marginal.sigma
        if marginal.bins.variable.is_ordered:
            levels = grids.runs_by_mass(present, ORDERED_LEVELS, least)
        else:
            # Rare categories share the last level.
            ranks = np.argsort(np.argsort(-present, kind="stable"))
            levels = np.minimum(ranks, min(int(np.count_nonzero(present > least)), most_categories - 1))
        has_missing = bool(marginal.shares[-1] > 0)
        return cls(marginal, np.append(levels, levels.max() + 1 if has_missing else 0), has_missing)

    @property
    def variable(self) -> Variable:
        return self.marginal.bins.variable

    @cached_property
    def axis(self) -> Bins:
        return self.marginal.bins.merged(self.level_of_bin)

    @cached_property
    def shares(self) -> Floats:
        return np.bincount(self.level_of_bin, self.marginal.shares).astype(float)

    def __len__(self) -> int:
        return len(self.shares)

    @cached_property
    def coarse_groups(self) -> Integers:
        if not self.variable.is_ordered:
            return np.arange(len(self))
        groups = grids.runs_by_mass(self.shares[: len(self) - self.has_missing_level], COARSE_LEVELS)
        return np.append(groups, groups[-1] + 1) if self.has_missing_level else groups

    def view(self, waves: int) -> View:
        if waves not in self._views:
            self._views[waves] = self._view(waves)
        return self._views[waves]

    def _view(self, waves: int) -> View:
        """An ordered variable is seen through slow waves over its ranks; categories are seen one by one."""
        if not self.variable.is_ordered:
            if len(self) > FEW_CATEGORIES:
                return View(eye_array(len(self), format="csr"), Contrast.of_groups(np.arange(len(self))))
            # Totals are known already. Leaving them out sets common categories further apart.
            return View(np.eye(len(self)), Contrast.along(np.eye(len(self)) - self.shares))
        shapes = self._waves(waves)
        return View(shapes, Contrast.along(shapes * WAVE_DECAY ** np.arange(shapes.shape[1])))

    def _waves(self, count: int) -> Floats:
        """Orthonormal cosines over the ranks. Stretched tails let a link grow on into them, as Gaussian ones do."""
        present = np.arange(len(self)) < len(self) - self.has_missing_level
        ranks = ((np.cumsum(self.shares) - self.shares / 2) / self.shares[present].sum()).clip(1e-3, 1 - 1e-3)
        ranks = (0.5 + np.log(ranks / (1 - ranks)) / LOGIT_RANGE).clip(0, 1)
        raw = np.cos(np.pi * np.outer(ranks, np.arange(min(count + 1, present.sum())))) * present[:, None]
        if self.has_missing_level:
            raw = np.column_stack([np.ones(len(self)), raw])
        root = np.sqrt(self.shares)[:, None]
        waves: Floats = np.linalg.qr(raw * root)[0] / root
        return waves[:, 1:]

    def values(self, levels: Cells, draws: Floats) -> Floats:
        """A value within each row's level. Where nulls are not allowed, a missing one is drawn from all the others."""
        starts, widths = np.cumsum(self.shares) - self.shares, self.shares.copy()
        if self.has_missing_level and not self.variable.nullable:
            starts[-1], widths[-1] = 0, starts[-1]
        return self._quantiles(starts.take(levels) + widths.take(levels) * draws)

    @cached_property
    def _quantiles(self) -> "_Quantiles":
        return _Quantiles(self.marginal, np.argsort(self.level_of_bin, kind="stable"))


class _Quantiles:
    """The inverse of a marginal's distribution, with its bins in the given order and values even within each."""

    def __init__(self, marginal: Marginal, order: Integers) -> None:
        edges, order = marginal.bins.edges, order[marginal.shares[order] > 0]
        self._is_whole = marginal.bins.variable.is_whole
        self._lows = np.append(edges[:-1], np.nan)[order]
        self._highs = np.append(np.nextafter(edges[1:], -np.inf), np.nan)[order]
        self._shares = np.maximum(marginal.shares[order], 1e-100)
        self._ends = np.append(np.cumsum(self._shares[:-1]), np.inf)
        self._starts = np.append(0, self._ends[:-1])
        self._guide = np.searchsorted(self._ends, np.arange(GUIDE_STEPS + 1) / GUIDE_STEPS, side="right")

    def __call__(self, positions: Floats) -> Floats:
        bins = self._guide.take((positions * GUIDE_STEPS).astype(np.intp))  # right for all but a few
        beyond = np.flatnonzero(positions >= self._ends.take(bins))
        bins[beyond] = np.searchsorted(self._ends, positions[beyond], side="right")
        slopes = (self._highs - self._lows) / self._shares
        values: Floats = self._lows.take(bins) + (positions - self._starts.take(bins)) * slopes.take(bins)
        np.minimum(values, self._highs.take(bins), out=values)
        return np.floor(values) if self._is_whole else values
