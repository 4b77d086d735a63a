"""Estimates of one variable's counts in its finest bins, from noisy counts."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from privgeo_tasks.common.arrays import Floats, Mask
from privgeo_tasks.synthesis.attributes import tuning

BLOCKS_PER_KNOT = 4
NEWTON_STEPS = 12
CLIFF_RATIO = 4  # of the last point mass to all that lies beyond it
DAMPING = 0.1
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

    def __getitem__(self, which: Mask) -> "Spans":
        return Spans(*(field[which] for field in vars(self).values()))

    def stand_out(self) -> Mask:
        """Which counts are too large to be noise."""
        return self.noisy_counts > self.sigmas * math.sqrt(2 * math.log(len(self.lows) / tuning.FALSE_POINT_MASSES / 8))


def ordered_counts(bins: Spans, spans: Spans) -> Floats:
    """Estimate an ordered variable's count in each bin, from noisy counts of the bins and of wider spans.

    Point masses, the bins that stand out of their noise, keep their own count. A smooth curve fills the rest.
    """
    covers = ((spans.lows[:, None] <= bins.lows) & (bins.highs <= spans.highs[:, None])).astype(float)
    upper_bounds = np.where(covers, (spans.noisy_counts + 2 * spans.sigmas)[:, None], np.inf).min(axis=0)
    is_point_mass = bins.stand_out() & (bins.noisy_counts * tuning.POINT_MASS_SUPPORT < upper_bounds)
    point_counts, variances = np.where(is_point_mass, bins.noisy_counts, 0), np.where(is_point_mass, bins.sigmas**2, 0)
    rest_sigmas = np.sqrt(spans.sigmas**2 + covers @ variances)
    rest = Spans(spans.lows, spans.highs, spans.noisy_counts - covers @ point_counts, rest_sigmas)
    rough = _rough_counts(rest, covers * ~is_point_mass)
    cumulative = np.cumsum(rough + np.minimum(point_counts, (rough + point_counts).sum() / tuning.KNOTS))
    edges = _stretched_edges(np.append(bins.lows, bins.highs[-1]), cumulative)
    smooth = _fit_curve(edges, cumulative, rough, ~is_point_mass, rest, covers)
    counts = _with_round_numbers(point_counts + smooth, bins, is_point_mass)

    # What the curve is too stiff to follow is made up in proportion to the counts.
    variances = np.where(is_point_mass, variances, tuning.ROUGHNESS * spans.sigmas.min() * counts)
    covariance = (covers * variances) @ covers.T + np.diag(spans.sigmas**2)
    counts += variances * (np.linalg.solve(covariance, spans.noisy_counts - covers @ counts) @ covers)
    confirmed = is_point_mass & (counts > tuning.POINT_MASS_SUPPORT * point_counts)
    doubtful = tuning.TAIL_SIGMAS * spans.sigmas.min()
    return _with_light_tails(_with_sharp_ends(counts.clip(0), doubtful, confirmed), bins, edges, doubtful, confirmed)


def _rough_counts(spans: Spans, covers: Floats) -> Floats:
    """A first estimate: each span, less one σ, spread evenly over its bins. The narrowest weighs most."""
    per_bin = 1 / np.maximum(covers.sum(axis=1), 1)
    trimmed = (spans.noisy_counts - spans.sigmas).clip(0)
    rough: Floats = trimmed * per_bin**2 @ covers / (per_bin @ covers + 1e-12) + 1e-9
    return rough


def _stretched_edges(edges: Floats, cumulative: Floats) -> Floats:
    """The edges as stretched distances from the median: linear between the quartiles, logarithmic far beyond."""
    lower, centre, upper = np.searchsorted(cumulative, cumulative[-1] * np.array([0.25, 0.5, 0.75]))
    spread = max((edges[upper + 1] - edges[lower]) / 2, (edges[-1] - edges[0]) * 1e-30)
    stretched: Floats = np.arcsinh((edges - edges[centre]) / spread)
    return stretched


def _fit_curve(edges: Floats, cumulative: Floats, rough: Floats, free: Mask, spans: Spans, covers: Floats) -> Floats:
    """Fit a piecewise linear log density to the spans, and return its count in each `free` bin.

    Its curvature in stretched distance is penalised, so that tails fall off as powers. A tail may steepen far more
    readily than it may flatten, since noise in the last spans would otherwise make outliers.
    """
    middles, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges) * free
    by_mass = middles[np.searchsorted(cumulative, cumulative[-1] * (np.arange(tuning.KNOTS) + 0.5) / tuning.KNOTS)]
    knots = np.unique(np.round([*by_mass, *np.linspace(edges[0], edges[-1], tuning.KNOTS), *tuning.NEAR_KNOTS], 2))
    gaps = (knots[2:] - knots[:-2]) / 2
    slopes = np.diff(np.eye(len(knots)), axis=0) / np.diff(knots)[:, None]
    bends = np.diff(slopes, axis=0) / np.sqrt(gaps)[:, None]
    in_tails = (knots[1:-1] < by_mass[tuning.TAIL_KNOT]) | (knots[1:-1] > by_mass[-1 - tuning.TAIL_KNOT])

    # Neighbouring bins that lie in the same spans and close together are fitted as one block.
    positions = np.interp(middles, knots, np.arange(len(knots)))
    differs = np.diff(covers).any(axis=0) | (np.diff(np.floor(positions * BLOCKS_PER_KNOT)) > 0)
    starts = np.flatnonzero(np.append(True, differs))
    block_widths = np.add.reduceat(widths, starts)
    block_positions = np.add.reduceat(widths * positions, starts) / (block_widths + 1e-300)
    hat_basis = (1 - np.abs(block_positions[:, None] - np.arange(len(knots)))).clip(0)
    in_sigmas, noisy = covers[:, starts] / spans.sigmas[:, None], spans.noisy_counts / spans.sigmas

    def descend(heights: Floats, flattening_sigma: float) -> tuple[float, Floats]:
        for _ in range(NEWTON_STEPS):
            flattens = in_tails & (bends @ heights > 0)
            curvature = bends / np.where(flattens, flattening_sigma, tuning.CURVATURE_SIGMA)[:, None]
            penalty = curvature.T @ curvature + DAMPING * np.eye(len(knots))
            jacobian = (in_sigmas * (block_widths * np.exp(hat_basis @ heights))) @ hat_basis
            misfits, curvatures = noisy - jacobian.sum(axis=1), curvature @ heights
            step = np.linalg.solve(jacobian.T @ jacobian + penalty, misfits @ jacobian - curvatures @ curvature)
            heights = heights + step / max(1, step.max())
        return misfits @ misfits + curvatures @ curvatures, heights

    # A wide span's records may lie near the rest or far out, and no step leads from one to the other. Try both.
    falling = np.exp(-2 * np.abs(knots))
    far = np.add.reduceat(rough, starts) @ hat_basis / (block_widths @ hat_basis + 0.01) + spans.sigmas.min() * falling
    near = np.minimum(far, tuning.FAR_START * (cumulative[-1] + spans.sigmas.min()) * falling)
    (near_cost, near_heights), (far_cost, far_heights) = map(descend, np.log([near, far]), tuning.FLATTENING_SIGMAS)
    heights = far_heights if far_cost + tuning.FAR_EVIDENCE < near_cost else near_heights
    return widths * np.exp(np.interp(middles, knots, heights))


def _with_round_numbers(counts: Floats, bins: Spans, is_point_mass: Mask) -> Floats:
    """Move counts onto round numbers, where these are too faint one by one but stand out together."""
    widths = bins.highs - bins.lows
    marks = np.flatnonzero((widths[:-1] * tuning.MARK_NARROWNESS < widths[1:]) & ~is_point_mass[:-1])
    gaps = marks + 1
    totals = counts[marks] + counts[gaps]
    on_marks, in_gaps = (float(totals @ bins.noisy_counts[which]) for which in (marks, gaps))
    if on_marks > tuning.ROUNDNESS_SIGMAS * np.linalg.norm(totals * bins.sigmas[marks]):
        part = min(on_marks / (on_marks + max(in_gaps, 0)), tuning.MOST_ROUNDNESS)
        beside_point_mass = np.minimum(counts[gaps] * part / (1 - part), tuning.ROUNDNESS_SIGMAS * bins.sigmas[marks])
        counts[marks] = np.where(is_point_mass[gaps], beside_point_mass, totals * part)
        counts[gaps] = np.where(is_point_mass[gaps], counts[gaps], totals * (1 - part))
    return counts


def _with_sharp_ends(counts: Floats, doubtful: float, is_point_mass: Mask) -> Floats:
    """Empty a tail that may be noise, if it drops off a cliff after a point mass, as months do after 12.

    Beside one point mass that most records share, the tails are a sparse column's values, and they stay.
    """
    masses = np.flatnonzero(is_point_mass)
    if len(masses) > 1 or 0 < counts[masses].sum() < counts.sum() / 2:
        for tail, end in ((slice(masses[0]), masses[0]), (slice(masses[-1] + 1, None), masses[-1])):
            if counts[tail].sum() < min(doubtful, counts[end] / CLIFF_RATIO):
                counts[tail] = 0
    return counts


def _with_light_tails(counts: Floats, bins: Spans, edges: Floats, doubtful: float, is_point_mass: Mask) -> Floats:
    """Draw the last `doubtful` records of each tail closer in, the less so the longer the tail is up to there.

    They cannot be told from noise, and one invented outlier can ruin a mean. A tail's width is the stretched
    distance that it gains for each normal score, from its shoulder to where the doubt begins. A positive variable's
    lower tail is also measured in logarithms, so that no house costs a few dollars.
    """
    below, stretched = np.cumsum(counts), (edges[1:] + edges[:-1]) / 2
    doubtful = min(doubtful, below[-1] / 4)
    first, last = np.searchsorted(below[:-1], [doubtful, below[-1] - doubtful])
    score = -ndtri(max(doubtful / (below[-1] + 1e-300), 1e-12))
    lower, upper = np.searchsorted(below[:-1], below[-1] * ndtr(np.array([-1, 1]) * score * tuning.SHOULDER))
    least, most = tuning.TAIL_WIDTHS
    tails = [(slice(first), first, lower, stretched, most), (slice(last + 1, None), last, upper, stretched, most)]
    if bins.lows[0] >= 0:
        tails.append((slice(first), first, lower, np.log(bins.lows + bins.highs), math.inf))
    for tail, inner, shoulder, distances, widest in tails:
        width = np.clip(abs(distances[inner] - distances[shoulder]) / (score * (1 - tuning.SHOULDER)), least, widest)
        spread = counts[tail] * ~is_point_mass[tail]
        damped = spread * np.exp(-tuning.TAIL_DAMPING * ((distances[tail] - distances[inner]) / width) ** 2)
        counts[tail] += damped * min(spread.sum() / (damped.sum() + 1e-300), 2) - spread
    return counts


def category_counts(noisy_counts: Floats, sigma: float) -> Floats:
    """Estimate each category's count as its posterior mean, by empirical Bayes (Kiefer and Wolfowitz 1956).

    Clipping at zero would hand thousands of empty categories a share of the noise each. A few small counts cannot
    teach a prior, so it leans on a log-uniform one, under which noise alone seldom makes a rare value common.
    """
    counts, small = noisy_counts.copy(), noisy_counts < tuning.SMALL_SIGMAS * sigma
    if small.any():
        candidates = sigma * (tuning.SMALL_SIGMAS + 2) * np.linspace(0, 1, PRIOR_POINTS) ** 2
        likelihoods = np.exp(-(((noisy_counts[small, None] - candidates) / sigma) ** 2) / 2)
        belief = 1 / (np.arange(PRIOR_POINTS) + 0.5)
        prior = belief = belief * tuning.PRIOR_COUNTS / belief.sum()
        for _ in range(PRIOR_STEPS):
            prior = prior * ((1 / (likelihoods @ prior)) @ likelihoods) + belief
        means = likelihoods @ (prior * candidates) / (likelihoods @ prior)
        total = credible_total(noisy_counts[small].sum(), sigma * math.sqrt(len(means)))
        counts[small] = means * min(1, total / means.sum())
    return counts


def credible_total(noisy_total: float, sigma: float) -> float:
    """The total of some rare values, shrunk to almost nothing where noise alone could have given it."""
    doubt = (tuning.DOUBTFUL_SIGMAS * sigma / max(noisy_total, sigma)) ** 4
    return float(max(noisy_total * max(1 - doubt, 0), tuning.LEAST_TOTAL_SIGMAS * sigma))
