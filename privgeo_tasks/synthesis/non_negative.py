"""Makes noisy counts non-negative and keeps their total. Clipping alone would add records."""

import numpy as np

from privgeo_tasks.common.arrays import Floats, Integers


def nearest_non_negative(noisy_counts: Floats | Integers, total: float) -> Floats:
    """Lower every count by the one amount that leaves `total` above zero, and clip the rest."""
    return np.maximum(noisy_counts - float(lowering(noisy_counts[None], np.array([total]))[0]), 0)


def lowering(counts: Floats | Integers, totals: Floats | Integers) -> Floats:
    """Return the amount to take from every count of each row, so that what is left above zero is the row's total."""
    descending = np.sort(counts, axis=1)[:, ::-1]
    amounts = (descending.cumsum(axis=1) - totals[:, None]) / np.arange(1, descending.shape[1] + 1)
    return np.asarray(amounts.max(axis=1))
