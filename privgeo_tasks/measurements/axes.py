"""The axes of a table. Each puts every record in exactly one cell, by a public rule that looks at that record alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from privgeo_tasks.columns.records import Records
from privgeo_tasks.columns.steps import multiple_above
from privgeo_tasks.columns.variables import Variable
from privgeo_tasks.common.arrays import Floats, Integers
from privgeo_tasks.contract.columns import LARGEST_NUMBER
from privgeo_tasks.geo.hilbert import END, KEY_BITS, HilbertCurve

Cells = NDArray[np.integer[Any]]

LONGEST_LOOKUP = 1 << 17
FEW_CUTS = 64  # up to here, comparing with each cut beats a binary search
FEW_WHOLE_CUTS = 16  # and up to here it beats a lookup table
BYTE_VALUES = 256
GUIDE_BITS = 20  # the leading bits of a key by which its site is looked up


@dataclass(frozen=True, eq=False)
class Bins:
    """A variable cut into bins, and the cell of a table in which each bin counts. The model and the scores both use it.

    A value's bin is the number of cuts that it reaches. One more bin, the last, holds missing values.
    """

    variable: Variable
    cuts: Floats
    cell_of_bin: Integers

    @classmethod
    def at(cls, variable: Variable, cuts: Floats) -> "Bins":
        """Bins at the given cuts, each of which is a cell of its own."""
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
        """Coarser bins, in which each group of cells is one cell."""
        groups = group_of_cell[self.cell_of_bin]
        needed = np.flatnonzero(np.diff(groups[:-1]))
        return Bins(self.variable, self.cuts[needed], groups[[0, *(needed + 1), -1]])

    def cells(self, records: Records, dtype: type[np.integer[Any]] = np.int32) -> Cells:
        """The cell of each record, by the quickest of three ways."""
        values, variable = self.variable.read(records), self.variable
        if variable.is_whole and variable.high - variable.low < LONGEST_LOOKUP and len(self.cuts) > FEW_WHOLE_CUTS:
            offsets = values.clip(variable.low, variable.high) - variable.low
            rows: Integers = np.fmin(offsets, len(self._lookup) - 1).astype(np.intp)  # NaN takes the last
            return self._lookup.take(rows).astype(dtype, copy=False)
        if len(self.cuts) > FEW_CUTS or self.size > BYTE_VALUES:
            bins = np.searchsorted(self.cuts, values, side="right") + np.isnan(values)  # NaN sorts past every cut
            return self.cell_of_bin.astype(dtype).take(bins)
        # Each cut that a value reaches steps it on to the next bin's cell. Bytes wrap, so a step may go down.
        in_bytes = self.cell_of_bin.astype(np.uint8)
        cells = np.isnan(values) * (in_bytes[-1:] - in_bytes[0]) + in_bytes[0]
        for cut, step in zip(self.cuts, np.diff(in_bytes), strict=False):
            cells += values >= cut if step == 1 else (values >= cut) * step
        return np.asarray(cells, dtype)

    def count(self, records: Records) -> Integers:
        """The number of records in each cell. Sorting the values is quicker than finding each one's cell."""
        values = np.sort(self.variable.read(records))
        per_bin = np.diff(np.searchsorted(values, np.append(self.cuts, np.nan)), prepend=0, append=len(values))
        return np.bincount(self.cell_of_bin, per_bin).astype(np.int64)

    @cached_property
    def _lookup(self) -> Cells:
        bins = np.searchsorted(self.cuts, np.arange(self.variable.low, self.variable.high + 1), side="right")
        return self.cell_of_bin.astype(np.int32).take(np.append(bins, -1))


@dataclass(frozen=True, eq=False)
class Sites:
    """Short stretches of the Hilbert curve: the finest grain at which attributes depend on place."""

    curve: HilbertCurve
    cuts: Integers

    @property
    def size(self) -> int:
        return len(self.cuts) + 1

    def cells(self, records: Records) -> Cells:
        """The site of each record. A table gives most of them, and only the rest need a binary search."""
        keys = self.curve.keys(records.x_m, records.y_m)
        sites = self._guide.take(keys >> KEY_BITS - GUIDE_BITS).astype(np.int64)
        beyond = np.flatnonzero(keys >= np.append(self.cuts, END).take(sites))
        sites[beyond] = np.searchsorted(self.cuts, keys[beyond], side="right")
        return sites

    @cached_property
    def _guide(self) -> Cells:
        """The site at the start of each of many equal stretches of the curve."""
        firsts = -(-self.cuts // (END >> GUIDE_BITS))  # the first stretch that starts at or after each cut
        sites = np.arange(self.size, dtype=np.min_scalar_type(self.size))
        return np.repeat(sites, np.diff(firsts, prepend=0, append=1 << GUIDE_BITS))


Axis = Bins | Sites


def number_variable(name: str) -> Variable:
    """A column's values as they are stored, with no bounds, for bins whose cuts are already known."""
    return Variable(name, "value", -LARGEST_NUMBER, LARGEST_NUMBER, is_ordered=True, is_whole=False)


def category_variable(name: str, categories: int) -> Variable:
    """A column of codes, from 0 up to and without `categories`."""
    return Variable(name, "value", 0, categories - 1, is_ordered=False)


def just_above(variable: Variable, values: Floats) -> Floats:
    """The next value that the variable can take."""
    above = np.nextafter(values, np.inf)
    if variable.step:
        return np.maximum(multiple_above(values, variable.step), above)
    return np.maximum(values + 1, above) if variable.is_whole else above
