"""The question of how round a variable's values are: a histogram of the largest round step that divides each.

A record's class depends on its own value and on a public ladder of steps, so it is a count like any other.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from privgeo_tasks.columns.records import Records
from privgeo_tasks.columns.steps import NEARLY
from privgeo_tasks.columns.variables import Variable
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.measurements.axes import Bins

DECADES = 6
DECIMAL_LADDER = tuple(
    sorted({60, *(step * 10**power // 10 for step in (10, 20, 25, 50) for power in range(DECADES))})
)  # with 60, for seconds that are whole minutes
CLOCK_LADDER = (1, 60, 300, 900, 1800, 3600)
CENTS = -2


@dataclass(frozen=True, kw_only=True)
class Roundness(Variable):
    """The class of each value of another variable: its place on the ladder, from 1, or 0 if no step divides it.

    Zero is a multiple of every step and tells nothing, so it counts as missing.
    """

    of: Variable
    ladder: tuple[int, ...]  # in units of 10 to the `exponent`
    exponent: int

    def read(self, records: Records) -> Floats:
        units = self.of.read(records) * 10.0**-self.exponent
        whole, classes = np.rint(np.nan_to_num(units).clip(-(2.0**53), 2.0**53)), classes_of_units(self.ladder)
        found = classes.take(whole.astype(np.int64) % len(classes)) * (np.abs(units - whole) < NEARLY)
        return np.where(np.abs(units) > 0, found, np.nan)


def roundness_bins(variable: Variable, typical: float) -> Bins:
    """One bin for each class of roundness, on a ladder that reaches up to a `typical` magnitude of the values."""
    exponent = max(math.floor(math.log10(max(typical, 1e-9))) - DECADES + 1, 0 if variable.is_whole else -12)
    if not variable.is_whole and CENTS < exponent <= 0:
        exponent = CENTS
    ladder = CLOCK_LADDER if variable.part == "time" else DECIMAL_LADDER
    classes = Roundness(
        variable.column, variable.part, 0, len(ladder), False, of=variable, ladder=ladder, exponent=exponent
    )
    return Bins.at(classes, np.arange(1, len(ladder) + 1, dtype=float))


@cache
def classes_of_units(ladder: tuple[int, ...]) -> NDArray[np.uint8]:
    """The class of 0, 1, 2 and so on units, up to where the pattern repeats."""
    classes = np.zeros(math.lcm(*ladder), np.uint8)
    for place, step in enumerate(ladder, 1):
        classes[::step] = place
    return classes
