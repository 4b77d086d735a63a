"""The colour classes and the legend of a column on a map."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.showing import format_span
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Column

# Viridis, and Paul Tol's muted scheme: both stay distinct for colour-blind readers.
RAMP = ("#e3c91c", "#7ad151", "#22a884", "#2a788e", "#414487", "#440154")
DISTINCT = ("#332288", "#cc6677", "#44aa99", "#ddaa33", "#66bbee", "#882255", "#117733", "#aa4499")
OTHERS, MISSING = "#8b939c", "#cfd4d9"


@dataclass(frozen=True)
class Colouring:
    """The colour classes of one column's values."""

    legend: list[tuple[str, str]]  # label and colour of each class; the last is for missing values
    class_of: Callable[[Floats], NDArray[np.intp]]  # of values that are not missing

    @classmethod
    def of(cls, column: Column, values: Floats) -> "Colouring":
        present = values[~np.isnan(values)]
        return _by_quantile(column, present) if column.is_ordered else _by_category(column, present)

    def classes(self, values: Floats) -> NDArray[np.intp]:
        return np.where(np.isnan(values), len(self.legend) - 1, self.class_of(np.nan_to_num(values)))


def _by_quantile(column: Column, present: Floats) -> Colouring:
    kind, ordered = type_of(column), np.sort(present) if len(present) else np.zeros(1)
    marks = ordered[np.arange(1, len(RAMP)) * len(ordered) // len(RAMP)]
    if kind.is_quantity:
        decimals = 2 - int(np.floor(np.log10(marks[-1] - marks[0] or 1)))
        marks = np.array([round(mark, min(decimals, 0) if kind.is_whole else decimals) for mark in marks.tolist()])
    # A value that fills a class by itself, such as zero, is set apart from those above it.
    above_masses = np.searchsorted(ordered, marks[1:][np.diff(marks) == 0], side="right")
    marks = np.concatenate([marks, ordered[above_masses[above_masses < len(ordered)]]])
    breaks = np.array(sorted({mark for mark in marks.tolist() if ordered[0] < mark <= ordered[-1]}))
    lows, highs = [ordered[0], *breaks], [*(breaks - kind.is_whole), ordered[-1]]
    labels = [format_span(low, high, column) for low, high in zip(lows, highs, strict=True)]
    colours = [RAMP[round(shade)] for shade in np.linspace(0, len(RAMP) - 1, len(labels))]
    legend = [*zip(labels, colours, strict=True), ("missing", MISSING)]
    return Colouring(legend, lambda values: breaks.searchsorted(values, "right"))


def _by_category(column: Column, present: Floats) -> Colouring:
    counts = np.bincount(present.astype(np.intp), minlength=column.category_count)
    commonest = np.sort(np.argsort(-counts, kind="stable")[: len(DISTINCT)])
    class_of_code = np.full(len(counts), len(commonest))
    class_of_code[commonest] = range(len(commonest))
    legend = [(type_of(column).format_value(code), colour) for code, colour in zip(commonest, DISTINCT, strict=False)]
    others = (f"{len(counts) - len(commonest):,} more", OTHERS)
    return Colouring([*legend, others, ("missing", MISSING)], lambda codes: class_of_code[codes.astype(np.intp)])
