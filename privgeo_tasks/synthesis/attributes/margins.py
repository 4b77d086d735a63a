"""Each variable's own distribution, measured in rounds that each look where the one before found records."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.measurements.axes import Bins
from privgeo_tasks.measurements.curve import Integers
from privgeo_tasks.measurements.records import Floats
from privgeo_tasks.measurements.tables import Contrast, NoisyTable, Query, Surveyor
from privgeo_tasks.measurements.variables import SIZE, Variable
from privgeo_tasks.synthesis.attributes import effort, grids
from privgeo_tasks.synthesis.attributes.density import Spans, category_counts, ordered_counts
from privgeo_tasks.synthesis.attributes.effort import HEAPS, OUTLINE, QUANTILE_ROUNDS

OUTLINE_SPANS = 36
CROWDED = 0.025  # a bin of many values is divided if it holds this share of the records
MOST_ZOOMS = 8  # enough to single out a float
HEAP_SPANS = 3  # the most spans' worth of records that one bin counts for, which leaves spans for the rest
SIZE_BINS = 256
SIZE_DOUBT = 0.02  # how far the release's size may be from that of the records
MISSING_SIGMAS = {True: 2.5, False: 4.5}  # by `nullable`: fewer missing values than this are taken for noise


@dataclass(frozen=True)
class Margin:
    bins: Bins
    shares: Floats  # of each bin; the last is of missing values
    sigma: float  # of the share of one measured span
    expected_distance: float  # KS or total variation from the records
    measured: NoisyTable | None  # the last and best of its measurements


def size_margin(sizes: Floats) -> Margin:
    """Of the released lengths or areas, which are public."""
    bins = Bins.at(
        SIZE, np.unique(np.quantile(sizes, np.linspace(0, 1, SIZE_BINS, endpoint=False), method="lower"))[1:]
    )
    counts = np.bincount(np.searchsorted(bins.cuts, sizes, side="right"), minlength=bins.size)
    return Margin(bins, counts / len(sizes), 0, 0, None)


def measure_margins(surveyor: Surveyor, variables: Sequence[Variable], size: int) -> list[Margin]:
    all_bins = [grids.finest_bins(variable) for variable in variables]
    portions = dict(zip(all_bins, effort.margin_portions(all_bins, surveyor.sigma, size).tolist(), strict=True))
    wide = [_WideVariable(bins, portions[bins]) for bins in all_bins if effort.is_wide(bins)]
    plain = [_histogram(bins, portions[bins]) for bins in all_bins if not effort.is_wide(bins)]

    asked = [*plain, *(each.outline_query() for each in wide), *(each.heaps_query() for each in wide)]
    answers = iter(surveyor.measure("column outlines", asked))
    margins = [_plain_margin(next(answers), size) for _ in plain]
    for each in wide:
        each.take_spans(next(answers))
    for each in wide:
        each.take_heaps(next(answers))

    for zoom in range(1, MOST_ZOOMS + 1):
        zooming = [(each, query) for each in wide if (query := each.zoom_query(size, zoom))]
        noisy_tables = surveyor.measure(f"crowded values {zoom}", [query for _, query in zooming])
        for (each, _), noisy in zip(zooming, noisy_tables, strict=True):
            each.take_heaps(noisy)

    for name, part in QUANTILE_ROUNDS.items():
        noisy_tables = surveyor.measure(name, [each.quantile_query(size, surveyor.sigma, part) for each in wide])
        for each, noisy in zip(wide, noisy_tables, strict=True):
            each.take_spans(noisy)
    for each, noisy in zip(wide, noisy_tables, strict=True):
        margins.append(_margin(each.bins, ordered_counts(each.fine, each.spans), noisy, size))
    return sorted(margins, key=lambda margin: variables.index(margin.bins.variable))


class _WideVariable:
    """What is known so far of an ordered variable with many values."""

    def __init__(self, bins: Bins, portion: float) -> None:
        self.bins, self.portion = bins, portion
        self.fine = self.spans = Spans.between(np.zeros(1), np.empty(0), 0)

    def outline_query(self) -> Query:
        count = self.bins.size - 1
        return self._span_query(np.arange(count) * min(OUTLINE_SPANS, count) // count, OUTLINE)

    def heaps_query(self) -> Query:
        return _histogram(self.bins, self.portion * HEAPS)

    def zoom_query(self, size: int, zoom: int) -> Query | None:
        """Each zoom costs less, so that all together take under the variable's own portion again."""
        is_crowded = self.fine.stand_out() & (self.fine.noisy_counts > CROWDED * size)
        crowded = np.flatnonzero(is_crowded & ~grids.holds_one_value(self.bins).astype(bool))
        return _histogram(grids.zoomed(self.bins, crowded), self.portion * HEAPS / zoom) if len(crowded) else None

    def quantile_query(self, size: int, whole_sigma: float, part: float) -> Query:
        counts = ordered_counts(self.fine, self.spans)
        count = effort.span_count(whole_sigma / size / math.sqrt(self.portion * part))
        runs = grids.runs_by_mass(np.minimum(counts, HEAP_SPANS * size / count), count)
        return self._span_query(grids.with_far_ends(runs, self.bins.edges), part)

    def take_spans(self, noisy: NoisyTable) -> None:
        groups = noisy.query.contrasts[0].weights.indices
        edges = self.bins.edges[np.flatnonzero(np.diff(groups, prepend=-1))]
        self.spans += Spans.between(edges, noisy.noisy_sums[:-1], noisy.sigma)

    def take_heaps(self, noisy: NoisyTable) -> None:
        """A bin that is measured again averages its answers. One that has been divided lives on as a span."""
        self.bins, old = noisy.query.table[-1], self.fine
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
        return Query((self.bins,), (Contrast.of_groups(np.append(groups, groups[-1] + 1)),), self.portion * part)


def _histogram(bins: Bins, portion: float) -> Query:
    return Query((bins,), (Contrast.of_groups(np.arange(bins.size)),), portion)


def _plain_margin(noisy: NoisyTable, size: int) -> Margin:
    # The noise of thousands of counts adds up to more than the doubt in their total.
    shift = (size - noisy.noisy_sums.sum()) / (len(noisy.noisy_sums) + (SIZE_DOUBT * size / noisy.sigma) ** 2)
    return _margin(noisy.query.table[-1], category_counts(noisy.noisy_sums[:-1] + shift, noisy.sigma), noisy, size)


def _margin(bins: Bins, counts: Floats, last: NoisyTable, size: int) -> Margin:
    missing = last.noisy_sums[-1]
    counts = np.append(counts + 1e-9, missing * (missing > MISSING_SIGMAS[bins.variable.nullable] * last.sigma))
    shares, sigma = counts / counts.sum(), last.sigma / size
    expected = effort.expected_distance(bins.variable.is_ordered, shares @ last.query.contrasts[0].weights, sigma)
    return Margin(bins, shares, sigma, expected, last)
