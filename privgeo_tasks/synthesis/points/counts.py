"""From noisy counts to counts that points can have."""

import numpy as np

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.measurements.cells import NoisyCells, NoisySize, laplace_variance
from privgeo_tasks.synthesis.non_negative import nearest_non_negative
from privgeo_tasks.synthesis.points import tuning
from privgeo_tasks.synthesis.points.base_measure import BaseMeasure


def estimate_counts(cells: NoisyCells, size: NoisySize, base: BaseMeasure) -> Floats:
    """Each cell's count: not negative, and summing to the estimated number of records, which is at least one.

    A cell with no mass stays empty. So does a very large one whose count could be noise.
    """
    masses = np.diff(base.up_to(cells.edges))
    usable = np.flatnonzero(masses > 0)
    noisy_counts, masses = cells.noisy_counts[usable].astype(np.float64), masses[usable]
    total = max(_estimate_total(noisy_counts, cells.scale, size), 1)
    typical_mass = np.exp(np.average(np.log(masses), weights=np.maximum(noisy_counts, 1)))
    kept = (noisy_counts >= tuning.FAINT_SCALES * cells.scale) | (masses <= tuning.REMOTE_MASS_RATIO * typical_mass)
    counts = np.zeros(len(cells.noisy_counts))
    counts[usable[kept]] = nearest_non_negative(noisy_counts[kept], total)
    return counts


def _estimate_total(noisy_counts: Floats, scale: float, size: NoisySize) -> float:
    """The number of records: the mean of the cells' sum and the noisy size, each weighted by its precision."""
    variance = laplace_variance(scale)
    bias = tuning.SELECTION_BIAS * len(noisy_counts) * np.sqrt(variance / 2)
    sum_variance = len(noisy_counts) * variance + (tuning.SELECTION_BIAS_ERROR * bias) ** 2
    size_variance = laplace_variance(size.scale)
    weighted = (noisy_counts.sum() - bias) * size_variance + size.count * sum_variance
    return float(weighted / (size_variance + sum_variance))
