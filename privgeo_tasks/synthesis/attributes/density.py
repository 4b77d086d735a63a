"""Estimates of one variable's counts in its finest bins, from noisy counts."""

import math
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.common.arrays import Floats, Mask

FALSE_HEAPS = 0.02  # expected in one histogram from noise alone
HEAP_SUPPORT = 0.6  # of a heap, that every span around it must have room for
KNOTS = 20  # by mass, and as many again evenly
BEND = 4.0  # how far the slope of the log density is expected to wander in one unit of stretched distance
DROOP = 6.0  # how far it is expected to fall: an invented outlier does more harm than a lost one
NEAR_KNOTS = (-4, -3, -2, 2, 3, 4)
FAR_START = 30  # times a density that falls steeply from the body: the most that the near fit starts with
FAR_EVIDENCE = 14  # in squared σ, by which a fit with far records must be the better one
BLOCKS_PER_KNOT = 4
NEWTON_STEPS = 12
DAMPING = 0.1
MARK_NARROWNESS = 5  # a round number's bin is this many times narrower than the gap after it
ROUNDNESS_SIGMAS = 3
MOST_ROUNDNESS = 0.99
TAIL_SIGMAS = 4
TAIL_DAMPING = 2.0
ROUGHNESS = 0.5  # variance of a count around the smooth curve, per record and per σ
SMALL_SIGMAS = 6  # counts above this many σ need no prior
DOUBTFUL_SIGMAS = 1.5  # a total of rare values under this is taken for noise
LEAST_TOTAL_SIGMAS = 0.1
PRIOR_POINTS = 32
PRIOR_STEPS = 60
PRIOR_COUNTS = 2  # how many counts the belief that small ones are log-uniform is worth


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

    def __getitem__(self, which: Mask) -> "Spans":
        return Spans(*(field[which] for field in vars(self).values()))

    def stand_out(self) -> Mask:
        return self.noisy_counts > self.sigmas * math.sqrt(2 * math.log(len(self.lows) / FALSE_HEAPS / 8))


def ordered_counts(bins: Spans, spans: Spans) -> Floats:
    """Bins that stand out of their noise keep their own count. A smooth curve through the spans fills the rest."""
    covers = ((spans.lows[:, None] <= bins.lows) & (bins.highs <= spans.highs[:, None])).astype(float)
    room = np.where(covers, (spans.noisy_counts + 2 * spans.sigmas)[:, None], np.inf).min(axis=0)
    heaps = bins.stand_out() & (bins.noisy_counts * HEAP_SUPPORT < room)
    heaped, variances = np.where(heaps, bins.noisy_counts, 0), np.where(heaps, bins.sigmas**2, 0)
    rest = Spans(
        spans.lows, spans.highs, spans.noisy_counts - covers @ heaped, np.sqrt(spans.sigmas**2 + covers @ variances)
    )
    rough = _rough(rest, covers * ~heaps)
    body = np.cumsum(rough + np.minimum(heaped, (rough + heaped).sum() / KNOTS))
    edges = _stretched(np.append(bins.lows, bins.highs[-1]), body)
    counts = _with_round_numbers(heaped + _smooth(edges, body, rough, ~heaps, rest, covers), bins, heaps)

    # What the curve is too stiff to follow is made up in proportion to the counts.
    variances = np.where(heaps, variances, ROUGHNESS * spans.sigmas.min() * counts)
    covariance = (covers * variances) @ covers.T + np.diag(spans.sigmas**2)
    counts += variances * (np.linalg.solve(covariance, spans.noisy_counts - covers @ counts) @ covers)
    confirmed = heaps & (counts > HEAP_SUPPORT * heaped)
    return _with_light_tails(counts.clip(0), edges, TAIL_SIGMAS * spans.sigmas.min(), confirmed)


def _rough(spans: Spans, covers: Floats) -> Floats:
    """Each span, less some of its noise, spread evenly over its bins. The narrowest has the most say."""
    per_bin = 1 / np.maximum(covers.sum(axis=1), 1)
    trimmed = (spans.noisy_counts - spans.sigmas).clip(0)
    rough: Floats = trimmed * per_bin**2 @ covers / (per_bin @ covers + 1e-12) + 1e-9
    return rough


def _stretched(edges: Floats, body: Floats) -> Floats:
    """Distance from the median: even between the quartiles, and logarithmic far beyond them."""
    lower, centre, upper = np.searchsorted(body, body[-1] * np.array([0.25, 0.5, 0.75]))
    spread = max((edges[upper + 1] - edges[lower]) / 2, (edges[-1] - edges[0]) * 1e-30)
    stretched: Floats = np.arcsinh((edges - edges[centre]) / spread)
    return stretched


def _smooth(edges: Floats, body: Floats, rough: Floats, free: Mask, spans: Spans, covers: Floats) -> Floats:
    """A log density that is nearly straight in stretched distance, so that tails fall off as powers."""
    middles, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges) * free
    by_mass = middles[np.searchsorted(body, body[-1] * (np.arange(KNOTS) + 0.5) / KNOTS)]
    knots = np.unique(np.round([*by_mass, *np.linspace(edges[0], edges[-1], KNOTS), *NEAR_KNOTS], 2))
    gaps = (knots[2:] - knots[:-2]) / 2
    slopes = np.diff(np.eye(len(knots)), axis=0) / np.diff(knots)[:, None]
    bends = np.diff(slopes, axis=0) / (BEND * np.sqrt(gaps))[:, None]
    stiffness = bends.T @ bends + DAMPING * np.eye(len(knots))
    droop = DROOP * (np.abs(knots[1:-1]) <= NEAR_KNOTS[-1]) * np.sqrt(gaps) / BEND

    # Neighbouring bins that lie in the same spans and close together are fitted as one block.
    positions = np.interp(middles, knots, np.arange(len(knots)))
    differs = np.diff(covers).any(axis=0) | (np.diff(np.floor(positions * BLOCKS_PER_KNOT)) > 0)
    starts = np.flatnonzero(np.append(True, differs))
    block_widths = np.add.reduceat(widths, starts)
    block_positions = np.add.reduceat(widths * positions, starts) / (block_widths + 1e-300)
    tents = (1 - np.abs(block_positions[:, None] - np.arange(len(knots)))).clip(0)
    in_sigmas, noisy = covers[:, starts] / spans.sigmas[:, None], spans.noisy_counts / spans.sigmas

    def descend(heights: Floats) -> tuple[float, Floats]:
        for _ in range(NEWTON_STEPS):
            jacobian = (in_sigmas * (block_widths * np.exp(tents @ heights))) @ tents
            misfits, strains = noisy - jacobian.sum(axis=1), bends @ heights + droop
            step = np.linalg.solve(jacobian.T @ jacobian + stiffness, misfits @ jacobian - strains @ bends)
            heights = heights + step / max(1, step.max())
        return misfits @ misfits + strains @ strains, heights

    # A wide span's records may lie near the rest or far out, and no step leads from one to the other. Try both.
    falling = np.exp(-2 * np.abs(knots))
    far = np.add.reduceat(rough, starts) @ tents / (block_widths @ tents + 0.01) + spans.sigmas.min() * falling
    near = np.minimum(far, FAR_START * (body[-1] + spans.sigmas.min()) * falling)
    (near_cost, near_heights), (far_cost, far_heights) = descend(np.log(near)), descend(np.log(far))
    heights = far_heights if far_cost + FAR_EVIDENCE < near_cost else near_heights
    smooth: Floats = widths * np.exp(np.interp(middles, knots, heights))
    return smooth


def _with_round_numbers(counts: Floats, bins: Spans, heaps: Mask) -> Floats:
    """Round numbers that are each too faint to stand out may together show what part of the records they hold."""
    widths = bins.highs - bins.lows
    marks = np.flatnonzero((widths[:-1] * MARK_NARROWNESS < widths[1:]) & ~heaps[:-1])
    gaps = marks + 1
    totals = counts[marks] + counts[gaps]
    on_marks, in_gaps = (float(totals @ bins.noisy_counts[which]) for which in (marks, gaps))
    if on_marks > ROUNDNESS_SIGMAS * np.linalg.norm(totals * bins.sigmas[marks]):
        part = min(on_marks / (on_marks + max(in_gaps, 0)), MOST_ROUNDNESS)
        beside_heap = np.minimum(counts[gaps] * part / (1 - part), ROUNDNESS_SIGMAS * bins.sigmas[marks])
        counts[marks] = np.where(heaps[gaps], beside_heap, totals * part)
        counts[gaps] = np.where(heaps[gaps], counts[gaps], totals * (1 - part))
    return counts


def _with_light_tails(counts: Floats, edges: Floats, doubtful: float, heaps: Mask) -> Floats:
    """The last few records of a tail cannot be told from noise, and one invented outlier can ruin a mean."""
    below, middles = np.cumsum(counts), (edges[1:] + edges[:-1]) / 2
    doubtful = min(doubtful, below[-1] / 4)
    first, last = np.searchsorted(below[:-1], [doubtful, below[-1] - doubtful])
    for tail, inner in ((slice(first), middles[first]), (slice(last + 1, None), middles[last])):
        spread = counts[tail] * ~heaps[tail]
        damped = spread * np.exp(-TAIL_DAMPING * (middles[tail] - inner) ** 2)
        counts[tail] += damped * min(spread.sum() / (damped.sum() + 1e-300), 2) - spread
    return counts


def category_counts(noisy_counts: Floats, sigma: float) -> Floats:
    """Posterior means, under the prior that best explains the small counts (Kiefer and Wolfowitz 1956).

    Clipping at zero would hand thousands of empty categories a share of the noise each. A few small counts cannot
    teach a prior, so it leans on a log-uniform one, under which noise alone seldom makes a rare value common.
    """
    counts, small = noisy_counts.copy(), noisy_counts < SMALL_SIGMAS * sigma
    if small.any():
        candidates = sigma * (SMALL_SIGMAS + 2) * np.linspace(0, 1, PRIOR_POINTS) ** 2
        likelihoods = np.exp(-(((noisy_counts[small, None] - candidates) / sigma) ** 2) / 2)
        belief = 1 / (np.arange(PRIOR_POINTS) + 0.5)
        prior = belief = belief * PRIOR_COUNTS / belief.sum()
        for _ in range(PRIOR_STEPS):
            prior = prior * ((1 / (likelihoods @ prior)) @ likelihoods) + belief
        means = likelihoods @ (prior * candidates) / (likelihoods @ prior)
        total = credible_total(noisy_counts[small].sum(), sigma * math.sqrt(len(means)))
        counts[small] = means * min(1, total / means.sum())
    return counts


def credible_total(noisy_total: float, sigma: float) -> float:
    """The total of some rare values, shrunk to almost nothing where noise alone could have given it."""
    doubt = (DOUBTFUL_SIGMAS * sigma / max(noisy_total, sigma)) ** 4
    return float(max(noisy_total * max(1 - doubt, 0), LEAST_TOTAL_SIGMAS * sigma))
