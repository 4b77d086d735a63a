"""Estimating the number of records in each area from noisy counts, by empirical Bayes."""

import numpy as np

from privgeo_tasks.common.arrays import Floats, Integers

# Choices, not fits. Any values are equally private.
NEIGHBOURS = 8  # on each side along the curve, whose counts say whether an area lies in a busy region
BAND_RATIO = 1.4  # the prior is flat within bands of counts, each this much wider than the last
BAND_PSEUDOCOUNT = 0.3  # keeps a prior that is fitted to few areas from ruling out any count
STEPS_PER_SCALE, REACH_SCALES = 3, 10  # how finely, and how far around a noisy count, true counts are tried
EM_ROUNDS = 200
SMALL_COUNT = 1.5  # estimates below this are pooled along the curve, since rounding each would lose most of them
LEAST_SCALE = 0.05


def rounded(counts: Floats, offsets: Floats | float = 0.5) -> Integers:
    """Round counts so that every run of them along the last axis keeps its sum, to within one."""
    return np.asarray(np.diff(np.floor(counts.cumsum(axis=-1) + offsets), prepend=0), np.int64)


def estimate_counts(noisy_counts: Integers, variance: float, total: float) -> Integers:
    """Estimate the counts of areas that are in the curve's order, by empirical Bayes (Laird 1978).

    Areas with equally busy surroundings share a prior, which is fitted to their noisy counts. A count that is well
    above the noise hardly moves, and a region with no records stays nearly empty.
    """
    window = np.ones(2 * NEIGHBOURS + 1)
    around = np.convolve(noisy_counts, window)[NEIGHBOURS:-NEIGHBOURS] - noisy_counts
    scale = max(np.sqrt(variance / 2), LEAST_SCALE)
    groups = np.log2(np.maximum(around / (2 * np.sqrt(NEIGHBOURS) * scale), 1)).astype(np.int64)
    means, doubts = np.empty((2, len(noisy_counts)))
    for group in np.unique(groups):
        members = groups == group
        means[members], doubts[members] = _posterior(noisy_counts[members], scale)
    # The total has no bias, so the counts that are most in doubt make up the difference.
    for _ in range(3):
        doubts *= means > 0
        means = np.maximum(means + (total - means.sum()) * doubts / max(doubts.sum(), 1e-9), 0)
    return rounded(np.where(means < SMALL_COUNT, means, np.rint(means)))


def _posterior(noisy_counts: Integers, scale: float) -> tuple[Floats, Floats]:
    """Return each true count's mean and variance, given Laplace noise and a prior that is fitted by EM."""
    seen, which, times = np.unique(noisy_counts, return_inverse=True, return_counts=True)
    step, reach = max(round(scale / STEPS_PER_SCALE), 1), STEPS_PER_SCALE * REACH_SCALES
    steps = np.maximum(seen // step, reach)[:, None] + np.arange(-reach, reach + 1)
    distances = np.abs(steps * step - seen[:, None])
    likelihoods = np.exp((distances.min(axis=1, keepdims=True) - distances) / scale)
    edges = np.unique(np.floor(BAND_RATIO ** np.arange(np.log(steps.max() + 2) / np.log(BAND_RATIO) + 2))) - 1
    bands, widths = np.searchsorted(edges, steps, "right") - 1, np.diff(edges)
    prior = np.ones(len(widths))
    for _ in range(EM_ROUNDS):
        chances = likelihoods * prior[bands]
        chances /= chances.sum(axis=1, keepdims=True)
        prior = (
            np.bincount(bands.ravel(), (chances * times[:, None]).ravel(), len(widths)) + BAND_PSEUDOCOUNT
        ) / widths
    means = (chances * steps).sum(axis=1)
    variances = (chances * (steps - means[:, None]) ** 2).sum(axis=1)
    return step * means[which], step**2 * variances[which]
