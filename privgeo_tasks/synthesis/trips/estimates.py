"""From noisy counts of trips to counts that trips can have."""

import itertools

import numpy as np
from scipy.optimize import isotonic_regression

from privgeo_tasks.common.arrays import Counts, Floats, Mask
from privgeo_tasks.synthesis.trips import tuning

DISPERSIONS = np.geomspace(0.01, 30, 15)  # the values among which the likeliest is taken
RETURN_CORRELATIONS = (0, 0.4, 0.7, 0.9)


def length_counts(noisy_counts: Counts, sigma: float, total: float) -> Floats:
    """The counts by length that sum to `total`, with the nearest running total that never falls (Hay et al. 2010).

    The shortest and longest bins are emptied while they could be noise, since a few stray long trips spoil the mean.
    The first bin, of round trips, stands apart from that.
    """
    moving = noisy_counts[1:]
    is_kept = np.append(True, _is_past_noise(moving, sigma) & _is_past_noise(moving[::-1], sigma)[::-1])
    kept = noisy_counts[is_kept]
    running = np.cumsum(kept + (total - kept.sum()) * _shares(np.maximum(kept, 1)))
    counts = np.zeros(len(noisy_counts))
    counts[is_kept] = np.diff(np.clip(isotonic_regression(running).x[:-1], 0, total), prepend=0, append=total)
    return counts


def _is_past_noise(noisy_counts: Counts, sigma: float) -> Mask:
    """Which bins come after the first run that holds next to nothing. The fullest bin always does."""
    excess = np.cumulative_sum(noisy_counts - tuning.FAINT_SIGMAS * sigma, include_initial=True)
    return np.arange(len(noisy_counts)) >= np.argmin(excess[: np.argmax(noisy_counts) + 1])


def _shares(counts: Counts) -> Floats:
    return np.asarray(counts / counts.sum())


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
