"""The precision at which positions are stored and compared."""

import numpy as np

from privgeo_tasks.common.arrays import Floats

STEPS_PER_METRE = 1024  # far finer than any release, and far coarser than the rounding of a file format


def rounded_m(metres: Floats) -> Floats:
    """Coordinates to the nearest step, so that a position is the same however it was written or projected."""
    return np.rint(metres * STEPS_PER_METRE) / STEPS_PER_METRE
