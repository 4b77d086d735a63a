"""Foresees which columns the noise would erase, so that a release can be refused before it spends anything.

Each check rehearses a mechanism's own rule on exact counts, with room to spare for the noise. What it returns is
for the custodian only.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.variables import Variable
from privgeo_tasks.common import parallel
from privgeo_tasks.common.arrays import Floats, Integers, Mask
from privgeo_tasks.confidential.mechanisms.domains import CHARGE, declare, value_threshold
from privgeo_tasks.confidential.snapshot import Snapshot
from privgeo_tasks.contract import Column, Contract
from privgeo_tasks.measurements import domains, search
from privgeo_tasks.measurements import marginal_tuning as tuning
from privgeo_tasks.measurements.axes import Bins
from privgeo_tasks.measurements.fine_bins import finest_bins
from privgeo_tasks.measurements.portions import marginal_portions, whole_sigma
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.privacy.plan import make_plan

SPARE_SIGMAS = 2
MOST_POOLED = 0.5  # of a column's values may become `other`
MOST_MISSED = 0.05  # of a column's values may lie beyond the range that is found
MOST_MISSED_OFF_MODE = 0.2  # the same, of those that differ from a value that most records share


def causes(contract: Contract, snapshot: Snapshot) -> list[str]:
    """Why each column would be lost, with the remedy. Columns under `accept.lost` are left out."""
    charges = {charge.name: charge for charge in make_plan(contract)}
    columns, reasons = dict(contract.columns), {}
    for name, measurement in declare(contract, charges).items():
        sigma = measurement.scale(charges[CHARGE])
        if columns[name].is_ordered:
            found, reason = _rehearse_bounds(snapshot, name, columns[name], sigma)
        else:
            threshold = value_threshold(sigma, contract.privacy.max_records, measurement.delta)
            found, reason = _rehearse_values(snapshot, name, columns[name], threshold, sigma)
        columns[name], reasons[name] = found.column, reason
    for name, reason in _marginal_losses(contract, columns, charges, snapshot):
        reasons[name] = reasons.get(name) or reason
    return [
        f"columns.{name}: {reason} To release it all the same, write `accept.lost: [{name}]`."
        for name, reason in reasons.items()
        if reason and name not in contract.accept.lost
    ]


def _rehearse_bounds(snapshot: Snapshot, name: str, column: Column, sigma: float) -> tuple[domains.Found, str | None]:
    """The bounds that would be found, and why they would cut off too much, if so."""
    seen = _Search.rehearse(snapshot, column, domains.unbounded_bins(name, column), sigma)
    found = domains.with_bounds(column, seen.bins, seen.exact_counts, seen.occupied)
    is_searched_again = found.column.bounds == type_of(column).widest_bounds
    return found, None if is_searched_again else seen.loss("Declare its `bounds`")


def _rehearse_values(
    snapshot: Snapshot, name: str, column: Column, threshold: int, sigma: float
) -> tuple[domains.Found, str | None]:
    """The categories that would be found, and why too few would be, if so."""
    from scipy.special import ndtr  # slow to load, and most contracts list their categories

    values, exact_counts = snapshot.count_texts(name)
    found = domains.with_values(column, values.filter(exact_counts >= threshold).to_pylist())
    chances = ndtr((exact_counts - threshold + 0.5) / sigma)
    pooled, doubt = exact_counts @ (1 - chances), math.sqrt(exact_counts**2 @ (chances * (1 - chances)))
    if pooled + SPARE_SIGMAS * doubt <= MOST_POOLED * exact_counts.sum():
        return found, None
    return found, (
        f"about {pooled / exact_counts.sum():.0%} of its values would become `other`, since a category needs about "
        f"{threshold:,} records to be found. List its `values`, group them more broadly, raise ε or remove the column."
    )


def _marginal_losses(
    contract: Contract, columns: Mapping[str, Column], charges: Mapping[str, Charge], snapshot: Snapshot
) -> Iterator[tuple[str, str | None]]:
    """For each column whose marginal must search for its values, why the search would fail, if it would."""
    variables = [variable for name, column in columns.items() for variable in type_of(column).variables(name)]
    rows = np.diff(snapshot.offsets).tolist()
    if not (variables and sum(rows)):
        return
    rare_shares = _rare_shares(snapshot, int(np.argmax(rows)), columns, variables)
    searched = {index: bins for index, bins in enumerate(map(search.search_bins, variables, rare_shares)) if bins}
    if not searched:
        return
    least_sigma = whole_sigma(contract, charges["attributes"])
    portions = marginal_portions([*map(finest_bins, variables)], least_sigma, sum(rows))
    # The mechanism shares out its budget by noisy counts, which may be too high.
    share_sigmas = least_sigma / np.sqrt(portions * tuning.NULLS_PART) / sum(rows)
    doubted = np.minimum(rare_shares + share_sigmas, tuning.SPARSE_SHARE * 0.99)
    portions = search.with_more_for_sparse(portions, np.where(rare_shares < tuning.SPARSE_SHARE, doubted, 1))
    for index, bins in searched.items():
        name, sigma = bins.variable.column, least_sigma / math.sqrt(portions[index] * tuning.SEARCH_PART)
        seen = _Search.rehearse(snapshot, columns[name], bins, sigma)
        found_count = seen.exact_counts[:-1][seen.occupied].sum()
        if search.is_too_faint(bins.variable, found_count - SPARE_SIGMAS * sigma, sigma):
            yield name, replace(seen, occupied=np.zeros_like(seen.occupied)).loss("Release more records at once")
        elif search.needs_range(bins.variable, rare_shares[index]):
            yield name, seen.loss("Narrow its `bounds`" if contract.columns[name].bounds else "Declare its `bounds`")


def _rare_shares(snapshot: Snapshot, part: int, columns: Mapping[str, Column], variables: Sequence[Variable]) -> Floats:
    """Each variable's share of rare values, in one part. If the largest part has many, the variable is not lost."""
    shares = np.ones(len(variables))
    asked = {index: variable for index, variable in enumerate(variables) if search.may_be_sparse(variable)}
    records = snapshot.records(part, {variable.column: columns[variable.column] for variable in asked.values()})
    for index, variable in asked.items():
        bins = search.sign_bins(variable)
        shares[index] = search.rare_count(bins, bins.count(records) / len(records))
    return shares


@dataclass(frozen=True)
class _Search:
    """What a search for a column's values would very likely find."""

    bins: Bins
    exact_counts: Floats
    on_mode: int  # how many values equal the median, which is the mode if most records share one value
    occupied: Mask

    @classmethod
    def rehearse(cls, snapshot: Snapshot, column: Column, bins: Bins, sigma: float) -> "_Search":
        parts = list(parallel.each(partial(_count_part, snapshot, column, bins), range(snapshot.parts)))
        exact_counts = np.sum([counts for counts, _ in parts], axis=0, dtype=float)
        occupied = domains.occupied_bins(bins, exact_counts, sigma, SPARE_SIGMAS)
        return cls(bins, exact_counts, sum(on_mode for _, on_mode in parts), occupied)

    def loss(self, remedy: str) -> str | None:
        """Why too many values would be missed, with the remedy, or None."""
        counts, is_found, starts = self.exact_counts[:-1], self.occupied, self.bins.edges[:-1]
        is_too_large = domains.is_too_large(self.bins)
        if bounds := domains.occupied_range(self.bins, self.occupied):
            is_found = is_found | ((bounds[0] <= starts) & (starts < bounds[1]) & ~is_too_large)
        present, missed, too_large = (int(counts[which].sum()) for which in (slice(None), ~is_found, is_too_large))
        allowed = min(MOST_MISSED * present, MOST_MISSED_OFF_MODE * (present - self.on_mode))
        if missed <= allowed:
            return None
        if too_large > allowed:
            return (
                f"{too_large:,} of its values are over 9e15, and too large to be held exactly as integers. "
                "Write `type: number`, or remove the column if it is an id."
            )
        if bounds is None:
            outcome = f"its {present:,} values are too few to be told from the noise, so it would hold none of them"
        else:
            outcome = (
                f"{missed:,} of its {present:,} values are too thinly spread to be told from the noise, "
                "so they would be clamped to the range of the rest"
            )
        return f"{outcome}. {remedy}, raise ε or remove the column."


def _count_part(snapshot: Snapshot, column: Column, bins: Bins, part: int) -> tuple[Integers, int]:
    """One partition's exact count in each bin, and how many of its values equal its median."""
    records = snapshot.records(part, {bins.variable.column: column})
    values = bins.variable.read(records)
    values = values[~np.isnan(values)]
    on_mode = np.count_nonzero(values == np.quantile(values, 0.5, method="lower")) if len(values) else 0
    return bins.count(records), int(on_mode)
