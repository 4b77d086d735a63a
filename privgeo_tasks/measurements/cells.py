"""Noisy counts in cells of the curve, and the rule for how fine the cells get. Nothing here sees an exact count."""

import math
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.common.arrays import Integers, Mask
from privgeo_tasks.geo.hilbert import KEY_BITS

# Limits that keep memory and fitting time from growing with the data.
MAX_BUSY_REGIONS = 1 << 12
MAX_BUSY_CELLS = 1 << 18
MAX_DRAWS = 1 << 23
POOL_HALVINGS = 11  # the most times that a region is halved into cells

POWERS_OF_TWO = 1 << np.arange(KEY_BITS + 1)

# Chosen and measured as synthesis/points/tuning.py describes. Any values are equally private.
SPLIT_SCALES = 10
"""A cell is halved if its count is over this many noise scales. At 5 or 20, counts' error is up to 18% higher."""
VISIBLE_DEVIATIONS = 2.75
"""It must also be over this many standard deviations of its present noise. At 2 or 3.5, error moves by 5% at most."""
DENSITY_EXPONENT = 0.1
"""Cells in dense places hold a little more, since a query there sums many. At 0 or 0.2, error moves by 4% at most."""
LEAST_SPLIT_COUNT = 2
"""A cell with no more records than this is never halved, however small the noise. Not measured alone."""
MOST_IN_DOUBT = 0.1
"""The share of records whose cells may lie across a place where an axis is scored. A choice, not a fit."""
JUNCTION_NOISE = 0.01
"""The noise scale that is sought for the count at junctions, as a share of the records. A choice, not a fit."""
MOST_FOR_JUNCTIONS = 0.25
"""The greatest portion of the cells' budget that is spent on that. A choice, not a fit."""


@dataclass(frozen=True)
class NoisySize:
    """The noisy number of records."""

    count: int
    scale: float  # of its Laplace noise


@dataclass(frozen=True)
class NoisyCells:
    """A partition of the curve into cells, with the noisy count of each."""

    edges: Integers  # keys of the curve; cell i runs from edges[i] up to edges[i + 1]
    noisy_counts: Integers
    scale: float  # of the Laplace noise in each


@dataclass(frozen=True)
class NoisyJunctions:
    """The noisy numbers of records at a layer's junctions, and elsewhere on it."""

    at_junctions: int
    elsewhere: int
    portion: float  # of the cells' budget, that they took

    @property
    def share(self) -> float:
        """The estimated share of the records that are at junctions."""
        return max(self.at_junctions, 0) / max(max(self.at_junctions, 0) + max(self.elsewhere, 0), 1)


@dataclass(frozen=True)
class SplitRule:
    """The noisy counts above which a cell is halved. They are integers, so every processor applies them alike."""

    by_width: Integers  # for a cell of 2^i keys
    by_draws: Integers  # for a count that carries the sum of 2^i draws

    @classmethod
    def fit(cls, noisy_counts: Integers, widths: Integers, scale: float, noisy_size: int) -> "SplitRule":
        """The rule that suits the noise and the density, which is judged from the regions' noisy counts."""
        counts, worthwhile = np.maximum(noisy_counts, 1), SPLIT_SCALES * scale
        typical_density = math.exp(np.average(np.log(counts / widths), weights=counts))  # around a typical record
        by_width = worthwhile * (worthwhile / POWERS_OF_TWO / typical_density) ** DENSITY_EXPONENT
        visible = VISIBLE_DEVIATIONS * np.sqrt(POWERS_OF_TWO[: POOL_HALVINGS + 1] * laplace_variance(scale))
        by_draws = np.maximum(visible, max(LEAST_SPLIT_COUNT, noisy_size / MAX_BUSY_CELLS))
        return cls(by_width.astype(np.int64), by_draws.astype(np.int64))

    def splits(self, noisy_counts: Integers, widths: Integers, draws: int) -> Mask:
        """Which cells to halve, where each count carries the sum of so many draws."""
        by_width: Integers = self.by_width[np.searchsorted(POWERS_OF_TWO, widths)]
        return (noisy_counts > by_width) & (noisy_counts > int(self.by_draws[draws.bit_length() - 1]))


def region_threshold(noisy_size: int) -> int:
    """The count that a region needs, beyond PrivTree's own bias, to be halved."""
    return max(noisy_size, 0) // MAX_BUSY_REGIONS


def junction_portion(cell_scale: float, noisy_size: int) -> float:
    """The portion of the cells' budget that counts the records at junctions, given the noise scale of all of it."""
    return min(cell_scale / (JUNCTION_NOISE * max(noisy_size, 1)), MOST_FOR_JUNCTIONS)


def pool_halvings(region_count: int) -> int:
    """How many times a region may be halved, without needing more than `MAX_DRAWS` draws in all."""
    return min(POOL_HALVINGS, max((MAX_DRAWS // region_count).bit_length() - 1, 0))


def expected_ks(scale: float, rows: float, cell_count: int | None = None, in_doubt: float = MOST_IN_DOUBT) -> float:
    """A sound release's KS distance along an axis: from noise, and from not knowing where in a cell records lie."""
    cells = cell_count or 1 + min(2 * rows / max(SPLIT_SCALES * scale, LEAST_SPLIT_COUNT), 2 * MAX_BUSY_CELLS)
    return math.sqrt(cells * laplace_variance(scale)) / rows + in_doubt / 2


def laplace_variance(scale: float) -> float:
    """The variance of the discrete Laplace distribution."""
    return 2 * math.exp(-1 / scale) / math.expm1(-1 / scale) ** 2
