"""Each variable's own distribution, measured in rounds that each look where the one before found records."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from privgeo_tasks.columns.variables import Variable
from privgeo_tasks.common.arrays import Floats, Integers
from privgeo_tasks.measurements import domains, effort
from privgeo_tasks.measurements.axes import Bins
from privgeo_tasks.measurements.fine_bins import holds_one_value, zoomed
from privgeo_tasks.measurements.marginal_tuning import FINE_PART, OUTLINE_PART, QUANTILE_ROUNDS, ROUNDNESS_PART
from privgeo_tasks.measurements.portions import is_wide
from privgeo_tasks.measurements.roundness import roundness_bins
from privgeo_tasks.measurements.search import Target, find_targets, histogram
from privgeo_tasks.measurements.tables import Contrast, NoisyTable, Oracle, Query
from privgeo_tasks.synthesis.attributes import grids, tuning
from privgeo_tasks.synthesis.attributes.density import Spans, category_counts, credible_total, ordered_counts
from privgeo_tasks.synthesis.attributes.minorities import with_minorities_recounted
from privgeo_tasks.synthesis.attributes.round_numbers import RoundNumbers, fit_round_numbers

MOST_ZOOMS = 8  # enough to single out a float
NO_COUNT = 1e-9  # keeps every share above zero


@dataclass(frozen=True)
class Marginal:
    """One variable's estimated distribution over its finest bins."""

    bins: Bins
    shares: Floats  # of each bin; the last is of missing values
    sigma: float  # of the share of one measured span
    expected_distance: float  # KS or total variation from the records
    measured: NoisyTable | None  # the last and best of its measurements; None if there was nothing to measure
    round_numbers: RoundNumbers | None = None


def measure_marginals(oracle: Oracle, variables: Sequence[Variable], size: int) -> list[Marginal]:
    """Measure and estimate the marginal of each variable, in the order given."""
    targets = find_targets(oracle, variables, size)
    wide = [_WideVariable(each) for each in targets if not each.is_null and is_wide(each.bins)]
    plain = [each for each in targets if not each.is_null and not is_wide(each.bins)]
    marginals = {each: _null_marginal(each.bins) for each in targets if each.is_null}

    asked = [histogram(each.bins, each.portion) for each in plain]
    asked += [*(each.outline_query() for each in wide), *(each.fine_query() for each in wide)]
    answers = iter(oracle.measure("column outlines", asked))
    histograms = with_minorities_recounted(oracle, [next(answers) for _ in plain], size)
    marginals |= {each: _plain_marginal(each, noisy, size) for each, noisy in zip(plain, histograms, strict=True)}
    for each in wide:
        each.take_spans(next(answers))
    for each in wide:
        each.take_fine_counts(next(answers))

    by_variable = {each.bins.variable: each for each in wide}
    for zoom in range(1, MOST_ZOOMS + 1):
        queries = [query for each in wide if (query := each.zoom_query(size, zoom))]
        for noisy in oracle.measure(f"crowded values {zoom}", queries):
            by_variable[noisy.bins.variable].take_fine_counts(noisy)

    for name, part in QUANTILE_ROUNDS.items():
        noisy_tables = oracle.measure(name, [each.quantile_query(size, oracle.sigma, part) for each in wide])
        for each, noisy in zip(wide, noisy_tables, strict=True):
            each.take_spans(noisy)
    for each, noisy in zip(wide, noisy_tables, strict=True):
        marginals[each.target] = _marginal(each.target, each.bins, each.counts(), noisy, size)

    rounded = [each for each in wide if each.bins.variable.part in ("value", "time")]
    asked = [each.roundness_query(marginals[each.target]) for each in rounded]
    for each, noisy in zip(rounded, oracle.measure("round numbers", asked), strict=True):
        marginals[each.target] = each.with_round_numbers(marginals[each.target], noisy)
    return [marginals[each] for each in targets]


class _WideVariable:
    """What is known so far of an ordered variable with many values."""

    def __init__(self, target: Target) -> None:
        self.target, self.bins, self.portion = target, target.bins, target.portion
        self.fine = self.spans = Spans.between(np.zeros(1), np.empty(0), 0)

    def outline_query(self) -> Query:
        """Ask for a coarse histogram over the whole range."""
        count = self.bins.size - 1
        return self._span_query(np.arange(count) * min(tuning.OUTLINE_SPANS, count) // count, OUTLINE_PART)

    def fine_query(self) -> Query:
        """Ask for the finest histogram, in which point masses stand out."""
        return histogram(self.bins, self.portion * FINE_PART)

    def zoom_query(self, size: int, zoom: int) -> Query | None:
        """Ask for finer bins inside the crowded ones, if there are any.

        Each zoom costs less, so that all together take under the variable's own portion again.
        """
        is_large = self.fine.noisy_counts > tuning.CROWDED_SHARE * (self.target.sparse_count or size)
        crowded = np.flatnonzero(is_large & self.fine.stand_out() & ~holds_one_value(self.bins))
        return histogram(zoomed(self.bins, crowded), self.portion * FINE_PART / zoom) if len(crowded) else None

    def quantile_query(self, size: int, whole_sigma: float, part: float) -> Query:
        """Ask for counts in spans of about equal mass, by the estimate so far."""
        counts, values = self.counts(), self.target.sparse_count or size
        count = effort.span_count(whole_sigma / values / math.sqrt(self.portion * part))
        runs = grids.runs_by_mass(np.minimum(counts, tuning.MOST_SPANS_PER_BIN * values / count), count)
        return self._span_query(grids.with_far_ends(runs, self.bins.edges), part)

    def roundness_query(self, marginal: Marginal) -> Query:
        """Ask how round the values are, on a ladder of steps up to their median magnitude."""
        variable, magnitudes = self.bins.variable, np.abs(self.bins.edges[:-1])
        order = np.argsort(magnitudes)
        below = np.cumsum((marginal.shares[:-1] * (magnitudes > 0) * variable.is_ordinary(self.fine.lows))[order])
        typical = magnitudes[order][np.searchsorted(below, below[-1] / 2)]
        return histogram(roundness_bins(variable, typical), self.portion * ROUNDNESS_PART[variable.is_whole])

    def with_round_numbers(self, marginal: Marginal, noisy: NoisyTable) -> Marginal:
        stands_apart = self.fine.stand_out() | ~self.bins.variable.is_ordinary(self.fine.lows)
        found = fit_round_numbers(noisy, self.bins, marginal.shares[:-1], stands_apart & holds_one_value(self.bins))
        if not found:
            return marginal
        return replace(marginal, round_numbers=found, shares=found.with_marks_filled(self.bins, marginal.shares))

    def counts(self) -> Floats:
        """Estimate the count in each bin. A special value has spans of its own, and no say in the curve."""
        variable, counts = self.bins.variable, np.zeros(len(self.fine.lows))
        if (is_ordinary := variable.is_ordinary(self.fine.lows)).any():
            spans = self.spans[variable.is_ordinary(self.spans.lows)]
            counts[is_ordinary] = ordered_counts(self.fine[is_ordinary], spans)
        for index in np.flatnonzero(np.isin(self.fine.lows, variable.special)):
            own = self.spans[self.spans.lows == self.fine.lows[index]]
            precisions = own.sigmas**-2
            counts[index] = credible_total(own.noisy_counts @ precisions / precisions.sum(), precisions.sum() ** -0.5)
        return counts

    def take_spans(self, noisy: NoisyTable) -> None:
        self.spans += Spans.between(noisy.edges, noisy.noisy_sums[:-1], noisy.sigma)

    def take_fine_counts(self, noisy: NoisyTable) -> None:
        """Take in a fine histogram. A bin measured again averages its answers, and a divided one becomes a span."""
        self.bins, old = noisy.bins, self.fine
        new = Spans.between(self.bins.edges, noisy.noisy_sums[:-1], noisy.sigma)
        positions = np.searchsorted(new.lows, old.lows)
        undivided = new.highs[positions] == old.highs
        self.spans += old[~undivided]
        again, old = positions[undivided], old[undivided]
        trust = old.sigmas**2 / (old.sigmas**2 + noisy.sigma**2)
        counts, sigmas = new.noisy_counts.copy(), new.sigmas.copy()
        counts[again] = old.noisy_counts + trust * (counts[again] - old.noisy_counts)
        sigmas[again] *= np.sqrt(trust)
        self.fine = Spans(new.lows, new.highs, counts, sigmas)

    def _span_query(self, groups: Integers, part: float) -> Query:
        lows, variable = self.bins.edges[:-1], self.bins.variable
        kinds = variable.is_ordinary(lows) + 2 * np.isin(lows, variable.special) * (1 + np.arange(len(lows)))
        groups = np.append(0, np.cumsum((np.diff(groups) != 0) | (np.diff(kinds) != 0)))
        return Query((self.bins,), (Contrast.of_groups(np.append(groups, groups[-1] + 1)),), self.portion * part)


def _null_marginal(bins: Bins) -> Marginal:
    """The marginal of a variable that is always missing."""
    counts = np.append(np.full(bins.size - 1, NO_COUNT**2), 1)
    return Marginal(bins, counts / counts.sum(), 1, 0, None)


def _plain_marginal(target: Target, noisy: NoisyTable, size: int) -> Marginal:
    """Estimate a marginal from its one histogram."""
    # The noise of thousands of counts adds up to more than the doubt in their total.
    shift = (size - noisy.noisy_sums.sum()) / (len(noisy.noisy_sums) + (tuning.SIZE_DOUBT * size / noisy.sigma) ** 2)
    counts = category_counts(noisy.noisy_sums[:-1] + shift, noisy.sigma)
    lows, variable = noisy.bins.edges[:-1], noisy.bins.variable
    return _marginal(
        target, noisy.bins, counts * (variable.is_ordinary(lows) | np.isin(lows, variable.special)), noisy, size
    )


def _with_searched_total(target: Target, bins: Bins, counts: Floats, last: NoisyTable) -> Floats:
    """A sparse variable's counts, scaled to the total that the search gave, which has less noise than their sum."""
    is_rare = ~domains.is_zero(bins) if target.skips_zero else np.ones(len(counts), np.bool_)
    totals = np.array([target.sparse_count, counts[is_rare].sum()])
    precisions = np.array([target.sparse_sigma**-2, last.sigma**-2 / len(last.noisy_sums)])
    total = credible_total(totals @ precisions / precisions.sum(), precisions.sum() ** -0.5)
    return np.where(is_rare, counts * total / totals[1], counts)


def _marginal(target: Target, bins: Bins, counts: Floats, last: NoisyTable, size: int) -> Marginal:
    """Make a marginal from estimated counts, with the missing values that the `last` measurement shows."""
    counts, missing = counts + NO_COUNT, last.noisy_sums[-1]
    if target.sparse_count:
        counts = _with_searched_total(target, bins, counts, last)
    counts = np.append(counts, missing * (missing > tuning.MISSING_SIGMAS[bins.variable.nullable] * last.sigma))
    shares, sigma = counts / counts.sum(), last.sigma / size
    expected = effort.expected_distance(bins.variable.is_ordered, shares @ last.query.contrasts[0].weights, sigma)
    return Marginal(bins, shares, sigma, expected, last)
