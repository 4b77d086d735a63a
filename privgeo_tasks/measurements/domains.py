"""From noisy answers to the values or the range that a column's records are known to occupy."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.variables import Variable
from privgeo_tasks.common.arrays import Floats, Mask
from privgeo_tasks.contract import Column
from privgeo_tasks.contract.columns import LARGEST_EXACT_INTEGER
from privgeo_tasks.measurements.axes import Bins, just_above

POOLED_VALUE = "other"
FALSE_BINS = 1e-3  # the chance that noise alone makes some bin look occupied
NEIGHBOUR_SIGMAS = 2  # enough for a bin next to one that is occupied
RUN_LENGTHS = (1, 2, 3, 4, 6)  # of neighbouring bins that may stand out together
MAGNITUDE_RATIO = 4.0  # from one edge to the next; a lower one spreads a sparse column over too many bins
EXPONENTS = np.arange(-60, 167)  # from 1e-36 to the largest number


@dataclass(frozen=True)
class Found:
    """A column whose categories or bounds were found with noise."""

    column: Column  # with a domain
    holds_only_other: bool = False  # no category stood out of the noise


def with_values(column: Column, common: list[str]) -> Found:
    """The column with the common categories as its values, and one more that pools the rest."""
    values = (*(value for value in common if value != POOLED_VALUE), POOLED_VALUE)
    return Found(column.model_copy(update={"values": values}), holds_only_other=not common)


def with_bounds(column: Column, bins: Bins, noisy_counts: Floats, occupied: Mask) -> Found:
    """The column with bounds around the occupied bins.

    A column that is mostly null or zero gets the widest bounds instead, since its marginal searches again with more
    budget. If nothing at all was seen, it also becomes nullable, so that a second failure releases nulls.
    """
    rare = noisy_counts[:-1][occupied & ~is_zero(bins)].sum()
    is_sparse = rare <= max(noisy_counts[-1] + noisy_counts[:-1][is_zero(bins)].sum(), 0)
    low, high = (not is_sparse and occupied_range(bins, occupied)) or type_of(column).widest_bounds
    changes = {"bounds": (float(low), float(high)), "nullable": column.nullable or not occupied.any()}
    return Found(column.model_copy(update=changes))


def unbounded_bins(name: str, column: Column) -> Bins:
    """The `magnitude_bins` of every value that the column's type can hold."""
    kind = type_of(column)
    return magnitude_bins(Variable(name, "value", *kind.widest_bounds, True, kind.is_whole))


def magnitude_bins(variable: Variable) -> Bins:
    """Bins between signed powers of four. Zero has its own, and so have integers too large to be held exactly."""
    powers = MAGNITUDE_RATIO ** EXPONENTS[(EXPONENTS > 0) | (not variable.is_whole)]
    powers = powers[powers > variable.step]
    limits = [1 - LARGEST_EXACT_INTEGER, LARGEST_EXACT_INTEGER] if variable.is_whole else []
    cuts = np.unique([*-powers, 0, *just_above(variable, np.zeros(1)), *powers, *limits])
    return Bins.at(variable, cuts[(cuts > variable.low) & (cuts <= variable.high)])


def is_zero(bins: Bins) -> Mask:
    """Which bin holds zero and nothing else, for an ordered variable."""
    holds_zero: Mask = (bins.edges[:-1] == 0) & (bins.edges[1:] == just_above(bins.variable, np.zeros(1)))
    return holds_zero & bins.variable.is_ordered


def is_too_large(bins: Bins) -> Mask:
    """Which of the `magnitude_bins` hold integers that cannot be held exactly."""
    return (np.abs(bins.edges[:-1]) >= LARGEST_EXACT_INTEGER) & bins.variable.is_whole


def occupied_bins(bins: Bins, noisy_counts: Floats, sigma: float, spare_sigmas: float = 0.0) -> Mask:
    """Which bins surely hold records: those that stand out of the noise, alone or as a short run (a scan statistic).

    What has stood out is taken away before longer runs are tried, so a point mass neither hides nor widens the
    rest. With exact counts and `spare_sigmas`, this says which bins would very likely be found.
    """
    left = np.where(is_too_large(bins), 0, noisy_counts[:-1] / sigma)
    lengths = [length for length in RUN_LENGTHS if length <= len(left)]
    threshold = spare_sigmas - NormalDist().inv_cdf(FALSE_BINS / len(left) / len(lengths))
    has_zeros, occupied = is_zero(bins) & (left > threshold), np.zeros(len(left), np.bool_)
    left[is_zero(bins)] = 0
    for length in lengths:
        sums = np.lib.stride_tricks.sliding_window_view(left * ~occupied, length).sum(axis=1)
        for start in np.flatnonzero(sums > threshold * length**0.5):
            occupied[start : start + length] |= left[start : start + length] > 1
    is_likely = left > NEIGHBOUR_SIGMAS + spare_sigmas
    while (beside := is_likely & ~occupied & np.convolve(occupied, np.ones(3, np.bool_))[1:-1]).any():
        occupied |= beside
    return occupied | has_zeros


def occupied_range(bins: Bins, occupied: Mask) -> tuple[float, float] | None:
    """Bounds around the occupied bins, or None if there is none.

    They reach one bin further out, for the tail, and in to zero, since small values are spread too thinly to be seen.
    """
    if not occupied.any():
        return None
    variable, spread = bins.variable, occupied & ~is_zero(bins)
    low, high = bins.edges[:-1][spread].min(initial=0), bins.edges[1:][spread].max(initial=0)
    low, high = np.clip(MAGNITUDE_RATIO * np.array([low, high]), variable.low, variable.high).tolist()
    return low, high
