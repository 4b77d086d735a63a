"""The bins in which a real and a released column, or an axis of the map, are compared."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Counts, Floats
from privgeo_tasks.contract import Column
from privgeo_tasks.measurements.axes import Bins, category_variable, number_variable

QUANTILES = 256
EVEN_STEPS = 64
X_AXIS, Y_AXIS = "geometry x", "geometry y"


@dataclass(frozen=True)
class Ruler:
    """The histogram on which one subject's distances are measured. Its first count is of missing values."""

    edges: Floats | None  # a value falls in the bin after the last edge that it reaches; None for categories
    bins: Bins
    counts_missing: bool

    @classmethod
    def at(cls, subject: str, edges: Floats, counts_missing: bool = False) -> "Ruler":
        """A ruler with the given edges, of which the first is the subject's lower bound."""
        return cls(edges, Bins.at(number_variable(subject), edges[1:]), counts_missing)

    @classmethod
    def of(cls, name: str, column: Column, sample: Records) -> "Ruler":
        """A column's ruler. Edges stand on both sides of released quantiles, so point masses are compared exactly."""
        if not column.reach:
            variable = category_variable(name, column.category_count)
            return cls(None, Bins.at(variable, np.arange(1.0, column.category_count)), column.nullable)
        released, (low, high) = sample.values[name], column.reach
        present = np.sort(released[~np.isnan(released)])
        marks = np.concatenate([present[:: max(1, len(present) // QUANTILES)], column.reach])
        edges = np.unique([*marks, *np.nextafter(marks, np.inf), *np.linspace(*type_of(column).bounds, EVEN_STEPS + 1)])
        return cls.at(name, edges[(edges >= low) & (edges <= high)], column.nullable)

    def count(self, records: Records) -> Counts:
        counts = self.bins.count(replace(records, values=subjects(records)))
        return np.append(counts[-1] * self.counts_missing, counts[:-1])

    def largest_distance(self, released_counts: Counts) -> float:
        """The worst KS or total variation that any records could have against this release."""
        shares = released_counts[0 if self.counts_missing else 1 :] / max(released_counts.sum(), 1)
        return 1 - float(shares.min() if self.edges is None else min(shares[0], shares[-1]))


def subjects(records: Records) -> dict[str, Floats]:
    """The values of all that a ruler can measure: each column, and the two axes."""
    return {**records.values, X_AXIS: records.x_m, Y_AXIS: records.y_m}


def gaps(real: Counts, released: Counts) -> NDArray[np.object_]:
    """Real shares less released shares along the last axis, times both totals. The products outgrow 64 bits."""
    real_counts, released_counts = real.astype(object), released.astype(object)
    real_total, released_total = (counts.sum(axis=-1, keepdims=True) for counts in (real_counts, released_counts))
    return np.asarray(real_counts * released_total - released_counts * real_total)


def add_up(parts: Iterable[list[Counts]]) -> list[Counts]:
    """Each table, summed over the partitions that were counted."""
    totals: list[Counts] = []
    for tables in parts:
        totals = list(map(np.add, totals, tables)) if totals else tables
    return totals
