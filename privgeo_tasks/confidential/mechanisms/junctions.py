"""How many records are at the junctions of a `place_on` layer, and how many are elsewhere on it.

Neighbours differ by one privacy unit, which has at most m records. Each falls in one of the two counts, so the L1
sensitivity is m, and the Laplace mechanism applies (Dwork et al. 2006).
"""

from dataclasses import replace
from functools import partial

import numpy as np

from privgeo_tasks.common.arrays import Counts, Floats, Integers
from privgeo_tasks.confidential.curator import Curator, Question
from privgeo_tasks.confidential.mechanisms.locations import Location
from privgeo_tasks.geo.hilbert import HilbertCurve
from privgeo_tasks.measurements.cells import NoisyJunctions, NoisySize, junction_portion


def measure_junctions(
    curator: Curator, curve: HilbertCurve, junction_keys: Integers, size: NoisySize, location: Location
) -> NoisyJunctions:
    """The two noisy counts. They take a portion of the cells' budget, which is smaller the more records there are."""
    cells, name = location.measurement(curator, "cells"), f"{location.prefix}junctions"
    portion = curator.choose(name, junction_portion(curator.scale(cells), size.count))
    (exact_counts,) = location.total(curator, partial(_count, curve, junction_keys))
    measurement = replace(cells, name=name, portion=cells.portion * portion)
    (noisy_counts,) = curator.answer([Question(measurement, exact_counts)])
    return NoisyJunctions(int(noisy_counts[1]), int(noisy_counts[0]), portion)


def _count(curve: HilbertCurve, junction_keys: Integers, x_m: Floats, y_m: Floats) -> list[Counts]:
    keys = curve.keys(x_m, y_m)
    return [np.bincount(junction_keys.take(np.searchsorted(junction_keys, keys), mode="clip") == keys, minlength=2)]
