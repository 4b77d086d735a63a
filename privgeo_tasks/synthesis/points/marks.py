"""Where along each axis a release can be held to the records.

Nothing tells where in its cell a record lies. If most records stand at one address, or along a road due north,
the KS distance across those cells is near 1 however small they are. So it is taken where few records are in doubt.
"""

import numpy as np

from privgeo_tasks.common.arrays import Floats, Integers
from privgeo_tasks.geo import hilbert
from privgeo_tasks.geo.border import Border
from privgeo_tasks.geo.hilbert import PIXELS, HilbertCurve
from privgeo_tasks.measurements.cells import MOST_IN_DOUBT
from privgeo_tasks.synthesis.points.base_measure import SiteMeasure

STEPS = 256  # marks are spread evenly over the records, and as many again over the map


def axis_marks(edges: Integers, counts: Floats, border: Border) -> tuple[Floats, Floats, float]:
    """The places along x and along y at which to score, in metres, and the largest share of records in doubt."""
    # A cell's first and last pixels lie in its two squares, or both in its one.
    side = 1 << hilbert.spare_bits(edges) // 2
    ends = np.array([hilbert.decode(edges[:-1]), hilbert.decode(edges[1:] - 1)]) & -side
    # The points of a small cell on the border may be moved out of it.
    square_side = round(border.square_m / border.curve.side_m * PIXELS)
    slack = square_side * (border.touches(edges[:-1]) & (side < square_side))
    lows, highs = ends.min(axis=0) - slack, ends.max(axis=0) + side + slack
    return _both_axes(border.curve, lows, highs, counts)


def site_marks(edges: Integers, counts: Floats, base: SiteMeasure) -> tuple[Floats, Floats, float]:
    """The same on a layer, where a cell's records lie within the box around its sites."""
    firsts = np.searchsorted(base.edges, edges)
    has_sites, pixels = np.diff(firsts) > 0, hilbert.decode(base.edges)
    lows, highs = (extreme.reduceat(pixels, firsts[:-1][has_sites], axis=1) for extreme in (np.minimum, np.maximum))
    # With a pixel's room on each side, so that no site is on a mark.
    return _both_axes(base.curve, lows - 1, highs + 2, counts[has_sites])


def _both_axes(curve: HilbertCurve, lows: Integers, highs: Integers, counts: Floats) -> tuple[Floats, Floats, float]:
    (across, x_doubt), (up, y_doubt) = (_marks(lows[axis], highs[axis], counts / counts.sum()) for axis in (0, 1))
    return *curve.metres(across, up), max(x_doubt, y_doubt)


def _marks(lows: Integers, highs: Integers, shares: Floats) -> tuple[Integers, float]:
    """The marks along one axis, from each cell's span and share of the records, and the largest share in doubt."""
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
