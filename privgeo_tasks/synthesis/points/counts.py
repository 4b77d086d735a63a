"""From noisy counts to counts that points can have."""

import numpy as np

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.measurements.cells import NoisyCells, NoisySize, laplace_variance

# A cell whose noise happens to be high is more often halved, and so keeps it. In noise scales for each cell,
# that adds this much to the total, give or take a quarter.
SELECTION_BIAS = 0.18

FAINT_SCALES = 3  # noise alone passes this in one empty cell of forty
REMOTE_AREA_RATIO = 48  # to the cell of a typical record


def estimate_counts(cells: NoisyCells, size: NoisySize, areas: Floats) -> Floats:
    """Non-negative, and summing to the estimated number of records, which is at least one."""
    on_land = areas > 0
    noisy_counts, areas = cells.noisy_counts[on_land].astype(np.float64), areas[on_land]
    total = max(_estimate_total(noisy_counts, cells.scale, size), 1)
    typical_area = np.exp(np.average(np.log(areas), weights=np.maximum(noisy_counts, 1)))
    is_haze = (noisy_counts < FAINT_SCALES * cells.scale) & (areas > REMOTE_AREA_RATIO * typical_area)
    counts = np.zeros(len(on_land))
    counts[np.flatnonzero(on_land)[~is_haze]] = _nearest_non_negative(noisy_counts[~is_haze], total)
    return counts


def _estimate_total(noisy_counts: Floats, scale: float, size: NoisySize) -> float:
    """The cells' sum and the noisy size, each weighted by its precision."""
    variance = laplace_variance(scale)
    bias = SELECTION_BIAS * len(noisy_counts) * np.sqrt(variance / 2)
    sum_variance, size_variance = len(noisy_counts) * variance + (bias / 4) ** 2, laplace_variance(size.scale)
    weighted = (noisy_counts.sum() - bias) * size_variance + size.count * sum_variance
    return float(weighted / (size_variance + sum_variance))


def _nearest_non_negative(noisy_counts: Floats, total: float) -> Floats:
    """Lower every count by the one amount that leaves `total` above zero. Clipping alone would add points."""
    descending = np.sort(noisy_counts)[::-1]
    lowering = ((np.cumsum(descending) - total) / np.arange(1, len(descending) + 1)).max()
    return np.maximum(noisy_counts - float(lowering), 0)
