"""Noisy distances between the records and a release, and the bands that they are held to."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from privgeo_tasks import files
from privgeo_tasks.contract import Column
from privgeo_tasks.measurements.records import Floats, Records

QUANTILES = 256
EVEN_STEPS = 64
FALSE_ALARMS = 0.002  # the chance that the scores' noise alone blocks a release
X_AXIS, Y_AXIS = "geometry x", "geometry y"

Statistic = Literal["ks", "total_variation", "wasserstein"]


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


@dataclass(frozen=True)
class Score:
    subject: str  # a column, or an axis of the geometry
    statistic: Statistic
    noisy_distance: float
    sigma: float  # of the score's own noise
    expected: float  # what the mechanism's noise is likely to cause
    largest: float  # what no records could exceed

    @property
    def is_gated(self) -> bool:
        return self.statistic != "wasserstein" and self.largest > 0


@dataclass(frozen=True)
class Scores:
    rows: int  # of the release
    distances: list[Score]

    def band(self, score: Score, threshold: float) -> float:
        gated = max(1, sum(other.is_gated for other in self.distances))
        return threshold + score.expected + NormalDist().inv_cdf(1 - FALSE_ALARMS / gated) * score.sigma

    def save(self, folder: Path) -> None:
        files.write_json(folder / "scores.json", asdict(self))

    @classmethod
    def load(cls, folder: Path) -> "Scores":
        saved = files.read_json(folder / "scores.json")
        return cls(**saved | {"distances": [Score(**score) for score in saved["distances"]]})
