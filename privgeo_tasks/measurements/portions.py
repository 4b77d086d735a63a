"""How much of the budget each variable's own distribution gets. No record is needed."""

import math
from collections.abc import Sequence

import numpy as np

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Contract
from privgeo_tasks.measurements.axes import Bins
from privgeo_tasks.methods import method_of
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.privacy.measurement import Measurement

MARGINAL_FACTOR = 1.9
MARGINAL_PORTIONS = (0.02, 0.3)
FEW_BINS = 26  # up to here, one plain histogram does it all
WIDE_ERROR = 8  # in σ, for all three rounds together
MOST_COSTLY_CATEGORIES = 100  # beyond this, most are too rare for more budget to help


def is_wide(bins: Bins) -> bool:
    return bins.variable.is_ordered and bins.size > FEW_BINS


def whole_sigma(contract: Contract, charge: Charge) -> float:
    """The noise of a count that took the whole charge."""
    return Measurement("forecast", charge.name, 1, method_of(contract).neighbours.records_moved).scale(charge)


def marginal_portions(all_bins: Sequence[Bins], whole_sigma: float, size: int) -> Floats:
    """Marginals gain from budget faster than links do, so they need less of it as the records grow.

    Among them, errors of the form c × σ have their least sum when portions go as c^(2/3).
    """
    claims: Floats = np.array([_error_in_sigmas(bins) for bins in all_bins]) ** (2 / 3)
    noise = whole_sigma * claims.sum() ** 1.5 / len(claims) / size  # the mean error, given the whole charge
    # A narrow table has few links to pay for.
    portion = MARGINAL_FACTOR * math.sqrt(noise) * (1 + 1 / len(claims))
    return claims * float(np.clip(portion, *MARGINAL_PORTIONS) / claims.sum())


def _error_in_sigmas(bins: Bins) -> float:
    if is_wide(bins):
        return WIDE_ERROR
    return 0.87 * math.sqrt(bins.size) if bins.variable.is_ordered else 0.4 * min(bins.size, MOST_COSTLY_CATEGORIES)
