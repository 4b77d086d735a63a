"""The bins in which a real and a released column are compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Column

QUANTILES = 256
EVEN_STEPS = 64
X_AXIS, Y_AXIS = "geometry x", "geometry y"


def gaps(real: NDArray[np.int64], released: NDArray[np.int64]) -> NDArray[np.object_]:
    """Real shares less released shares along the last axis, times both totals. The products outgrow 64 bits."""
    real_counts, released_counts = real.astype(object), released.astype(object)
    real_total, released_total = (counts.sum(axis=-1, keepdims=True) for counts in (real_counts, released_counts))
    return np.asarray(real_counts * released_total - released_counts * real_total)


@dataclass(frozen=True)
class Ruler:
    """Bins in which a real and a released column are compared. Bin 0 holds missing values."""

    edges: Floats | None  # a value falls in the bin after the last edge that it reaches; None for categories
    size: int
    counts_missing: bool

    @classmethod
    def over(cls, bounds: tuple[float, float], released: Floats, counts_missing: bool = False) -> "Ruler":
        """Edges stand on both sides of released quantiles, so that point masses are compared exactly."""
        present = np.sort(released[~np.isnan(released)])
        quantiles = present[:: max(1, len(present) // QUANTILES)]
        marks = np.concatenate([quantiles, bounds])
        edges = np.unique([*marks, *np.nextafter(marks, np.inf), *np.linspace(*bounds, EVEN_STEPS + 1)])
        edges = edges[(edges >= bounds[0]) & (edges <= bounds[1])]
        return cls(edges, len(edges) + 1, counts_missing)

    @classmethod
    def at(cls, marks: Sequence[float]) -> "Ruler":
        """For an axis of the map, which has no missing values."""
        return cls(np.array(marks), len(marks) + 1, counts_missing=False)

    @classmethod
    def of(cls, column: Column, released: Floats) -> "Ruler":
        if column.bounds:
            return cls.over(column.bounds, released, column.nullable)
        return cls(None, column.category_count + 1, column.nullable)

    def count(self, values: Floats) -> NDArray[np.int64]:
        present = values[~np.isnan(values)]
        if self.edges is None:
            counts = np.bincount(present.astype(np.intp), minlength=self.size - 1)
        else:
            present.sort()
            counts = np.diff(np.searchsorted(present, self.edges[1:]), prepend=0, append=len(present))
        return np.concatenate([[(len(values) - len(present)) * self.counts_missing], counts])

    def largest_distance(self, released_counts: NDArray[np.int64]) -> float:
        """The worst KS or total variation that any records could have against this release."""
        shares = released_counts[0 if self.counts_missing else 1 :] / max(released_counts.sum(), 1)
        return 1 - float(shares.min() if self.edges is None else min(shares[0], shares[-1]))


def subjects(records: Records) -> dict[str, Floats]:
    return {**records.values, X_AXIS: records.x_m, Y_AXIS: records.y_m}


def count_on(rulers: Mapping[str, Ruler], records: Records) -> list[NDArray[np.int64]]:
    values = subjects(records)
    return [ruler.count(values[subject]) for subject, ruler in rulers.items()]
