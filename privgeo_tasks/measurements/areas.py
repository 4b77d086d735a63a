"""Noisy counts in public areas."""

from dataclasses import dataclass

import numpy as np

from privgeo_tasks.common.arrays import Floats, Integers
from privgeo_tasks.geo.polygons import Polygons


@dataclass(frozen=True)
class NoisyAreas:
    """The noisy count of each area of one public layer."""

    polygons: Polygons
    noisy_counts: Integers  # by `area_bins`
    sigma: float


def area_bins(polygons: Polygons, x_m: Floats, y_m: Floats) -> Integers:
    """Each point's area, with one more bin at the end for points in none."""
    return np.nan_to_num(polygons.codes(x_m, y_m), nan=len(polygons.values)).astype(np.int64)
