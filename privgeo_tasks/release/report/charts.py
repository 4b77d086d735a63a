"""A released column's distribution beside a reference: its noisy measurement, or the real records."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from privgeo_tasks import wording
from privgeo_tasks.contract import Column
from privgeo_tasks.contract.columns import TIME_STEPS
from privgeo_tasks.measurements.records import Floats

MAX_BARS = 26
MAX_CATEGORIES = 10
TAIL = 0.1  # values far out in a tail of this share are left off, so that they do not squeeze the rest
WHISKER_SIGMAS = 2
FINEST_STEP = 1e-300


@dataclass(frozen=True)
class Reference:
    edges: Floats | None  # a bin holds its lower edge; None for categories
    counts: Floats
    sigmas: Floats


@dataclass(frozen=True)
class Bar:
    """Lengths are percentages of the chart."""

    label: str
    share: float
    length: float
    reference: tuple[float, float, float] | None  # the whisker's start, the mark and the whisker's end
    start: float = 0
    width: float = 0


@dataclass(frozen=True)
class Chart:
    name: str
    summary: str
    bars: list[Bar]
    ticks: list[tuple[float, str]]  # none for categories


def chart(name: str, column: Column, released: Floats, reference: Reference | None) -> Chart:
    present = np.sort(released[~np.isnan(released)])
    missing = f" {wording.percent(1 - len(present) / len(released))} missing." if len(present) < len(released) else ""
    if not len(present):
        return Chart(name, "Every value is missing.", [], [])
    summary, bars, ticks = (_histogram if column.is_ordered else _categories)(column, present, reference)
    return Chart(name, summary + missing, bars, ticks)


def even_edges(column: Column, ordered: Floats) -> Floats:
    """Bins of a round width, over all but a long tail."""
    assert column.bounds
    low, high = ordered[0], ordered[-1]
    inner_low, inner_high = ordered[[int(TAIL * len(ordered)), -1 - int(TAIL * len(ordered))]]
    if (room := inner_high - inner_low) and not (wording.is_whole(column) and high - low < MAX_BARS):
        low, high = max(low, inner_low - room), min(high, inner_high + room)
    if low == high:
        low, high = column.bounds
    high += wording.is_whole(column)
    width = max(_round_step((high - low) / MAX_BARS), wording.is_whole(column))
    edges = width * np.arange(math.floor(low / width), math.ceil(high / width) + 1)
    edges = np.append(edges, [low, high]) if edges[0] == edges[-1] else edges  # at the limit of floating point
    edges = np.unique(edges.clip(column.bounds[0], column.bounds[1] + wording.is_whole(column)))
    return edges[_without_slivers(edges, width)]


def _without_slivers(edges: Floats, width: float) -> list[int]:
    """Which edges to keep. A bar's area is its share, so a very thin one would dwarf the others."""
    kept = [0]
    for position in range(1, len(edges) - 1):
        if min(edges[position] - edges[kept[-1]], edges[-1] - edges[position]) > width / 2:
            kept.append(position)
    return [*kept, len(edges) - 1]


def _histogram(
    column: Column, ordered: Floats, reference: Reference | None
) -> tuple[str, list[Bar], list[tuple[float, str]]]:
    edges, is_whole = even_edges(column, ordered), wording.is_whole(column)
    measured = None
    if reference and reference.edges is not None:
        assert column.bounds
        top = column.bounds[1] + is_whole
        # Bars are made of whole measured bins, so that no noisy count is split by guesswork.
        fine_edges = np.minimum(np.ceil(reference.edges) if is_whole else reference.edges, top)
        cuts = np.unique(np.abs(fine_edges[:, None] - edges).argmin(axis=0))
        cuts = np.unique(np.where(fine_edges[cuts] >= top, len(reference.counts), cuts))
        cuts = cuts if len(cuts) > 1 else np.array([0, len(reference.counts)])
        cuts = cuts[_without_slivers(fine_edges[cuts], np.diff(edges).min())]
        edges = fine_edges[cuts]
        counts, variances = (np.diff(np.cumsum([0, *bins])[cuts]) for bins in (reference.counts, reference.sigmas**2))
        measured = np.array([counts, np.sqrt(variances)]) / max(reference.counts.sum(), 1)
    shares = np.histogram(ordered, edges - is_whole / 2)[0] / len(ordered)
    labels = [wording.span(low, high - is_whole, column) for low, high in pairwise(edges)]
    span = edges[-1] - edges[0]
    bars = _bars(labels, shares, measured, 100 * (edges - edges[0]) / span)

    low, median, high = (wording.value(ordered[len(ordered) * quarter // 4], column, 3) for quarter in (1, 2, 3))
    beyond = f" {wording.percent(1 - shares.sum())} lie off the chart." if shares.sum() < 0.9995 else ""
    marks = np.array([edges[0], edges[-1] - is_whole]) if column.type in TIME_STEPS else _round_marks(edges, is_whole)
    ticks = [(100 * (mark + is_whole / 2 - edges[0]) / span, wording.value(mark, column)) for mark in marks]
    return f"Median {median}; the middle half is {low} to {high}.{beyond}", bars, ticks


def _categories(
    column: Column, codes: Floats, reference: Reference | None
) -> tuple[str, list[Bar], list[tuple[float, str]]]:
    shares = np.bincount(codes.astype(np.intp), minlength=column.category_count) / len(codes)
    shown = np.arange(len(shares))
    summary = f"{len(shares):,} value{'s' * (len(shares) > 1)}."
    if len(shares) > MAX_CATEGORIES:
        shown = np.argsort(-shares, kind="stable")[:MAX_CATEGORIES]
        summary = f"The commonest of {len(shares):,} values; the rest hold {wording.percent(1 - shares[shown].sum())}."
    measured = None
    if reference:
        measured = np.array([reference.counts[shown], reference.sigmas[shown]]) / max(reference.counts.sum(), 1)
    return summary, _bars([wording.value(code, column) for code in shown.tolist()], shares[shown], measured), []


def _bars(labels: list[str], shares: Floats, measured: Floats | None, edges: Floats | None = None) -> list[Bar]:
    """With edges, a bar's area shows its share."""
    edges = np.arange(len(shares) + 1.0) if edges is None else edges
    widths = np.diff(edges)
    middle, sigma = np.zeros((2, len(shares))) if measured is None else measured
    lengths = np.array([shares, middle - WHISKER_SIGMAS * sigma, middle, middle + WHISKER_SIGMAS * sigma]) / widths
    lengths = (94 * lengths / (lengths[[0, 2]].max() or 1)).clip(0, 100).round(1)
    return [
        Bar(label, share, length, None if measured is None else (low, mark, high), round(start, 2), round(width, 2))
        for label, share, (length, low, mark, high), start, width in zip(
            labels, shares.tolist(), lengths.T.tolist(), edges[:-1].tolist(), widths.tolist(), strict=True
        )
    ]


def _round_marks(edges: Floats, is_whole: bool) -> Floats:
    low, high = edges[0], edges[-1] - is_whole
    most = 3.5 if max(-low, high) >= 1e5 or high - low < 0.01 else 5.5
    step = max(_round_step((edges[-1] - low) / most), is_whole)
    return step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)


def _round_step(at_least: float) -> float:
    power = 10.0 ** math.floor(math.log10(max(at_least, FINEST_STEP)))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= at_least)
