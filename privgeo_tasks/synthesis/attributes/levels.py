"""The few levels by which a variable is linked to place and to other variables, and the way back to values."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.sparse import csr_array, eye_array

from privgeo_tasks.measurements.axes import Bins, Cells
from privgeo_tasks.measurements.curve import Integers
from privgeo_tasks.measurements.records import Floats
from privgeo_tasks.measurements.tables import Contrast
from privgeo_tasks.measurements.variables import Variable
from privgeo_tasks.synthesis.attributes import grids, rounding
from privgeo_tasks.synthesis.attributes.margins import Margin

ORDERED_LEVELS = 20
LEAST_SIGMAS = 1.5  # a level must stand this far out of its noise
WAVE_DECAY = 0.82  # each further wave holds less signal, so it gets less weight
LOGIT_RANGE = 8  # spans the ranks from 2% to 98%
FEW_CATEGORIES = 24
COARSE_LEVELS = 4


@dataclass(frozen=True)
class View:
    """The shapes in which a variable's distribution may vary, and for each the sum that measures it."""

    shapes: Floats | csr_array  # levels × shapes
    contrast: Contrast


@dataclass(frozen=True, eq=False)
class Levels:
    margin: Margin
    level_of_bin: Integers
    has_missing_level: bool  # it is the last

    @classmethod
    def of(cls, margin: Margin, most_categories: int) -> "Levels":
        present, least = margin.shares[:-1], LEAST_SIGMAS * margin.sigma
        if margin.bins.variable.is_ordered:
            levels = grids.runs_by_mass(present, ORDERED_LEVELS, least)
        else:
            # Rare categories share the last level.
            ranks = np.argsort(np.argsort(-present, kind="stable"))
            levels = np.minimum(ranks, min(int(np.count_nonzero(present > least)), most_categories - 1))
        has_missing = bool(margin.shares[-1] > 0)
        return cls(margin, np.append(levels, levels.max() + 1 if has_missing else 0), has_missing)

    @property
    def variable(self) -> Variable:
        return self.margin.bins.variable

    @cached_property
    def axis(self) -> Bins:
        return self.margin.bins.merged(self.level_of_bin)

    @cached_property
    def shares(self) -> Floats:
        return np.bincount(self.level_of_bin, self.margin.shares).astype(float)

    def __len__(self) -> int:
        return len(self.shares)

    @cached_property
    def coarse_groups(self) -> Integers:
        if not self.variable.is_ordered:
            return np.arange(len(self))
        groups = grids.runs_by_mass(self.shares[: len(self) - self.has_missing_level], COARSE_LEVELS)
        return np.append(groups, groups[-1] + 1) if self.has_missing_level else groups

    @cache  # noqa: B019
    def view(self, waves: int) -> View:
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

    def values(self, levels: Cells, rng: np.random.Generator) -> Floats:
        """A value within each row's level. Where nulls are not allowed, a missing one is drawn from all the others."""
        bins = self.margin.bins
        order = np.argsort(self.level_of_bin, kind="stable")
        below = np.concatenate([[0], np.cumsum(self.margin.shares[order])])
        starts, widths = np.cumsum(self.shares) - self.shares, self.shares.copy()
        if self.has_missing_level and not self.variable.nullable:
            starts[-1], widths[-1] = 0, starts[-1]
        positions = starts[levels] + widths[levels] * rounding.even_draws(levels, rng)
        ranks = np.searchsorted(below[1:-1], positions, side="right")
        edges = np.append(bins.edges, np.nan)
        lows, highs = np.append(edges[:-2], np.nan)[order][ranks], edges[1:][order][ranks]
        within = (positions - below[ranks]) / np.maximum(self.margin.shares[order], 1e-300)[ranks]
        values: Floats = np.minimum(lows + (highs - lows) * within, np.nextafter(highs, -np.inf))
        return np.floor(values) if self.variable.is_whole else values
