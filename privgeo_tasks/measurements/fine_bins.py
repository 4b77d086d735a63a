"""Public grids over a variable's range, with a bin for each round number."""

import math
from decimal import Decimal

import numpy as np

from privgeo_tasks.columns.steps import to_multiples
from privgeo_tasks.columns.variables import Variable
from privgeo_tasks.common.arrays import Floats, Integers, Mask
from privgeo_tasks.measurements.axes import Bins, just_above

MOST_EVEN_STEPS = 1000
ZOOM_STEPS = 4000  # in all the crowded bins together, which bounds memory
DECADES = 5  # below the largest magnitude, in which two-digit numbers are marked as well
HALF_HOUR_S = 1800


def finest_bins(variable: Variable) -> Bins:
    """A variable's finest bins. Each bound and round number has its own, since point masses lie there."""
    if not variable.is_ordered:
        return Bins.at(variable, np.arange(variable.low + 1, variable.high + 1, dtype=float))
    if variable.part == "time":
        return _with_marks(variable, np.arange(0, variable.high, HALF_HOUR_S, dtype=float))
    low, high = np.clip(variable.ordinary or (-np.inf, np.inf), variable.low, variable.high).tolist()
    return _with_marks(variable, np.array([*_round_numbers(variable, low, high), high, *variable.special]))


def zoomed(bins: Bins, crowded: Integers) -> Bins:
    """The bins, with each crowded one divided as the whole range was."""
    edges = bins.edges
    steps = min(MOST_EVEN_STEPS, ZOOM_STEPS // len(crowded) + 10)
    marks = [_round_numbers(bins.variable, edges[index], edges[index + 1], steps) for index in crowded]
    return _with_marks(bins.variable, np.concatenate(marks), bins.cuts)


def holds_one_value(bins: Bins) -> Mask:
    """Which bins are too narrow to divide."""
    return bins.edges[1:] <= just_above(bins.variable, bins.edges[:-1])


def _round_numbers(variable: Variable, low: float, high: float, most_steps: int = MOST_EVEN_STEPS) -> Floats:
    """The round numbers in a range, worked out in decimal so that they equal the same numbers read from text."""
    finest = 0 if variable.is_whole else -320
    exponent = max(math.ceil(math.log10(high - low or 1) - math.log10(most_steps)), finest)
    first, last = (int(Decimal(bound).scaleb(-exponent)) for bound in (low, high))
    texts = [f"{digits}e{exponent}" for digits in range(first, last + 1)]
    for power in range(max(exponent - DECADES + 2, finest), exponent):
        texts += [f"{sign}{digits}e{power}" for sign in "+-" for digits in range(1, 100)]
    marks = np.array(texts, float)
    marks = np.append(to_multiples(marks, variable.step) if variable.step else marks, low)
    return marks[(marks >= low) & (marks <= high)]


def _with_marks(variable: Variable, marks: Floats, *other_cuts: Floats) -> Bins:
    """Bins in which each mark has one to itself."""
    cuts = np.unique(np.concatenate([*other_cuts, marks, just_above(variable, marks)]))
    return Bins.at(variable, cuts[(cuts > variable.low) & (cuts <= variable.high)])
