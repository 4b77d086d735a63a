"""How much of the budget each variable's own distribution gets, and the error to expect. No record is needed."""

import math
from collections.abc import Sequence

import numpy as np

from privgeo_tasks.contract import Column, Contract
from privgeo_tasks.measurements.axes import Bins
from privgeo_tasks.measurements.records import Floats
from privgeo_tasks.measurements.tables import records_moved
from privgeo_tasks.measurements.variables import take_apart
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.privacy.measurement import Measurement
from privgeo_tasks.synthesis.attributes import grids

MARGIN_FACTOR = 1.9
MARGIN_PORTIONS = (0.02, 0.3)
OUTLINE, HEAPS = 0.1, 0.2  # of a wide variable's portion
QUANTILE_ROUNDS = {"first column quantiles": 0.2, "column quantiles": 0.5}
SPAN_FACTOR = 1.3
FEW_BINS = 26  # up to here, one plain histogram does it all
WIDE_ERROR = 8  # in σ, for all three rounds together
MOST_COSTLY_CATEGORIES = 100  # beyond this, most are too rare for more budget to help
RARE_ERROR = 0.7  # of the share of a category that is lost in the noise
UNDECLARED = {"bounds": (0.0, 1000.0), "values": tuple("abcdefghij")}  # stand-ins, for a forecast


def is_wide(bins: Bins) -> bool:
    return bins.variable.is_ordered and bins.size > FEW_BINS


def margin_portions(all_bins: Sequence[Bins], whole_sigma: float, size: int) -> Floats:
    """Margins gain from budget faster than links do, so they need less of it as the records grow.

    Among them, errors of the form c × σ have their least sum when portions go as c^(2/3).
    """
    claims: Floats = np.array([_error_in_sigmas(bins) for bins in all_bins]) ** (2 / 3)
    noise = whole_sigma * claims.sum() ** 1.5 / len(claims) / size  # the mean error, given the whole charge
    # A narrow table has few links to pay for.
    portion = MARGIN_FACTOR * math.sqrt(noise) * (1 + 1 / len(claims))
    return claims * float(np.clip(portion, *MARGIN_PORTIONS) / claims.sum())


def span_count(sigma: float) -> int:
    """More spans follow the shape more closely, but their noise adds up along the distribution."""
    return int(np.clip(SPAN_FACTOR / math.sqrt(sigma), 4, 128))


def expected_distance(is_ordered: bool, shares: Floats, sigma: float) -> float:
    """The KS or total variation that noise seldom exceeds, where each of these shares is measured with `sigma`."""
    drift = sigma * math.sqrt(len(shares))
    if is_ordered:
        return min(1.5 * drift, 1.0)
    errors = np.minimum(0.4 * sigma, RARE_ERROR * shares)
    return min(float(errors.sum() + 0.6 * sigma * math.sqrt(min(len(shares), 1 / sigma))), 1.0)


def forecast(contract: Contract, charge: Charge, size: int) -> dict[str, float]:
    """Each column's `expected_distance` in a release of so many rows, were its values evenly spread."""
    columns = {name: _with_stand_in(column) for name, column in contract.columns.items()}
    all_bins = [grids.finest_bins(each) for name, column in columns.items() for each in take_apart(name, column)]
    whole_sigma = Measurement("forecast", charge.name, 1, records_moved(contract)).scale(charge)
    distances: dict[str, float] = {}
    for bins, portion in zip(all_bins, margin_portions(all_bins, whole_sigma, size), strict=True):
        sigma = whole_sigma / size / math.sqrt(portion * (max(QUANTILE_ROUNDS.values()) if is_wide(bins) else 1))
        count = span_count(sigma) if is_wide(bins) else bins.size
        distance = expected_distance(bins.variable.is_ordered, np.full(count, 1 / count), sigma)
        distances.setdefault(bins.variable.column, distance)
    return distances


def _error_in_sigmas(bins: Bins) -> float:
    if is_wide(bins):
        return WIDE_ERROR
    return 0.87 * math.sqrt(bins.size) if bins.variable.is_ordered else 0.4 * min(bins.size, MOST_COSTLY_CATEGORIES)


def _with_stand_in(column: Column) -> Column:
    key = "bounds" if column.is_ordered else "values"
    return column if column.has_domain else column.model_copy(update={key: UNDECLARED[key]})
