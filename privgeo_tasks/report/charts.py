"""A released column's distribution beside a reference: its noisy measurement, or the real records.

Positions and lengths are percentages of a chart.
"""

import math
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.showing import format_span
from privgeo_tasks.common import wording
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Column
from privgeo_tasks.report.binning import SLACK, Binning, round_step, without_slivers

MAX_CATEGORIES = 10
WHISKER_SIGMAS = 2
LONGEST = 94
MOST_GRIDLINES, MOST_TICKS = 4, 5.5
AXIS_LETTERS = 26  # that the labels of an axis may have together
POINT_BIN = 1e-3  # a measured bin under this share of a bar's width is taken to hold one value


@dataclass(frozen=True)
class Reference:
    """The counts that a chart is compared with, and the standard deviation of their noise."""

    edges: Floats | None  # a bin holds its lower edge; None for categories
    counts: Floats
    sigmas: Floats


@dataclass(frozen=True)
class Bar:
    """One bin or category of the released values."""

    label: str
    share: float
    length: float
    start: float = 0
    end: float = 0
    reference_share: float | None = None  # if the reference has just this bin


@dataclass(frozen=True)
class Mark:
    """A level of the reference, with the reach of its noise."""

    low: float
    level: float
    high: float
    start: float = 0
    end: float = 0


@dataclass(frozen=True)
class Chart:
    """All that the template needs to draw one column."""

    name: str
    summary: str
    scope: str = ""  # what the chart leaves out
    bars: list[Bar] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    ticks: list[tuple[float, str]] | None = None  # None for categories
    gridlines: list[tuple[float, str]] = field(default_factory=list)


def chart(name: str, column: Column, released: Floats, reference: Reference | None) -> Chart:
    """Return a histogram of an ordered column, or bars of the commonest categories."""
    present, summary = ordinary(column, released), summarise(column, released)
    if reference and column.special and reference.edges is not None:  # each special value has a bin of its own
        reference = replace(reference, counts=reference.counts * ~np.isin(reference.edges[:-1], column.special))
    if not len(present):
        return Chart(name, summary)
    return (_histogram if column.is_ordered else _categories)(name, summary, column, present, reference)


def ordinary(column: Column, values: Floats) -> Floats:
    """The values that are charted, in order: all but the missing and the special ones."""
    return np.sort(values[~np.isnan(values) & ~np.isin(values, column.special or ())])


def summarise(column: Column, values: Floats) -> str:
    """A column's middle and spread, or its number of categories, and the shares that stand apart."""
    ordered, show = ordinary(column, values), type_of(column).format_value
    shares = {type_of(column).format_exactly(value): np.mean(values == value) for value in column.special or ()}
    shares["missing"] = np.isnan(values).mean()
    apart = " and ".join(f"{wording.percent(float(share))} are {name}" for name, share in shares.items() if share)
    if not len(ordered):
        return f"{apart}."
    lead = f"{apart}. The rest have median" if apart else "Median"
    if not column.is_ordered:
        count = len(np.unique(ordered))
        return f"{count:,} value{'s' * (count > 1)}." + f" {apart}." * bool(apart)
    if (spike := Binning.of(column, ordered).spike) is not None:
        piled = f"{wording.percent(np.count_nonzero(ordered == spike) / len(values))} are exactly {show(spike)}"
        lead = f"{' and '.join(filter(None, [apart, piled]))}. The rest have median"
        ordered = ordered[ordered != spike]
    low, median, high = (show(ordered[len(ordered) * quarter // 4], 3) for quarter in (1, 2, 3))
    return f"{lead} {median}; the middle half is {low} to {high}."


def _histogram(name: str, summary: str, column: Column, ordered: Floats, reference: Reference | None) -> Chart:
    binning, show = Binning.of(column, ordered), type_of(column).format_value
    edges, grain, shares = binning.edges, binning.grain, binning.shares(ordered)
    spans, measured = _merged(reference, column, binning) if reference else (edges[:1], np.empty((2, 0)))

    def place(values: Floats) -> Floats:
        return np.asarray(100 * (values - edges[0]) / (edges[-1] - edges[0]))

    # Areas show shares.
    widths = np.diff(place(edges))
    lengths, levels, scale = _scaled(shares / widths, np.nan_to_num(measured) / np.diff(place(spans)))
    bar_places, span_places = (list(pairwise(place(ends).clip(0, 100).round(2).tolist())) for ends in (edges, spans))
    known = {ends: share for ends, share in zip(span_places, measured[0], strict=True) if not np.isnan(share)}
    bars = [
        Bar(format_span(low, high - grain, column), share, length, *ends, known.get(ends))
        for (low, high), share, length, ends in zip(pairwise(edges), shares, lengths, bar_places, strict=True)
    ]
    marks = [
        Mark(*at, *ends) for at, ends in zip(levels, span_places, strict=True) if ends in known and ends[0] < ends[1]
    ]
    ticks = [(float(place(tick + grain / 2)), show(tick)) for tick in _ticks(edges, grain, column)]
    beyond = float(np.mean(ordered != binning.spike)) - shares.sum()
    left_off = [] if binning.spike is None else [f"the value {show(binning.spike)}"]
    left_off += [f"{wording.percent(beyond)} in the tails"] * bool(beyond > 0.0005)
    scope = f"The chart leaves off {', and '.join(left_off)}." if left_off else ""
    return Chart(name, summary, scope, bars, marks, ticks, _gridlines(scale / float(np.median(widths))))


def _categories(name: str, summary: str, column: Column, codes: Floats, reference: Reference | None) -> Chart:
    shares = np.bincount(codes.astype(np.intp), minlength=column.category_count) / len(codes)
    measured = _as_shares(reference) if reference else np.empty((2, 0))
    shown, scope = np.arange(len(shares)), ""
    if len(shares) > MAX_CATEGORIES:
        surely = measured[0] - 2 * WHISKER_SIGMAS * measured[1] if reference else 0
        shown = np.argsort(-np.maximum(shares, surely), kind="stable")[:MAX_CATEGORIES]
        scope = f"The commonest are shown, and the rest hold {wording.percent(np.delete(shares, shown).sum())}."
    lengths, levels, _ = _scaled(shares[shown], measured[:, shown] if reference else measured)
    bars = [
        Bar(
            type_of(column).format_value(code),
            shares[code],
            length,
            reference_share=measured[0, code] if reference else None,
        )
        for code, length in zip(shown.tolist(), lengths, strict=True)
    ]
    return Chart(name, summary, scope, bars, [Mark(*level) for level in levels])


def _as_shares(reference: Reference) -> Floats:
    return np.asarray(np.array([reference.counts, reference.sigmas]) / max(reference.counts.sum(), 1))


def _merged(reference: Reference, column: Column, binning: Binning) -> tuple[Floats, Floats]:
    """Merge the reference's bins into spans no finer than the bars, and return their edges, shares and σ.

    No measured bin is split, which would be guesswork. So a span in which the spike is mixed with other values is NaN.
    """
    assert reference.edges is not None
    grain, width = binning.grain, np.diff(binning.edges).min()
    fine = grain * np.ceil(reference.edges / grain - SLACK * (grain != 1)) if grain else reference.edges
    fine = np.minimum(fine, type_of(column).bounds[1] + grain)
    cuts = np.unique([0, *np.abs(fine[:, None] - binning.cuts - grain / 2).argmin(axis=0), len(fine) - 1])
    cuts = cuts[without_slivers(fine[cuts], width)]
    shares, sigmas = measured = _as_shares(reference)
    if binning.spike is not None:
        held = np.searchsorted(reference.edges[1:-1], binning.spike, "right")
        measured[:, held] = 0 if fine[held + 1] - fine[held] <= grain + POINT_BIN * width else np.nan
    return fine[cuts], np.array([np.add.reduceat(shares, cuts[:-1]), np.add.reduceat(sigmas**2, cuts[:-1]) ** 0.5])


def _scaled(heights: Floats, measured: Floats) -> tuple[list[float], list[tuple[float, float, float]], float]:
    """Scale the bars and the reference's whiskers to the chart's length. The factor comes last."""
    levels, sigmas = measured
    scale = LONGEST / (max(heights.max(), levels.max(initial=0)) or 1)
    reaches = (scale * (levels + WHISKER_SIGMAS * np.outer([-1, 0, 1], sigmas))).clip(0, 100).round(1)
    return (scale * heights).round(1).tolist(), list(zip(*reaches.tolist(), strict=True)), scale


def _gridlines(length_of_all: float) -> list[tuple[float, str]]:
    """The heights of a few round shares, given the height of a bar that held every value."""
    step = round_step(LONGEST / length_of_all / MOST_GRIDLINES)
    shares = step * np.arange(math.floor(100 / length_of_all / step) + 1)
    return [(round(share * length_of_all, 1), f"{wording.about(100 * share)}%") for share in shares.tolist()]


def _ticks(edges: Floats, grain: float, column: Column) -> Floats:
    low, high = edges[0], edges[-1] - grain
    if not type_of(column).is_quantity:
        return np.array([low, high])
    most = min(MOST_TICKS, AXIS_LETTERS / max(len(type_of(column).format_value(end)) for end in (low, high)))
    step = max(round_step((edges[-1] - low) / most), grain)
    return step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
