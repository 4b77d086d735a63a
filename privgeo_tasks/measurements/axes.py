"""The axes of a table. Each puts every record in exactly one cell, by a public rule that looks at that record alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from privgeo_tasks.columns.records import Records
from privgeo_tasks.columns.variables import Variable
from privgeo_tasks.common.arrays import Floats, Integers
from privgeo_tasks.geo.hilbert import HilbertCurve

Cells = NDArray[np.integer[Any]]

LONGEST_LOOKUP = 1 << 17
FEW_CUTS = 64  # up to here, comparing with each cut beats a binary search


@dataclass(frozen=True, eq=False)
class Bins:
    """A value's bin is the number of cuts that it reaches. One more bin, the last, holds missing values."""

    variable: Variable
    cuts: Floats
    cell_of_bin: Integers

    @classmethod
    def at(cls, variable: Variable, cuts: Floats) -> "Bins":
        """Each bin is a cell."""
        return cls(variable, cuts, np.arange(len(cuts) + 2))

    @cached_property
    def size(self) -> int:
        return int(self.cell_of_bin.max()) + 1

    @property
    def edges(self) -> Floats:
        """Bin i runs from edge i up to, and without, edge i + 1."""
        return np.concatenate(
            [[self.variable.low], self.cuts, just_above(self.variable, np.array([self.variable.high]))]
        )

    def merged(self, group_of_cell: Integers) -> "Bins":
        groups = group_of_cell[self.cell_of_bin]
        needed = np.flatnonzero(np.diff(groups[:-1]))
        return Bins(self.variable, self.cuts[needed], groups[[0, *(needed + 1), -1]])

    def cells(self, records: Records) -> Cells:
        values, variable = self.variable.read(records), self.variable
        missing = np.isnan(values)
        if variable.is_whole and variable.high - variable.low < LONGEST_LOOKUP:
            offsets = np.where(missing, len(self._lookup) - 1, values.clip(variable.low, variable.high) - variable.low)
            return self._lookup.take(offsets.astype(np.intp))
        if len(self.cuts) <= FEW_CUTS:
            bins: Cells = np.zeros(len(values), np.uint8)
            for cut in self.cuts:
                bins += values >= cut
        else:
            bins = np.searchsorted(self.cuts, values, side="right")
        bins[missing] = len(self.cuts) + 1
        return self.cell_of_bin.astype(np.int32).take(bins)

    def count(self, records: Records) -> Integers:
        """The histogram of `cells`, by a sort, which is quicker."""
        values = np.sort(self.variable.read(records))
        per_bin = np.diff(np.searchsorted(values, np.append(self.cuts, np.nan)), prepend=0, append=len(values))
        return np.bincount(self.cell_of_bin, per_bin).astype(np.int64)

    @cached_property
    def _lookup(self) -> Cells:
        bins = np.searchsorted(self.cuts, np.arange(self.variable.low, self.variable.high + 1), side="right")
        return self.cell_of_bin.astype(np.int32).take(np.append(bins, -1))


@dataclass(frozen=True, eq=False)
class Sites:
    """Short stretches of the curve: the finest grain at which attributes depend on place."""

    curve: HilbertCurve
    cuts: Integers

    @property
    def size(self) -> int:
        return len(self.cuts) + 1

    def cells(self, records: Records) -> Cells:
        return np.searchsorted(self.cuts, self.curve.keys(records.x_m, records.y_m), side="right")


Axis = Bins | Sites


def just_above(variable: Variable, values: Floats) -> Floats:
    """The next value that the variable can take."""
    above = np.nextafter(values, np.inf)
    return np.maximum(values + 1, above) if variable.is_whole else above
