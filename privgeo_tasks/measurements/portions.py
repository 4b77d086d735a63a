"""How much of the budget each variable's own distribution gets. No record is needed."""

import math
from collections.abc import Sequence

import numpy as np

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Contract
from privgeo_tasks.measurements import marginal_tuning as tuning
from privgeo_tasks.measurements.axes import Bins
from privgeo_tasks.methods import method_of
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.privacy.measurement import Measurement

FEW_BINS = 26  # an ordered variable with no more bins than this gets one plain histogram


def is_wide(bins: Bins) -> bool:
    """Whether a variable is ordered and has so many bins that it is measured in several rounds."""
    return bins.variable.is_ordered and bins.size > FEW_BINS


def whole_sigma(contract: Contract, charge: Charge) -> float:
    """The noise of a count that took the whole charge."""
    return Measurement("forecast", charge.name, 1, method_of(contract).neighbours.records_moved).scale(charge)


def marginal_portions(all_bins: Sequence[Bins], whole_sigma: float, size: int) -> Floats:
    """The portion of the charge for each variable's marginal.

    Marginals gain from budget faster than links do, so they need less of it as the records grow. Among them, errors
    of the form c × σ have their least sum when portions go as c^(2/3).
    """
    claims: Floats = np.array([_error_in_sigmas(bins) for bins in all_bins]) ** (2 / 3)
    noise = whole_sigma * claims.sum() ** 1.5 / len(claims) / size  # the mean error, given the whole charge
    # A narrow table has few links to pay for.
    portion = tuning.MARGINAL_FACTOR * math.sqrt(noise) * (1 + 1 / len(claims))
    return claims * float(np.clip(portion, *tuning.MARGINAL_PORTIONS) / claims.sum())


def _error_in_sigmas(bins: Bins) -> float:
    """The KS or total variation to expect of a marginal, over the σ of one share."""
    if is_wide(bins):
        return tuning.WIDE_ERROR
    if bins.variable.is_ordered:
        return tuning.ORDERED_ERROR * math.sqrt(bins.size)
    return tuning.CATEGORY_ERROR * min(bins.size, tuning.MOST_COSTLY_CATEGORIES)
