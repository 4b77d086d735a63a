"""From noisy counts of trips to counts that trips can have."""

import itertools

import numpy as np
from scipy.optimize import isotonic_regression

from privgeo_tasks.common.arrays import Counts, Floats
from privgeo_tasks.synthesis.trips import tuning

DISPERSIONS = np.geomspace(0.01, 30, 15)  # the values among which the likeliest is taken
RETURN_CORRELATIONS = (0, 0.4, 0.7, 0.9)


def length_counts(noisy_counts: Counts, total: float) -> Floats:
    """The counts by length that sum to `total`, with the nearest running total that never falls (Hay et al. 2010)."""
    running = np.cumsum(noisy_counts + (total - noisy_counts.sum()) / len(noisy_counts))
    rising: Floats = np.clip(isotonic_regression(running[:-1]).x, 0, total)
    return np.diff(rising, prepend=0, append=total)


def flow_counts(noisy_flows: Counts, sigma: float, expected: Floats) -> Floats:
    """Shrink noisy flows toward those that distance alone explains, by empirical Bayes.

    A flow's departure from `expected` is taken as normal, and as correlated with that of the flow the other way. Its
    variance and that correlation are those under which the noisy flows are likeliest.
    """
    residuals = noisy_flows - expected
    is_between_zones = ~np.eye(len(expected), dtype=bool)

    def posterior(dispersion: float, correlation: float) -> tuple[float, Floats]:
        """The deviance of the noisy flows, and the mean departures given them."""
        spread = np.sqrt(dispersion * expected**tuning.FLOW_VARIANCE_POWER)
        variance = spread**2 + expected + sigma**2
        covariance = correlation * spread * spread.T * is_between_zones
        determinant = variance * variance.T - covariance**2
        whitened = (variance.T * residuals - covariance * residuals.T) / determinant
        return float(np.sum(residuals * whitened + np.log(determinant) / 2)), residuals - sigma**2 * whitened

    fits = itertools.starmap(posterior, itertools.product(DISPERSIONS, RETURN_CORRELATIONS))
    _, departures = min(fits, key=lambda fit: fit[0])
    return np.maximum(expected + departures, 0)
