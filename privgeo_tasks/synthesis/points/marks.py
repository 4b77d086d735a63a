"""Where along each axis a release can be held to the records.

Nothing tells where in its cell a record lies. If most records stand at one address, or along a road due north,
the KS distance across those cells is near 1 however small they are. So it is taken where few records are in doubt.
"""

import numpy as np

from privgeo_tasks.measurements import curve
from privgeo_tasks.measurements.cells import MOST_IN_DOUBT
from privgeo_tasks.measurements.curve import PIXELS, Floats, Integers

STEPS = 256


def axis_marks(edges: Integers, counts: Floats) -> tuple[list[Floats], float]:
    """Marks along x and y, as shares of the curve's side; and the largest share of records in doubt at one."""
    # A cell's first and last pixels lie in its two squares, or both in its one.
    side = 1 << curve.spare_bits(edges) // 2
    ends = np.array([curve.decode(edges[:-1]), curve.decode(edges[1:] - 1)]) & -side
    shares = counts / counts.sum()
    marked = [
        _marks(lows, highs, shares) for lows, highs in zip(ends.min(axis=0), ends.max(axis=0) + side, strict=True)
    ]
    return [marks / PIXELS for marks, _ in marked], max(doubt for _, doubt in marked)


def _marks(lows: Integers, highs: Integers, shares: Floats) -> tuple[Integers, float]:
    lines, places = np.unique(np.concatenate([lows, highs]), return_inverse=True)
    beginning, ending = (np.bincount(half, shares, len(lines)) for half in np.split(places, 2))
    behind = np.cumsum(ending)
    in_doubt = np.cumsum(beginning) - beginning - behind
    fair = np.flatnonzero(in_doubt <= MOST_IN_DOUBT)
    steps = np.linspace(0, 1, STEPS + 1)
    chosen = np.concatenate([np.searchsorted(behind[fair], steps), np.searchsorted(lines[fair], steps * PIXELS)])
    # With the mark before each, which pins a heavy cell from both sides.
    chosen = np.unique(fair.take([chosen - 1, chosen], mode="clip"))
    return lines[chosen], float(in_doubt[chosen].max())
