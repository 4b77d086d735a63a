"""The sliced Wasserstein distance: how far points must move along a direction, averaged over directions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Floats, Integers
from privgeo_tasks.measurements.axes import Cells
from privgeo_tasks.scores.results import JointScore
from privgeo_tasks.scores.rulers import X_AXIS, gaps

ANGLES = (np.arange(8) + 0.5) * np.pi / 8
STEPS = 256  # along the longest direction
SPAN = (0.002, 0.998)  # quantiles of the release; a record beyond counts as at the end, which keeps the noise down
LEAST_STEP_M = 0.01


@dataclass(frozen=True)
class Slices:
    """The layout of the sliced Wasserstein score: equal steps along each of a few directions."""

    name: ClassVar = "sliced wasserstein score"
    starts_m: Floats
    last_steps: Integers
    step_m: float

    @classmethod
    def of(cls, sample: Records) -> Self:
        starts_m, ends_m = np.transpose([np.quantile(_along(sample, angle), SPAN) for angle in ANGLES])
        step_m = max(float((ends_m - starts_m).max()) / (STEPS - 1), LEAST_STEP_M)
        return cls(starts_m, np.rint((ends_m - starts_m) / step_m).astype(np.int64).clip(1), step_m)

    def count(self, records: Records, codes: Mapping[str, Cells]) -> Integers:
        steps = (
            np.clip((_along(records, angle) - start_m) / self.step_m, 0, last).astype(np.int64)
            for angle, start_m, last in zip(ANGLES, self.starts_m, self.last_steps, strict=True)
        )
        return np.array([np.bincount(step, minlength=STEPS) for step in steps])

    def statistic(self, real: Integers, released: Integers) -> Integers:
        """n times the distance in steps, summed over directions and floored."""
        return np.array([np.abs(gaps(real, released).cumsum(axis=1)).sum() // int(released[0].sum())], np.int64)

    def sensitivity(self, released: Integers) -> float:
        """A record at v moves n × (real CDF − released CDF) by the step function at v minus the released CDF. The
        area of that is v's mean distance from the released points, which is greatest at one of the two ends.
        """
        rows, from_start = int(released[0].sum()), released @ np.arange(STEPS)
        return float(-(-np.maximum(from_start, rows * self.last_steps - from_start).sum() // rows))

    def scores(
        self, noisy: Integers, sigma: float, released: Integers, expected: Mapping[str, float]
    ) -> list[JointScore]:
        rows, direction_step_m = int(released[0].sum()), self.step_m / len(ANGLES)
        behind = released.cumsum(axis=1) / rows
        spread_m = 2 * float((behind * (1 - behind)).sum()) * direction_step_m  # between two released points
        return [
            JointScore(
                "geometry",
                "wasserstein_m",
                noisy_distance=float(noisy[0]) * direction_step_m / rows,
                sigma=sigma * direction_step_m / rows,
                expected=expected[X_AXIS] * spread_m / 2,
                largest=self.sensitivity(released) * direction_step_m,
            )
        ]


def _along(records: Records, angle: float) -> Floats:
    along_m: Floats = records.x_m * np.cos(angle) + records.y_m * np.sin(angle)
    return along_m
