"""How finely each variable's own distribution is measured, and the error to expect. No record is needed."""

import math

import numpy as np

from privgeo_tasks.columns import type_of
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Column, Contract
from privgeo_tasks.measurements import marginal_tuning as tuning
from privgeo_tasks.measurements.fine_bins import finest_bins
from privgeo_tasks.measurements.portions import is_wide, marginal_portions, whole_sigma
from privgeo_tasks.privacy.accounting import Charge

ASSUMED_DOMAINS = {"bounds": (0.0, 1000.0), "values": tuple("abcdefghij")}


def span_count(sigma: float) -> int:
    """How many spans to measure. More follow the shape better, but their noise adds up along the distribution."""
    return int(np.clip(tuning.SPAN_FACTOR / math.sqrt(sigma), *tuning.SPAN_COUNTS))


def expected_distance(is_ordered: bool, shares: Floats, sigma: float) -> float:
    """The KS or total variation that noise seldom exceeds, where each of these shares is measured with `sigma`."""
    if is_ordered:
        return min(tuning.KS_DRIFTS * (sigma * math.sqrt(len(shares))), 1.0)
    errors = np.minimum(tuning.CATEGORY_ERROR * sigma, tuning.RARE_ERROR * shares)
    return min(float(errors.sum() + tuning.CATEGORY_MARGIN * sigma * math.sqrt(min(len(shares), 1 / sigma))), 1.0)


def forecast(contract: Contract, charge: Charge, size: int) -> dict[str, float]:
    """Each column's `expected_distance` in a release of so many rows, were its values evenly spread."""
    columns = {name: _with_assumed_domain(column) for name, column in contract.columns.items()}
    all_bins = [finest_bins(each) for name, column in columns.items() for each in type_of(column).variables(name)]
    least_sigma = whole_sigma(contract, charge)
    distances: dict[str, float] = {}
    for bins, portion in zip(all_bins, marginal_portions(all_bins, least_sigma, size), strict=True):
        best_part = max(tuning.QUANTILE_ROUNDS.values()) if is_wide(bins) else 1
        sigma = least_sigma / size / math.sqrt(portion * best_part)
        count = span_count(sigma) if is_wide(bins) else bins.size
        distance = expected_distance(bins.variable.is_ordered, np.full(count, 1 / count), sigma)
        distances.setdefault(bins.variable.column, distance)
    return distances


def _with_assumed_domain(column: Column) -> Column:
    """The column, with a typical domain if it declares none."""
    key = "bounds" if column.is_ordered else "values"
    return column if column.has_domain else column.model_copy(update={key: ASSUMED_DOMAINS[key]})
