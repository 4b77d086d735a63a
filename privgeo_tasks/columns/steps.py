"""Multiples of a step, as the floats that the same numbers give when they are read from text."""

from collections.abc import Callable
from decimal import Decimal

import numpy as np

from privgeo_tasks.common.arrays import Floats

NEARLY = 1e-6  # of a step: a value so near a multiple is taken to be on it
MOST_STEPS = 2.0**48  # beyond this many, floats are too far apart to be rounded


def to_multiples(values: Floats, step: float, rounding: Callable[[Floats], Floats] = np.rint) -> Floats:
    """Round values to multiples of `step`. With a step of 0.1 that gives 0.3, and not 0.30000000000000004."""
    numerator, denominator = map(float, Decimal(repr(float(step))).as_integer_ratio())
    steps = values / step
    return np.where(np.abs(steps) < MOST_STEPS, rounding(steps) * numerator / denominator, values) + 0.0


def multiple_below(values: Floats, step: float) -> Floats:
    """The greatest multiple of `step` that is not above each value."""
    return to_multiples(values, step, lambda steps: np.floor(steps + NEARLY))


def multiple_above(values: Floats, step: float) -> Floats:
    """The least multiple of `step` that is above each value."""
    return to_multiples(values, step, lambda steps: np.floor(steps + NEARLY) + 1)


def inner_multiples(low: float, high: float, step: float) -> tuple[float, float]:
    """The lowest and the highest multiple of `step` within some bounds."""
    negated_low, high = multiple_below(np.array([-low, high]), step).tolist()
    return 0.0 - negated_low, high
