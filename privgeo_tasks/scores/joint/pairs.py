"""The mean total variation distance over pairs of columns."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Integers
from privgeo_tasks.measurements.axes import Cells
from privgeo_tasks.scores.joint.coarse_bins import CODES
from privgeo_tasks.scores.results import JointScore
from privgeo_tasks.scores.rulers import gaps

MAX_PAIRS = 64


@dataclass(frozen=True)
class Pairs:
    """The layout of the pair score: the pairs of columns whose two-way tables are compared."""

    name: ClassVar = "pair scores"
    pairs: list[tuple[str, str]]

    @classmethod
    def of(cls, names: Sequence[str]) -> Self:
        pairs = list(itertools.combinations(names, 2))
        return cls(pairs[:: math.ceil(len(pairs) / MAX_PAIRS)])

    def count(self, records: Records, codes: Mapping[str, Cells]) -> Integers:
        return np.array([np.bincount(codes[a] * CODES + codes[b], minlength=CODES**2) for a, b in self.pairs])

    def statistic(self, real: Integers, released: Integers) -> Integers:
        """n times the mean distance, floored."""
        return np.array([np.abs(gaps(real, released)).sum() // (2 * int(released.sum()))], np.int64)

    def sensitivity(self, released: Integers) -> float:
        """A record that comes, goes or changes moves each pair's n × (real − released) by at most 2 in L1."""
        return 1

    def scores(
        self, noisy: Integers, sigma: float, released: Integers, expected: Mapping[str, float]
    ) -> list[JointScore]:
        rows = int(released[0].sum())
        from_columns = float(np.mean([expected[a] + expected[b] for a, b in self.pairs]))
        return [JointScore("columns", "pair_error", float(noisy[0] / rows), sigma / rows, from_columns, largest=1)]
