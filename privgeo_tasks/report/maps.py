"""What map.js draws: positions on a 16-bit grid, and a colour class for each feature and column."""

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.records import Records
from privgeo_tasks.columns.showing import format_span
from privgeo_tasks.common.arrays import Floats, Indices
from privgeo_tasks.contract import Column
from privgeo_tasks.geo.structure import POINTS, POLYGONS

GRID = 65_535
MAX_VERTICES = 300_000
DROPPED_BITS = (0, 3, 5)  # any more would show before zooming in
MAX_PATHS = 60_000
STRAYS = 0.001  # the share of points on each side that the first view may leave out

# Viridis, and Paul Tol's muted scheme: both stay distinct for colour-blind readers.
RAMP = ("#e3c91c", "#7ad151", "#22a884", "#2a788e", "#414487", "#440154")
DISTINCT = ("#332288", "#cc6677", "#44aa99", "#ddaa33", "#66bbee", "#882255", "#117733", "#aa4499")
OTHERS, MISSING = "#8b939c", "#cfd4d9"


@dataclass(frozen=True)
class Outlines:
    """The rings or lines of all features, end to end."""

    xy_m: Floats
    path_of_vertex: Indices
    feature_of_path: Indices
    filled: bool

    @classmethod
    def of(cls, dimension: int, xy_m: Floats, path_of_vertex: Indices, feature_of_path: Indices) -> "Outlines | None":
        """Return the outlines, or None for points and for more paths than a page can hold."""
        if dimension == POINTS or len(feature_of_path) > MAX_PATHS:
            return None
        return cls(xy_m, path_of_vertex, feature_of_path, filled=dimension == POLYGONS)


@dataclass(frozen=True)
class MapLayer:
    """One set of features on a map."""

    title: str
    records: Records
    outlines: Outlines | None = None  # without them, each record is a dot

    @property
    def xy_m(self) -> Floats:
        return self.outlines.xy_m if self.outlines else np.column_stack([self.records.x_m, self.records.y_m])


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


def draw(layers: Sequence[MapLayer], columns: Mapping[str, Column]) -> dict[str, Any]:
    """Return the data of a map. Layers share a view and a legend, both taken from the last one."""
    positions = [layer.xy_m for layer in layers]
    everything = np.concatenate(positions)
    origin_m = everything.min(axis=0)
    step_m = max(float(np.ptp(everything, axis=0).max()), 1.0) / GRID

    def on_grid(xy_m: Floats) -> NDArray[np.int64]:
        return np.asarray(np.rint((xy_m - origin_m) / step_m).clip(0, GRID), np.int64)

    strays = 0 if layers[-1].outlines else int(STRAYS * len(positions[-1]))
    colourings = {name: Colouring.of(column, layers[-1].records.values[name]) for name, column in columns.items()}
    return {
        "metresPerStep": step_m,
        "view": on_grid(np.sort(positions[-1], axis=0)[[strays, -1 - strays]]).ravel().tolist(),
        "legends": [colouring.legend for colouring in colourings.values()],
        "layers": [
            {
                "title": layer.title,
                "classes": [_packed(by.classes(layer.records.values[name]), "u1") for name, by in colourings.items()],
                **_geometry(layer, on_grid),
            }
            for layer in layers
        ],
    }


def _geometry(layer: MapLayer, on_grid: Callable[[Floats], NDArray[np.int64]]) -> dict[str, Any]:
    """Coarsens the grid until few enough vertices are distinct. Unlike simplifying, that keeps borders shared."""
    if outlines := layer.outlines:
        xy, starts_path = on_grid(outlines.xy_m), np.diff(outlines.path_of_vertex, prepend=-1) > 0
        for bits in DROPPED_BITS:
            snapped = xy >> bits << bits
            kept = starts_path | np.diff(snapped, axis=0, prepend=-1).any(axis=1)
            if np.count_nonzero(kept) <= MAX_VERTICES:
                return {
                    "kind": "polygons" if outlines.filled else "lines",
                    "isCoarse": bits > 0,
                    "xy": _packed(snapped[kept], "<u2"),
                    "pathSizes": _packed(np.bincount(outlines.path_of_vertex[kept]), "<u4"),
                    "featureOfPath": _packed(outlines.feature_of_path, "<u4"),
                }
    dots = on_grid(np.column_stack([layer.records.x_m, layer.records.y_m]))
    return {"kind": "dots", "isCoarse": False, "xy": _packed(dots, "<u2")}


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


def _packed(numbers: NDArray[Any], layout: str) -> str:
    return base64.b64encode(numbers.astype(layout).tobytes()).decode()
