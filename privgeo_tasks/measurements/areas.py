"""Noisy counts in public areas."""

from dataclasses import dataclass

import numpy as np

from privgeo_tasks.contract.polygons import Polygons
from privgeo_tasks.measurements.curve import Integers
from privgeo_tasks.measurements.records import Floats


@dataclass(frozen=True)
class NoisyAreas:
    polygons: Polygons
    noisy_counts: Integers  # by `area_bins`
    sigma: float


def area_bins(polygons: Polygons, x_m: Floats, y_m: Floats) -> Integers:
    """Each point's area, with one more bin at the end for points in none."""
    return np.nan_to_num(polygons.codes(x_m, y_m), nan=len(polygons.values)).astype(np.int64)
