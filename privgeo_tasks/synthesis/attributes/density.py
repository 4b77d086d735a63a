"""Estimates of one variable's counts in its finest bins, from noisy counts."""

import math
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.measurements.records import Floats

FALSE_HEAPS = 0.02  # expected in one histogram from noise alone
KNOTS = 20  # by mass, and as many again evenly
BEND = 2.0  # how far the slope of the log density is expected to wander in one unit of stretched distance
NEWTON_STEPS = 15
ROUGHNESS = 0.25  # variance of a count around the smooth curve, per record and per σ
SMALL_SIGMAS = 6  # counts above this many σ need no prior
PRIOR_POINTS = 32
PRIOR_STEPS = 60


@dataclass(frozen=True)
class Spans:
    """Noisy counts of the values from each `low` up to, and without, its `high`."""

    lows: Floats
    highs: Floats
    noisy_counts: Floats
    sigmas: Floats

    @classmethod
    def between(cls, edges: Floats, noisy_counts: Floats, sigma: float) -> "Spans":
        return cls(edges[:-1], edges[1:], noisy_counts, np.full(len(noisy_counts), sigma))

    def __add__(self, other: "Spans") -> "Spans":
        return Spans(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def __getitem__(self, which: np.typing.NDArray[np.bool_]) -> "Spans":
        return Spans(*(field[which] for field in vars(self).values()))

    def stand_out(self) -> np.typing.NDArray[np.bool_]:
        return self.noisy_counts > self.sigmas * math.sqrt(2 * math.log(len(self.lows) / FALSE_HEAPS / 8))


def ordered_counts(bins: Spans, spans: Spans) -> Floats:
    """Bins that stand out of their noise keep their own count. A smooth curve through the spans fills the rest."""
    covers = ((spans.lows[:, None] <= bins.lows) & (bins.highs <= spans.highs[:, None])).astype(float)
    room = np.where(covers, (spans.noisy_counts + 2 * spans.sigmas)[:, None], np.inf).min(axis=0)
    heaps = bins.stand_out() & (bins.noisy_counts - 2 * bins.sigmas < room)
    counts, variances = np.where(heaps, bins.noisy_counts, 0), np.where(heaps, bins.sigmas**2, 0)
    if not heaps.all():
        rest = spans.noisy_counts - covers @ counts
        sigmas = np.sqrt(spans.sigmas**2 + covers @ variances)
        counts = counts + _smooth(bins, covers, ~heaps, counts, rest, sigmas)
    variances = np.where(heaps, variances, ROUGHNESS * spans.sigmas.min() * counts)
    covariance = (covers * variances) @ covers.T + np.diag(spans.sigmas**2)
    counts += variances * (np.linalg.solve(covariance, spans.noisy_counts - covers @ counts) @ covers)
    return counts.clip(0)


def _smooth(
    bins: Spans, covers: Floats, free: np.typing.NDArray[np.bool_], heaped: Floats, noisy_counts: Floats, sigmas: Floats
) -> Floats:
    """A log density that is nearly straight in stretched distance, so that tails fall off as powers."""
    clear = np.where(noisy_counts > 2 * sigmas, noisy_counts, 0) / np.maximum(covers @ free, 1)
    rough = free * (clear @ covers) / covers.sum(axis=0) + 1e-9
    body = np.cumsum(rough + np.minimum(heaped, (rough + heaped).sum() / KNOTS))
    lower, centre, upper = np.searchsorted(body, body[-1] * np.array([0.25, 0.5, 0.75]))
    spread = max((bins.highs[upper] - bins.lows[lower]) / 2, (bins.highs[-1] - bins.lows[0]) * 1e-12)
    lows, highs = (np.arcsinh((edge - bins.lows[centre]) / spread) for edge in (bins.lows, bins.highs))
    middles, widths = (lows + highs) / 2, (highs - lows) * free

    by_mass = middles[np.searchsorted(body, body[-1] * (np.arange(KNOTS) + 0.5) / KNOTS)]
    knots = np.unique(np.round([*by_mass, *np.linspace(lows[0], highs[-1], KNOTS)], 2))
    tents = np.array([np.interp(middles, knots, unit) for unit in np.eye(len(knots))]).T
    slopes = np.diff(np.eye(len(knots)), axis=0) / np.diff(knots)[:, None]
    bends = np.diff(slopes, axis=0) / (BEND * np.sqrt((knots[2:] - knots[:-2]) / 2))[:, None]
    penalty = bends.T @ bends + 1e-4 * np.eye(len(knots))

    heights = np.log(max(rough.sum(), sigmas.min()) / 2) - np.abs(knots)
    for _ in range(NEWTON_STEPS):
        counts = widths * np.exp(tents @ heights)
        jacobian = (covers * counts) @ tents / sigmas[:, None]
        gradient = (noisy_counts - covers @ counts) / sigmas @ jacobian - penalty @ heights
        step = np.linalg.solve(jacobian.T @ jacobian + penalty + 0.01 * np.eye(len(knots)), gradient)
        heights += step / max(1, step.max())
    smooth: Floats = widths * np.exp(tents @ heights)
    return smooth


def category_counts(noisy_counts: Floats, sigma: float) -> Floats:
    """Posterior means, under the prior that best explains the small counts (Kiefer and Wolfowitz 1956).

    Clipping at zero would hand thousands of empty categories a share of the noise each.
    """
    counts, small = noisy_counts.copy(), noisy_counts < SMALL_SIGMAS * sigma
    if small.any():
        candidates = sigma * (SMALL_SIGMAS + 2) * np.linspace(0, 1, PRIOR_POINTS) ** 2
        likelihoods = np.exp(-(((noisy_counts[small, None] - candidates) / sigma) ** 2) / 2)
        prior = np.full(PRIOR_POINTS, 1 / PRIOR_POINTS)
        for _ in range(PRIOR_STEPS):
            prior *= (1 / (likelihoods @ prior)) @ likelihoods / len(likelihoods)
        counts[small] = likelihoods @ (prior * candidates) / (likelihoods @ prior)
    return counts
