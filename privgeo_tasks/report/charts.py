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

MAX_BARS = 26
MAX_CATEGORIES = 10
TAIL = 0.1  # values far out in a tail of this share are left off, so that they do not squeeze the rest
WHISKER_SIGMAS = 2
FINEST_STEP = 1e-300
LONGEST = 94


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
    bars: list[Bar] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    ticks: list[tuple[float, str]] | None = None  # None for categories


def chart(name: str, column: Column, released: Floats, reference: Reference | None) -> Chart:
    """Return a histogram of an ordered column, or bars of the commonest categories."""
    present = np.sort(released[~np.isnan(released)])
    if not len(present):
        return Chart(name, "Every value is missing.")
    drawn = (_histogram if column.is_ordered else _categories)(name, column, present, reference)
    missing = 1 - len(present) / len(released)
    return replace(drawn, summary=f"{drawn.summary} {wording.percent(missing)} missing.") if missing else drawn


def even_edges(column: Column, ordered: Floats) -> Floats:
    """Bins of a round width, over all but a long tail."""
    kind = type_of(column)
    low, high, is_whole = ordered[0], ordered[-1], kind.is_whole
    inner_low, inner_high = ordered[[int(TAIL * len(ordered)), -1 - int(TAIL * len(ordered))]]
    if (room := inner_high - inner_low) and not (is_whole and high - low < MAX_BARS):
        low, high = max(low, inner_low - room), min(high, inner_high + room)
    if low == high:
        low, high = kind.bounds
    high += is_whole
    width = max(_round_step((high - low) / MAX_BARS), is_whole)
    edges = width * np.arange(math.floor(low / width), math.ceil(high / width) + 1)
    edges = np.append(edges, [low, high]) if edges[0] == edges[-1] else edges  # at the limit of floating point
    edges = np.unique(edges.clip(kind.bounds[0], kind.bounds[1] + is_whole))
    return edges[_without_slivers(edges, width)]


def _histogram(name: str, column: Column, ordered: Floats, reference: Reference | None) -> Chart:
    edges, is_whole = even_edges(column, ordered), type_of(column).is_whole
    shares = np.histogram(ordered, edges - is_whole / 2)[0] / len(ordered)
    spans, measured = _merged(reference, column, edges) if reference else (edges[:1], np.empty((2, 0)))

    def place(values: Floats) -> Floats:
        return np.asarray(100 * (values - edges[0]) / (edges[-1] - edges[0]))

    # Areas show shares.
    lengths, levels = _scaled(shares / np.diff(place(edges)), measured / np.diff(place(spans)))
    bar_places, span_places = (pairwise(place(ends).clip(0, 100).round(2).tolist()) for ends in (edges, spans))
    bars = [
        Bar(format_span(low, high - is_whole, column), share, length, *ends)
        for (low, high), share, length, ends in zip(pairwise(edges), shares, lengths, bar_places, strict=True)
    ]
    marks = [Mark(*level, *ends) for level, ends in zip(levels, span_places, strict=True) if ends[0] < ends[1]]
    ticks = [(float(place(tick + is_whole / 2)), type_of(column).format_value(tick)) for tick in _ticks(edges, column)]
    low, median, high = (type_of(column).format_value(ordered[len(ordered) * quarter // 4], 3) for quarter in (1, 2, 3))
    beyond = f" {wording.percent(1 - shares.sum())} lie off the chart." if shares.sum() < 0.9995 else ""
    return Chart(name, f"Median {median}; the middle half is {low} to {high}.{beyond}", bars, marks, ticks)


def _categories(name: str, column: Column, codes: Floats, reference: Reference | None) -> Chart:
    shares = np.bincount(codes.astype(np.intp), minlength=column.category_count) / len(codes)
    shown, summary = np.arange(len(shares)), f"{len(shares):,} value{'s' * (len(shares) > 1)}."
    if len(shares) > MAX_CATEGORIES:
        shown = np.argsort(-shares, kind="stable")[:MAX_CATEGORIES]
        rest = wording.percent(np.delete(shares, shown).sum())
        summary = f"The commonest of {len(shares):,} values; the rest hold {rest}."
    lengths, levels = _scaled(shares[shown], _as_shares(reference)[:, shown] if reference else np.empty((2, 0)))
    label = type_of(column).format_value
    bars = [Bar(label(code), shares[code], length) for code, length in zip(shown.tolist(), lengths, strict=True)]
    return Chart(name, summary, bars, [Mark(*level) for level in levels])


def _as_shares(reference: Reference) -> Floats:
    return np.asarray(np.array([reference.counts, reference.sigmas]) / max(reference.counts.sum(), 1))


def _merged(reference: Reference, column: Column, edges: Floats) -> tuple[Floats, Floats]:
    """Merge the reference's bins into spans no finer than the bars, and return their edges, shares and σ.

    No measured bin is split, which would be guesswork.
    """
    assert column.bounds and reference.edges is not None
    is_whole = type_of(column).is_whole
    fine = np.minimum(np.ceil(reference.edges) if is_whole else reference.edges, column.bounds[1] + is_whole)
    cuts = np.unique([0, *np.abs(fine[:, None] - edges).argmin(axis=0), len(fine) - 1])
    cuts = cuts[_without_slivers(fine[cuts], np.diff(edges).min())]
    shares, sigmas = _as_shares(reference)
    return fine[cuts], np.array([np.add.reduceat(shares, cuts[:-1]), np.add.reduceat(sigmas**2, cuts[:-1]) ** 0.5])


def _without_slivers(edges: Floats, width: float) -> list[int]:
    """Which edges to keep. A bar's area is its share, so a very thin one would dwarf the others."""
    kept = [0]
    for position in range(1, len(edges) - 1):
        if min(edges[position] - edges[kept[-1]], edges[-1] - edges[position]) > width / 2:
            kept.append(position)
    return [*kept, len(edges) - 1]


def _scaled(heights: Floats, measured: Floats) -> tuple[list[float], list[tuple[float, float, float]]]:
    """Scale the bars and the reference's whiskers to the chart's length."""
    levels, sigmas = measured
    scale = LONGEST / (max(heights.max(), levels.max(initial=0)) or 1)
    reaches = (scale * (levels + WHISKER_SIGMAS * np.outer([-1, 0, 1], sigmas))).clip(0, 100).round(1)
    return (scale * heights).round(1).tolist(), list(zip(*reaches.tolist(), strict=True))


def _ticks(edges: Floats, column: Column) -> Floats:
    low, high = edges[0], edges[-1] - type_of(column).is_whole
    if not type_of(column).is_quantity:
        return np.array([low, high])
    most = 5.5 if len(format_span(low, high, column)) <= len("1000 to 2000") else 3.5
    step = max(_round_step((edges[-1] - low) / most), type_of(column).is_whole)
    return step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)


def _round_step(at_least: float) -> float:
    power = 10.0 ** math.floor(math.log10(max(at_least, FINEST_STEP)))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= at_least)
