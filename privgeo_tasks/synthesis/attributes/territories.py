"""A first guess at where each category lies, where place decides it and its sums are noisy, as with ZIP codes.

A smooth estimate would scatter such a category wherever the noise is high. Taking it to hold one compact territory
leaves only that territory's centre to be found.
"""

import numpy as np
from scipy.spatial.distance import cdist

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.synthesis.attributes import tuning
from privgeo_tasks.synthesis.attributes.levels import Levels
from privgeo_tasks.synthesis.attributes.links import LinkTable
from privgeo_tasks.synthesis.attributes.places import Places, Zones

CENTRES = 512
LEAST_LOGIT = -14


def territory_logits(places: Places, levels: Levels, zones: Zones, measured: LinkTable) -> Floats:
    """Log weights, as sites × levels, that fall off around the centre which best explains each category's sums.

    A category that no one territory explains has the same weight everywhere.
    """
    runs, logits = places.runs(CENTRES), np.zeros((places.sites.size, len(levels)))
    masses, totals = np.bincount(runs, places.masses), levels.shares * places.masses.sum()
    if len(levels) <= tuning.FEW_CATEGORIES or np.median(totals) > tuning.TERRITORY_SIGMAS * measured.sigma:
        return logits
    means = places.means_by(runs)
    centres, sums_of_row = means @ places.centres, (means @ zones.contrast.unit_weights).toarray()
    squares = cdist(centres, centres, "sqeuclidean")
    nearest = np.argsort(squares, axis=1)
    rows_within = masses[nearest].cumsum(axis=1)

    sizes = np.rint(np.log2(totals.clip(1)))
    for size in np.unique(sizes):  # territories of about one size share their templates
        last = nearest[np.arange(len(masses)), np.argmax(rows_within >= min(2**size, totals.max()), axis=1).clip(1)]
        widths = tuning.TERRITORY_WIDTH * squares[np.arange(len(masses)), last] + 1e-12
        spread = np.exp(-squares / widths[:, None]) * masses
        templates = spread @ sums_of_row / spread.sum(axis=1, keepdims=True)
        for level in np.flatnonzero(sizes == size):
            expected, noisy_sums = totals[level] * templates, measured.noisy_sums[:, level]
            misfits = ((noisy_sums - expected) ** 2).sum(axis=1)
            best = np.argmin(misfits - 2 * measured.sigma**2 * np.log(masses))
            scattered = totals[level] * masses @ sums_of_row / masses.sum()
            if misfits[best] < ((noisy_sums - scattered) ** 2).sum() + tuning.TERRITORY_DOUBT * measured.sigma**2:
                distances = ((places.centres - centres[best]) ** 2).sum(axis=1)
                logits[:, level] = np.maximum(-distances / widths[best], LEAST_LOGIT)
    return logits
