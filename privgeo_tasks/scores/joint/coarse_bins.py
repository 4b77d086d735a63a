"""A few cells for a column: equal shares of an ordered one, or the commonest categories and the rest."""

import numpy as np

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Integers
from privgeo_tasks.measurements.axes import Bins, category_variable, number_variable

BINS = 8
CODES = BINS + 1  # the last is for missing values
TOP_RANK = 32


def coarse_bins(sample: Records, name: str, is_ordered: bool) -> Bins:
    """Bins whose cells, here called codes, rise with an ordered column's values.

    The commonest categories have the codes from 1 up, and all the others share 0.
    """
    present = np.sort(sample.values[name][~np.isnan(sample.values[name])])
    if is_ordered:
        quantiles = np.unique(present[np.arange(1, BINS) * len(present) // BINS]) if len(present) else present
        codes = np.arange(len(quantiles) + 1)
        return Bins(number_variable(name), np.nextafter(quantiles, np.inf), np.append(codes, BINS))
    categories, counts = np.unique(present.astype(np.intp), return_counts=True)
    commonest = categories[np.argsort(-counts, kind="stable")[: BINS - 1]]
    codes = np.zeros(commonest.max(initial=0) + 2, np.int64)  # the last stands for all later categories
    codes[commonest] = np.arange(1, len(commonest) + 1)
    return Bins.at(category_variable(name, len(codes)), np.arange(1.0, len(codes))).merged(np.append(codes, BINS))


def middle_ranks(bins: Bins, sample: Records) -> Integers:
    """Each code's middle rank in the release, from -TOP_RANK to TOP_RANK. A missing value ranks in the middle."""
    counts = bins.count(sample)[:BINS]
    middles = (np.cumsum(counts) - counts / 2) / max(counts.sum(), 1)
    return np.append(np.rint((2 * middles - 1) * TOP_RANK), 0).astype(np.int64)
