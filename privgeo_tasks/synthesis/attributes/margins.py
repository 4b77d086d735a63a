"""Each variable's own distribution, measured in rounds that each look where the one before found records."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from privgeo_tasks.measurements.axes import Bins
from privgeo_tasks.measurements.curve import Integers
from privgeo_tasks.measurements.records import Floats
from privgeo_tasks.measurements.tables import Contrast, NoisyTable, Query, Surveyor
from privgeo_tasks.measurements.variables import Variable
from privgeo_tasks.synthesis.attributes import grids
from privgeo_tasks.synthesis.attributes.density import Spans, category_counts, ordered_counts

OUTLINE, HEAPS, QUANTILES = 0.15, 0.25, 0.6  # of a wide variable's portion
FEW_BINS = 26  # up to here, one plain histogram does it all
OUTLINE_SPANS = 24
CROWDED = 0.04  # a bin of many values is divided if it holds this share of the records
MOST_ZOOMS = 7  # enough to single out any float
ZOOM_PORTION = 0.1  # the most that dividing may take
MISSING_SIGMAS = 2.5  # fewer missing values than this are taken for noise


@dataclass(frozen=True)
class Margin:
    bins: Bins
    shares: Floats  # of each bin; the last is of missing values
    sigma: float  # of the share of one measured span
    expected_distance: float  # KS or total variation from the records


def measure_margins(surveyor: Surveyor, variables: Sequence[Variable], size: int, portion: float) -> list[Margin]:
    all_bins = [grids.finest_bins(variable) for variable in variables]
    efforts = np.array([_effort(bins) for bins in all_bins])
    portions = dict(zip(all_bins, portion * efforts / efforts.sum(), strict=True))
    wide = [_WideVariable(bins, portions[bins]) for bins in all_bins if _is_wide(bins)]
    plain = [_histogram(bins, portions[bins]) for bins in all_bins if not _is_wide(bins)]

    asked = [*plain, *(each.outline_query() for each in wide), *(each.heaps_query() for each in wide)]
    answers = iter(surveyor.measure("column outlines", asked))
    margins = [_plain_margin(next(answers), size) for _ in plain]
    for each in wide:
        each.take_spans(next(answers))
    for each in wide:
        each.take_heaps(next(answers))

    spare = ZOOM_PORTION
    for zoom in range(1, MOST_ZOOMS + 1):
        zooming = [(each, query) for each in wide if (query := each.zoom_query(size))]
        spare -= sum(query.portion for _, query in zooming)
        if not zooming or spare < 0:
            break
        noisy_tables = surveyor.measure(f"crowded values {zoom}", [query for _, query in zooming])
        for (each, _), noisy in zip(zooming, noisy_tables, strict=True):
            each.take_heaps(noisy)

    noisy_tables = surveyor.measure("column quantiles", [each.quantile_query(size, surveyor.sigma) for each in wide])
    for each, noisy in zip(wide, noisy_tables, strict=True):
        each.take_spans(noisy)
        counts = ordered_counts(each.fine, each.spans)
        margins.append(_margin(each.bins, counts, noisy, size))
    return sorted(margins, key=lambda margin: variables.index(margin.bins.variable))


class _WideVariable:
    """What is known so far of an ordered variable with many values."""

    def __init__(self, bins: Bins, portion: float) -> None:
        self.bins, self.portion = bins, portion
        self.fine = self.spans = Spans.between(np.zeros(1), np.empty(0), 0)

    def outline_query(self) -> Query:
        count = self.bins.size - 1
        return self._span_query(np.arange(count) * OUTLINE_SPANS // count, OUTLINE)

    def heaps_query(self) -> Query:
        return _histogram(self.bins, self.portion * HEAPS)

    def zoom_query(self, size: int) -> Query | None:
        is_crowded = self.fine.stand_out() & (self.fine.noisy_counts > CROWDED * size)
        crowded = np.flatnonzero(is_crowded & ~grids.holds_one_value(self.bins).astype(bool))
        return _histogram(grids.zoomed(self.bins, crowded), self.portion * HEAPS) if len(crowded) else None

    def quantile_query(self, size: int, whole_sigma: float) -> Query:
        """More spans follow the shape more closely, but their noise adds up along the distribution."""
        sigma = whole_sigma / math.sqrt(self.portion * QUANTILES)
        count = int(np.clip(0.7 * math.sqrt(size / sigma), 4, 128))
        return self._span_query(grids.runs_by_mass(ordered_counts(self.fine, self.spans), count), QUANTILES)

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


def _is_wide(bins: Bins) -> bool:
    return bins.variable.is_ordered and bins.size > FEW_BINS


def _effort(bins: Bins) -> float:
    """Errors of the form c × σ have their least sum when portions go as c^(2/3)."""
    error_per_sigma = 0.87 * math.sqrt(bins.size) if bins.variable.is_ordered else 0.4 * min(bins.size, 100)
    return float((8 if _is_wide(bins) else error_per_sigma) ** (2 / 3))


def _histogram(bins: Bins, portion: float) -> Query:
    return Query((bins,), (Contrast.of_groups(np.arange(bins.size)),), portion)


def _plain_margin(noisy: NoisyTable, size: int) -> Margin:
    return _margin(noisy.query.table[-1], category_counts(noisy.noisy_sums[:-1], noisy.sigma), noisy, size)


def _margin(bins: Bins, counts: Floats, last: NoisyTable, size: int) -> Margin:
    missing = last.noisy_sums[-1]
    counts = np.append(counts + 1e-9, missing * (missing > MISSING_SIGMAS * last.sigma))
    present = size if bins.variable.nullable else max(size - counts[-1], 1)
    spans, sigma = len(last.noisy_sums), last.sigma / present
    expected = sigma * (1.5 * math.sqrt(spans) if bins.variable.is_ordered else 0.4 * spans + 0.6 * math.sqrt(spans))
    return Margin(bins, counts / counts.sum(), last.sigma / size, min(expected, 1.0))
