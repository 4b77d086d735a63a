"""Counts by area. A record falls in one bin of each layer, so k layers have an L2 sensitivity of m√k."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Counts
from privgeo_tasks.confidential.curator import Curator, Question
from privgeo_tasks.geo.polygons import Polygons
from privgeo_tasks.measurements.areas import NoisyAreas, area_bins
from privgeo_tasks.privacy.measurement import Measurement


def measure_areas(curator: Curator, layers: Sequence[Polygons]) -> list[NoisyAreas]:
    """The noisy counts in every layer's areas, by the Gaussian mechanism."""
    if not layers:
        return []
    measurement = Measurement("areas", "areas", 1, curator.count_sensitivity("areas") * math.sqrt(len(layers)))
    exact_counts = curator.total(partial(_count, layers), {})
    (noisy_counts,) = curator.answer([Question(measurement, np.concatenate(exact_counts))])
    by_layer = np.split(noisy_counts, np.cumsum([len(layer.values) + 1 for layer in layers[:-1]], dtype=np.int64))
    return [NoisyAreas(*layer, curator.scale(measurement)) for layer in zip(layers, by_layer, strict=True)]


def _count(layers: Sequence[Polygons], records: Records) -> list[Counts]:
    return [
        np.bincount(area_bins(layer, records.x_m, records.y_m), minlength=len(layer.values) + 1) for layer in layers
    ]
