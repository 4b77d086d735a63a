"""Noisy counts of the records in a square grid."""

from functools import partial

import numpy as np

from privgeo_tasks.confidential.curator import Counts, Curator, Question
from privgeo_tasks.contract.projection import Extent
from privgeo_tasks.measurements.records import Records
from privgeo_tasks.privacy.measurement import Measurement


def measure_grid(curator: Curator, bounds_m: Extent, side: int) -> Counts:
    """Each record is in one cell, so the table has the sensitivity of a count."""
    (exact_counts,) = curator.total(partial(_count, bounds_m, side), {})
    measurement = Measurement("cells", "cells", 1, curator.count_sensitivity("cells"))
    (noisy_counts,) = curator.answer([Question(measurement, exact_counts, repr(bounds_m))])
    return noisy_counts


def _count(bounds_m: Extent, side: int, records: Records) -> list[Counts]:
    return [np.histogram2d(records.x_m, records.y_m, side, [bounds_m[::2], bounds_m[1::2]])[0].astype(np.int64)]
