"""The few levels by which a variable is linked to place and to other variables, and the way back to values."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, eye_array

from privgeo_tasks.columns.variables import Variable
from privgeo_tasks.common.arrays import Floats, Integers
from privgeo_tasks.measurements.axes import Bins, Cells
from privgeo_tasks.measurements.tables import Contrast
from privgeo_tasks.synthesis.attributes import grids, tuning
from privgeo_tasks.synthesis.attributes.inverse_cdf import InverseCdf
from privgeo_tasks.synthesis.attributes.marginals import Marginal


@dataclass(frozen=True)
class Projection:
    """The basis in which a variable's distribution may vary, and the sum that measures each function of it."""

    basis: Floats | csr_array  # levels × basis functions
    contrast: Contrast


@dataclass(frozen=True, eq=False)
class Levels:
    """A variable's bins, grouped into the few levels on which its links are modelled."""

    marginal: Marginal
    level_of_bin: Integers
    has_missing_level: bool  # it is the last
    _projections: dict[int, Projection] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, marginal: Marginal, most_categories: int) -> "Levels":
        """Group ordered bins into runs by mass, or give each common category a level."""
        present, least = marginal.shares[:-1], tuning.LEAST_LEVEL_SIGMAS * marginal.sigma
        if marginal.bins.variable.is_ordered:
            count = tuning.SHORT_LEVELS if _is_short(marginal.bins) else tuning.ORDERED_LEVELS
            levels = grids.runs_by_mass(present, count, least)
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

    @property
    def is_short(self) -> bool:
        return _is_short(self.marginal.bins)

    @property
    def minority(self) -> float:
        """The share of the rows that lack the commonest level."""
        return float(1 - self.shares.max())

    def __len__(self) -> int:
        return len(self.shares)

    @cached_property
    def coarse_groups(self) -> Integers:
        """The group of each level, in the smaller table on which a link's strength is probed."""
        if not self.variable.is_ordered:
            return np.arange(len(self))
        groups = grids.runs_by_mass(self.shares[: len(self) - self.has_missing_level], tuning.COARSE_LEVELS)
        return np.append(groups, groups[-1] + 1) if self.has_missing_level else groups

    def degrees_of_freedom(self, cosines: int) -> float:
        """About how many independent sums the variable brings to a table. Rare categories count for less."""
        if self.variable.is_ordered:
            return min(cosines, len(self) - 1)
        return max(float(np.sqrt(self.shares).sum() ** 2) - 1, 0.5)

    def projection(self, cosines: int) -> Projection:
        """The projection on up to so many cosines, for an ordered variable, or else on single categories."""
        if cosines not in self._projections:
            self._projections[cosines] = self._projection(cosines)
        return self._projections[cosines]

    def _projection(self, cosines: int) -> Projection:
        if not self.variable.is_ordered:
            if len(self) > tuning.FEW_CATEGORIES:
                return Projection(eye_array(len(self), format="csr"), Contrast.of_groups(np.arange(len(self))))
            # Totals are known already. Leaving them out sets common categories further apart. A majority weighs
            # less, or the noise in the other variable's marginal would pass for a link with the minority.
            lengths = np.clip((1 - self.shares) / self.shares, tuning.LEAST_MAJORITY_WEIGHT, 1)
            if len(self) == 2:  # a second sum would only mirror the first, and add its noise
                return Projection(np.array([[1.0], [-1.0]]) / 2**0.5, Contrast.along(np.array([[1], [-1]]), lengths))
            centre = self.shares**tuning.CENTRE_POWER
            return Projection(np.eye(len(self)), Contrast.along(np.eye(len(self)) - centre / centre.sum(), lengths))
        basis = self._cosine_basis(cosines)
        last_weight = max(tuning.COSINE_DECAY ** (basis.shape[1] - 1), tuning.LEAST_COSINE_WEIGHT)
        return Projection(basis, Contrast.along(basis * np.geomspace(1, last_weight, basis.shape[1])))

    def _cosine_basis(self, count: int) -> Floats:
        """Orthonormal cosines over the ranks' logits, which let a link grow into the tails as a Gaussian one does."""
        present = np.arange(len(self)) < len(self) - self.has_missing_level
        ranks = ((np.cumsum(self.shares) - self.shares / 2) / self.shares[present].sum()).clip(1e-3, 1 - 1e-3)
        logits = (0.5 + np.log(ranks / (1 - ranks)) / tuning.LOGIT_RANGE).clip(0, 1)
        ranks = ranks + tuning.TAIL_STRETCH * (logits - ranks) if self.is_short else logits
        raw = np.cos(np.pi * np.outer(ranks, np.arange(min(count + 1, present.sum())))) * present[:, None]
        if self.has_missing_level:
            raw = np.column_stack([np.ones(len(self)), raw])
        root = np.sqrt(self.shares)[:, None]
        basis: Floats = np.linalg.qr(raw * root)[0] / root
        return basis[:, 1:]

    def values(self, levels: Cells, draws: Floats) -> Floats:
        """A value within each row's level. Where nulls are not allowed, a missing one is drawn from all the others."""
        starts, widths = np.cumsum(self.shares) - self.shares, self.shares.copy()
        if self.has_missing_level and not self.variable.nullable:
            starts[-1], widths[-1] = 0, starts[-1]
        return self._inverse_cdf(starts.take(levels) + widths.take(levels) * draws)

    @cached_property
    def _inverse_cdf(self) -> InverseCdf:
        return InverseCdf(self.marginal, np.argsort(self.level_of_bin, kind="stable"))


def _is_short(bins: Bins) -> bool:
    """Whether a variable has few whole values, as an age has. It may then have thresholds, which need fine levels."""
    return bins.variable.is_whole and bins.size <= tuning.SHORT_RANGE
