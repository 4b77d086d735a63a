"""Noisy distances between the records and a release, and the bands that they are held to."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import NormalDist
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from privgeo_tasks import files
from privgeo_tasks.contract import Column, Contract
from privgeo_tasks.contract.gate import Gate, Thresholds
from privgeo_tasks.measurements.records import Floats, Records
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.privacy.measurement import Measurement

QUANTILES = 256
EVEN_STEPS = 64
FALSE_ALARMS = 0.002  # the chance that the scores' noise alone blocks a release
X_AXIS, Y_AXIS = "geometry x", "geometry y"

Statistic = Literal["ks", "total_variation", "wasserstein"]
SpatialStatistic = Literal["wasserstein_m", "moran_error", "pair_error", "link_loss"]

CHARGE = "scores"
GATED, WASSERSTEIN, LINKS = "gated scores", "wasserstein scores", "link score"
LINK_LOSS: SpatialStatistic = "link_loss"

GATED_WEIGHT = 0.52
LEAST_SPARE_WEIGHT = 0.12  # of all the other scores together, where links are among them
LINK_PRECISION = 0.015  # the σ that is wanted of the link score
LINK_PARTS = (0.02, 0.8)  # the least and most of the spare weight that the link score takes


def linked_columns(contract: Contract) -> list[str]:
    """Those whose links to place and to each other the release sets out to keep."""
    return [name for name in contract.columns if name not in contract.independent]


def link_sensitivity(contract: Contract) -> int:
    """Of the link score, in records: `Links.sensitivity` says why."""
    return 1 if contract.synthesizes else 2


@dataclass(frozen=True)
class ScoreBudget:
    """How the groups of scores share their charge, for a release of so many rows."""

    contract: Contract
    charge: Charge
    rows: int

    def declare(self, name: str, record_sensitivity: float) -> Measurement:
        """One group of scores, with its portion of the charge. `record_sensitivity` is in L2."""
        weights = self._weights()
        return self._measurement(name, weights[name] / sum(weights.values()), record_sensitivity)

    def sigma(self, name: str, record_sensitivity: float) -> float:
        return self.declare(name, record_sensitivity).scale(self.charge)

    @property
    def gated_sigma(self) -> float:
        """The noise of each KS or total variation score, in records: one score for each column and axis."""
        return self.sigma(GATED, math.sqrt(len(self.contract.columns) + 2 * self.contract.synthesizes))

    def _weights(self) -> dict[str, float]:
        """The link score takes what it needs from the scores that are not gated by default."""
        contract, linked = self.contract, len(linked_columns(self.contract))
        has_order = contract.synthesizes or any(column.is_ordered for column in contract.columns.values())
        optional = {
            WASSERSTEIN: 0.08 * has_order,
            "sliced wasserstein score": 0.08 * contract.synthesizes,
            "moran scores": 0.28 * contract.synthesizes,
            "pair scores": 0.04 * (linked > 1),
        }
        if not linked:
            return {GATED: GATED_WEIGHT} | optional
        spare = max(sum(optional.values()), LEAST_SPARE_WEIGHT)
        whole_sigma = self._measurement(LINKS, 1, link_sensitivity(contract)).scale(self.charge)
        wanted = (GATED_WEIGHT + spare) * (whole_sigma / self.rows / LINK_PRECISION) ** 2
        part = float(np.clip(wanted / spare, *LINK_PARTS))
        return {GATED: GATED_WEIGHT, LINKS: part * spare} | {name: (1 - part) * each for name, each in optional.items()}

    def _measurement(self, name: str, portion: float, record_sensitivity: float) -> Measurement:
        return Measurement(name, CHARGE, portion, self.contract.privacy.max_records * record_sensitivity)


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


def save_marks(folder: Path, x_m: Floats, y_m: Floats) -> None:
    """Where each axis is scored."""
    files.write_json(folder / "marks.json", {X_AXIS: x_m.tolist(), Y_AXIS: y_m.tolist()})


def load_axis_rulers(folder: Path) -> dict[str, Ruler]:
    marks = files.read_json(folder / "marks.json")
    return {axis: Ruler(np.array(edges), len(edges) + 1, counts_missing=False) for axis, edges in marks.items()}


def subjects(records: Records) -> dict[str, Floats]:
    return {**records.values, X_AXIS: records.x_m, Y_AXIS: records.y_m}


def count_on(rulers: Mapping[str, Ruler], records: Records) -> list[NDArray[np.int64]]:
    values = subjects(records)
    return [ruler.count(values[subject]) for subject, ruler in rulers.items()]


@dataclass(frozen=True)
class Score:
    """A distance between a real and a released column or axis. Its figures are shares of all the release's rows."""

    subject: str  # a column, or an axis of the geometry
    statistic: Statistic
    noisy_distance: float
    sigma: float  # of the score's own noise
    expected: float  # what the mechanism's noise is likely to cause
    largest: float  # what no records could exceed
    present_share: float = 1.0  # of the release's rows that have a value

    @property
    def is_gated(self) -> bool:
        return self.statistic != "wasserstein" and self.largest > 0


@dataclass(frozen=True)
class SpatialScore:
    """A score of more than one dimension. `Gate` says which of them have a threshold."""

    subject: str
    statistic: SpatialStatistic
    noisy_distance: float
    sigma: float
    expected: float
    largest: float
    released: float | None = None  # Moran's I of the release, and of the records
    noisy_real: float | None = None


@dataclass(frozen=True)
class Scores:
    rows: int  # of the release
    distances: list[Score]
    spatial: list[SpatialScore] = field(default_factory=list)

    def band(self, score: Score | SpatialScore, threshold: float) -> float:
        """The highest score that passes: the threshold, widened by the noise of the release and of the score."""
        if isinstance(score, SpatialScore):
            chances = 1 if score.statistic == LINK_LOSS else 2 * len(self.spatial)  # Moran's I may err either way
        else:
            chances = max(1, sum(other.is_gated for other in self.distances))
        return threshold + score.expected + NormalDist().inv_cdf(1 - FALSE_ALARMS / chances) * score.sigma

    def gated(self, thresholds: Thresholds) -> dict[Score, float]:
        """Each score that the gate holds to a band, and that band.

        With nulls in the lowest bin, a score is the largest error in the number of values above some mark, or in
        some set of categories. That covers both the share of nulls and the values that are present. So that it
        cannot hide among the nulls, it is held to `max_ks` of the values that are present, and not of all rows.
        """
        bands = {}
        for score in self.distances:
            if score.subject not in thresholds.lost and score.is_gated:
                bands[score] = self.band(score, thresholds.max_ks * score.present_share)
            elif score.is_gated and score.present_share:
                bands[score] = self.band(score, thresholds.max_ks)
        return bands

    @property
    def has_lost_links(self) -> bool:
        """Whether most of the dependence between columns, or between them and place, is surely gone."""
        return any(score.noisy_distance > self.band(score, 0) for score in self.spatial if score.statistic == LINK_LOSS)

    def spatial_entries(self, gate: Gate) -> list[dict[str, Any]]:
        """For publishing. With no threshold, the band is what noise alone could explain."""
        limits = gate.spatial_thresholds() | ({LINK_LOSS: 0} if gate.require_links else {})
        return [
            asdict(score)
            | {"threshold": limits.get(score.statistic), "band": self.band(score, limits.get(score.statistic, 0))}
            for score in self.spatial
        ]

    def save(self, folder: Path) -> None:
        files.write_json(folder / "scores.json", asdict(self))

    @classmethod
    def load(cls, folder: Path) -> "Scores":
        saved = files.read_json(folder / "scores.json")
        distances = [Score(**score) for score in saved["distances"]]
        return cls(saved["rows"], distances, [SpatialScore(**score) for score in saved["spatial"]])
