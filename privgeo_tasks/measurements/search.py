"""The first rounds of measurement, which find the values of sparse variables and of those with far bounds.

A variable is sparse if most records are null or, in a wide range, zero. Its other values are its rare ones.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from privgeo_tasks.columns.variables import Variable
from privgeo_tasks.common.arrays import Floats, Mask
from privgeo_tasks.measurements import domains
from privgeo_tasks.measurements import marginal_tuning as tuning
from privgeo_tasks.measurements.axes import Bins, just_above
from privgeo_tasks.measurements.fine_bins import finest_bins
from privgeo_tasks.measurements.portions import FEW_BINS, marginal_portions
from privgeo_tasks.measurements.tables import Contrast, NoisyTable, Oracle, Query


@dataclass(frozen=True, eq=False)
class Target:
    """What is known of a variable before its distribution is measured."""

    bins: Bins  # the finest, over the range in which its values lie
    portion: float  # of the charge
    is_null: bool = False  # no value stood out of the noise
    sparse_count: float = 0.0  # the noisy number of a sparse variable's rare values
    sparse_sigma: float = 0.0
    skips_zero: bool = False  # whether that number leaves out the zeros


def find_targets(oracle: Oracle, variables: Sequence[Variable], size: int) -> list[Target]:
    """Count nulls and zeros, share out the budget, and search for the values that could be missed."""
    all_bins = [finest_bins(variable) for variable in variables]
    portions = marginal_portions(all_bins, oracle.sigma, size)
    rare_shares, in_sliver = oracle.choose("sparse variables", _find_sparse(oracle, variables, portions, size))
    portions = with_more_for_sparse(portions, rare_shares)
    targets = [Target(bins, portion) for bins, portion in zip(all_bins, portions.tolist(), strict=True)]

    is_faint = size < tuning.FAINT_SIGMAS * oracle.sigma / np.sqrt(portions * tuning.SEARCH_PART)
    is_faint &= np.array([_sliver(variable) > 0 for variable in variables]) & (rare_shares >= tuning.SPARSE_SHARE)
    in_sliver, searches = in_sliver | is_faint, {}
    for index, variable in enumerate(variables):
        bins = domains.magnitude_bins(variable) if in_sliver[index] else search_bins(variable, rare_shares[index])
        if bins:
            searches[index] = histogram(bins, portions[index] * tuning.SEARCH_PART)
    for index, noisy in zip(searches, oracle.measure("column ranges", list(searches.values())), strict=True):
        targets[index] = _after_search(targets[index], noisy, rare_shares[index], in_sliver[index])
        if is_faint[index]:
            targets[index] = _narrowed_to_bulk(targets[index], noisy, size)
    return oracle.choose("targets", targets)


def _find_sparse(oracle: Oracle, variables: Sequence[Variable], portions: Floats, size: int) -> tuple[Floats, Mask]:
    """Each variable's share of rare values (1 unless it is sparse), and whether most lie in a sliver of its bounds."""
    asked = {}
    for index, variable in enumerate(variables):
        if may_be_sparse(variable) or _sliver(variable):
            sides = [-_sliver(variable), _sliver(variable)] if _sliver(variable) else []
            bins = _cut_at(variable, [*sign_bins(variable).cuts, *sides])
            asked[index] = histogram(bins, portions[index] * tuning.NULLS_PART)
    rare_shares, in_sliver = np.ones(len(variables)), np.zeros(len(variables), np.bool_)
    for index, noisy in zip(asked, oracle.measure("nulls and zeros", list(asked.values())), strict=True):
        bins, sums, least = noisy.bins, noisy.noisy_sums, tuning.SURE_SIGMAS * noisy.sigma
        rare = rare_count(bins, sums)
        if sums.sum() - rare > max(rare, least):
            rare_shares[index] = max(rare, noisy.sigma) / size
        is_small = np.maximum(-bins.edges[:-1], bins.edges[1:]) <= _sliver(bins.variable)
        in_sliver[index] = sums[:-1][is_small & ~domains.is_zero(bins)].sum() > max(rare / 2, least)
    return rare_shares, in_sliver


def histogram(bins: Bins, portion: float) -> Query:
    """The query for one count in each bin."""
    return Query((bins,), (Contrast.of_groups(np.arange(bins.size)),), float(portion))


def may_be_sparse(variable: Variable) -> bool:
    """Whether a variable can be null, or zero in a wide range."""
    return variable.nullable or _has_wide_zero(variable)


def sign_bins(variable: Variable) -> Bins:
    """One bin for all values or, in a wide range that holds zero, one for each sign."""
    return _cut_at(variable, [0, *just_above(variable, np.zeros(1))] if _has_wide_zero(variable) else [])


def rare_count(bins: Bins, counts: Floats) -> float:
    """The number of values that are neither null nor in a bin of zeros."""
    return float(counts[:-1][~domains.is_zero(bins)].sum())


def with_more_for_sparse(portions: Floats, rare_shares: Floats) -> Floats:
    """The portions, raised for sparse variables, in which the same noise is a larger error."""
    extra = np.where(rare_shares < tuning.SPARSE_SHARE, portions * (rare_shares ** (-2 / 3) - 1), 0)
    return portions + extra / max(1, extra.sum() / tuning.MOST_FOR_SPARSE)


def needs_range(variable: Variable, rare_share: float) -> bool:
    """Whether the bounds are so far apart that the values could be lost between them."""
    reach = max(-variable.low, variable.high)
    if not variable.is_ordered or variable.high - variable.low < reach / 2:  # magnitudes would tell nothing
        return False
    if rare_share < tuning.SPARSE_SHARE:
        return reach > tuning.LOOSE_BOUNDS[variable.nullable]
    return reach > tuning.VAST_BOUNDS.get(variable.part, math.inf)


def search_bins(variable: Variable, rare_share: float) -> Bins | None:
    """The bins in which to search for a variable's values, or None if they cannot be missed."""
    if needs_range(variable, rare_share):
        return domains.magnitude_bins(variable)
    return sign_bins(variable) if rare_share < tuning.SPARSE_SHARE else None


def is_too_faint(variable: Variable, found_count: float, sigma: float) -> bool:
    """Whether a search found so few values that the variable is better released as nulls."""
    return variable.nullable and bool(found_count < tuning.LEAST_VALUE_SIGMAS * sigma)


def _cut_at(variable: Variable, cuts: Sequence[float]) -> Bins:
    return Bins.at(variable, np.unique([cut for cut in cuts if variable.low < cut <= variable.high]).astype(float))


def _sliver(variable: Variable) -> float:
    """The magnitude under which values would be lost in the variable's bounds, or 0 if it allows none so small."""
    sliver = tuning.SLIVER * max(-variable.low, variable.high)
    is_allowed = variable.low < sliver and variable.high > -sliver and sliver > variable.is_whole
    return sliver if variable.is_ordered and variable.part == "value" and is_allowed else 0.0


def _has_wide_zero(variable: Variable) -> bool:
    is_wide = variable.is_ordered and (not variable.is_whole or variable.high - variable.low >= FEW_BINS)
    return is_wide and variable.part == "value" and variable.low <= 0 <= variable.high


def _bins_within(variable: Variable, low: float, high: float) -> Bins:
    """The finest bins of a narrower range. Special values keep their own, wherever they lie."""
    if not variable.ordinary:
        return finest_bins(replace(variable, low=low, high=high))
    low, high = np.clip([low, high], *variable.ordinary).tolist()
    ends = (low, high, *variable.special)
    return finest_bins(replace(variable, low=min(ends), high=max(ends), ordinary=(low, high)))


def _narrowed_to_bulk(target: Target, noisy: NoisyTable, size: int) -> Target:
    """The target on the range of the shortest run of magnitudes that holds most records, and of any that stand out.

    That there are `size` records is known, so such a run need not stand out of the noise on its own.
    """
    bins, counts = noisy.bins, noisy.noisy_sums[:-1] * ~domains.is_zero(noisy.bins)
    wanted = tuning.BULK_SHARE * (size - (noisy.noisy_sums - np.append(counts, 0)).clip(0).sum())
    for length in range(1, tuning.LONGEST_BULK + 1):
        sums = np.convolve(counts, np.ones(length), "valid")
        if sums.max() > max(wanted, tuning.SURE_SIGMAS * noisy.sigma * math.sqrt(length)):
            occupied = domains.occupied_bins(bins, noisy.noisy_sums, noisy.sigma)
            occupied |= counts > tuning.SURE_SIGMAS * noisy.sigma
            occupied[sums.argmax() : sums.argmax() + length] = True
            low, high = domains.occupied_range(bins, occupied) or (bins.variable.low, bins.variable.high)
            return replace(target, bins=_bins_within(bins.variable, low, high))
    return target


def _after_search(target: Target, noisy: NoisyTable, rare_share: float, in_sliver: bool) -> Target:
    """The target with what the search found: nothing, or the number of rare values and the range to clamp them to."""
    bins, variable = noisy.bins, target.bins.variable
    occupied, counted = domains.occupied_bins(bins, noisy.noisy_sums, noisy.sigma), ~domains.is_zero(bins)
    if not in_sliver and is_too_faint(variable, noisy.noisy_sums[:-1][occupied].sum(), noisy.sigma):
        return replace(target, is_null=True)
    nearest_zero = min(max(0.0, variable.low), variable.high)  # for a column that may not be null
    low, high = domains.occupied_range(bins, occupied) or (nearest_zero, nearest_zero)
    narrowed = _bins_within(variable, low, high)
    if needs_range(variable, rare_share):
        target = replace(target, bins=narrowed)
        counted &= occupied
    elif in_sliver and (occupied & counted).any():  # the bounds stay, since a thin tail may reach them
        target = replace(target, bins=_cut_at(variable, [*narrowed.cuts, *target.bins.cuts]))
    if rare_share < tuning.SPARSE_SHARE and counted.any():
        count, sigma = max(float(noisy.noisy_sums[:-1][counted].sum()), 1), noisy.sigma * math.sqrt(counted.sum())
        target = replace(target, sparse_count=count, sparse_sigma=sigma, skips_zero=bool(domains.is_zero(bins).any()))
    return replace(target, portion=target.portion * (1 - tuning.SEARCH_PART))
