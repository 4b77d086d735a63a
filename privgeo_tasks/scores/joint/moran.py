"""Moran's I (1950) with rook neighbours: of counts in equal boxes, and of each ordered column's mean rank in zones
of equal population. It is worked out from noisy tables, since the statistic itself has no useful sensitivity.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Floats, Integers
from privgeo_tasks.measurements.axes import Cells
from privgeo_tasks.scores.joint.coarse_bins import TOP_RANK
from privgeo_tasks.scores.joint.slices import SPAN
from privgeo_tasks.scores.results import JointScore

SIDES = (4, 16)
SIGMAS_A_ZONE = 4
COUNTS = "geometry"


@dataclass(frozen=True)
class Lattice:
    """A square lattice of zones: strips from west to east, each cut from south to north."""

    x_cuts_m: Floats
    y_cuts_m: Floats  # a row for each strip

    @classmethod
    def of_equal_boxes(cls, sample: Records, side: int) -> Self:
        south_west_m, north_east_m = np.quantile([sample.x_m, sample.y_m], SPAN, axis=1)
        x_m, y_m = np.linspace(south_west_m, north_east_m, side + 1)[1:-1].T
        return cls(x_m, np.tile(y_m, (side, 1)))

    @classmethod
    def of_equal_population(cls, sample: Records, side: int) -> Self:
        shares = np.arange(1, side) / side
        strips = np.array_split(np.repeat(sample.y_m[np.argsort(sample.x_m)], math.ceil(side / len(sample))), side)
        return cls(np.quantile(sample.x_m, shares), np.array([np.quantile(strip, shares) for strip in strips]))

    def zones(self, records: Records) -> Integers:
        """The zone of each record: its strip, and then the number of that strip's cuts that lie south of it."""
        strip = (records.x_m > self.x_cuts_m[:, None]).sum(axis=0, dtype=np.uint8).astype(np.int64)
        is_grid = (self.y_cuts_m == self.y_cuts_m[0]).all()
        cuts_m = self.y_cuts_m[0] if is_grid else (each.take(strip) for each in self.y_cuts_m.T)
        within = np.sum([records.y_m > cut_m for cut_m in cuts_m], axis=0, dtype=np.uint8)
        return np.asarray(strip * len(self.y_cuts_m) + within)


@dataclass(frozen=True)
class Lattices:
    """The layout of the Moran scores: equal boxes for the counts, and zones of equal population for the columns."""

    name: ClassVar = "moran scores"
    boxes: Lattice
    populations: Lattice
    ranks: Mapping[str, Integers]  # of each column's codes

    @classmethod
    def of(cls, sample: Records, ranks: Mapping[str, Integers], rows_over_sigma: float) -> Self:
        side = int(np.clip(math.sqrt(rows_over_sigma / math.sqrt(1 + len(ranks)) / SIGMAS_A_ZONE), *SIDES))
        return cls(Lattice.of_equal_boxes(sample, side), Lattice.of_equal_population(sample, side), ranks)

    def count(self, records: Records, codes: Mapping[str, Cells]) -> Integers:
        side, zones = len(self.boxes.y_cuts_m), self.populations.zones(records)
        tables = [TOP_RANK * np.bincount(self.boxes.zones(records), minlength=side**2)]
        tables += [
            np.bincount(zones, ranks.astype(float).take(codes[name]), side**2) for name, ranks in self.ranks.items()
        ]
        return np.array(tables, np.int64).reshape(-1, side, side)

    def statistic(self, real: Integers, released: Integers) -> Integers:
        return real

    def sensitivity(self, released: Integers) -> float:
        """A record adds at most TOP_RANK to one zone of each table."""
        return TOP_RANK * math.sqrt(len(released))

    def scores(
        self, noisy: Integers, sigma: float, released: Integers, expected: Mapping[str, float]
    ) -> list[JointScore]:
        scores = []
        for subject, noisy_table, released_table in zip([COUNTS, *self.ranks], noisy, released, strict=True):
            (noisy_real, error), (ours, _) = morans_i(noisy_table, sigma), morans_i(released_table, 0)
            distance, largest = abs(noisy_real - ours), 1 + abs(ours)
            scores.append(JointScore(subject, "moran_error", distance, error, 0, largest, ours, noisy_real))
        return scores


def morans_i(table: Integers, sigma: float) -> tuple[float, float]:
    """Moran's I of the table beneath independent noise of σ, and its standard error by the delta method."""
    side, centred = len(table), table - table.mean()
    padded = np.pad(centred, 1)
    lagged = (padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]) * side / (4 * (side - 1))
    # Noise adds to the squares, and through the centring takes a little from the products.
    squares = max((centred**2).sum() - (table.size - 1) * sigma**2, math.sqrt(2 * table.size) * sigma**2, 1e-9)
    estimate = float(np.clip(((centred * lagged).sum() + sigma**2) / squares, -1, 1))
    return estimate, float(2 * sigma * math.sqrt(((lagged - estimate * centred) ** 2).sum()) / squares)
