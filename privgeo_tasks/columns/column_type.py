"""What every column type must say about itself.

Planning a budget uses the descriptions and must start quickly, so they import pyarrow only inside their methods.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from privgeo_tasks.columns.steps import inner_multiples, to_multiples
from privgeo_tasks.columns.variables import Part, Variable
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Column
from privgeo_tasks.contract.source import Source

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class ColumnType(ABC):
    """One type of column, as applied to one declared column. Nothing here has a default.

    Between reading and writing, every value is a float, with NaN for a missing one. A column is scored by the
    Kolmogorov-Smirnov distance if its type takes `bounds`, and otherwise by total variation.
    """

    column: Column

    is_whole: ClassVar[bool]  # whether those floats are all whole numbers
    is_quantity: ClassVar[bool]  # whether people write the floats themselves: with a decimal mark, or rounded on a key
    plural: ClassVar[str]  # what a report calls the values, such as "Whole numbers"
    unreadable: ClassVar[str]  # ends "over 5% of the values are …", with the remedy

    @abstractmethod
    def read(self, array: "pa.Array", source: Source) -> Floats:
        """Read a source's values, giving NaN where that fails. Each may depend only on the contract and on itself."""

    @property
    @abstractmethod
    def widest_bounds(self) -> tuple[float, float]:
        """The lowest and highest value that can be held, between which undeclared bounds are searched for."""

    @abstractmethod
    def variables(self, name: str) -> list[Variable]:
        """The variables that the attribute model sees. The first alone says whether the column is null."""

    @abstractmethod
    def from_variables(self, parts: Mapping[Part, Floats]) -> Floats:
        """Put the column's values together from those of its variables."""

    @abstractmethod
    def to_arrow(self, values: Floats) -> "pa.Array":
        """Convert values for a release, with nulls for NaN. The array's type may depend on the column alone."""

    @abstractmethod
    def from_arrow(self, array: "pa.Array") -> Floats:
        """Convert a released array back to values, for scoring and showing."""

    @abstractmethod
    def format_value(self, value: float, digits: int = 4) -> str:
        """Write a value briefly, for a label, to about so many significant digits."""

    @abstractmethod
    def format_exactly(self, value: float) -> str:
        """Write a value with no rounding."""

    def conform(self, values: Floats) -> Floats:
        """Round values to the column's step and clamp them to its bounds. Special values and nulls stay as they are."""
        column = self.column
        ordinary = to_multiples(values, column.step) if column.step else values
        ordinary = np.clip(ordinary, *self.ordinary_bounds) if column.bounds else ordinary
        return np.where(np.isin(values, column.special), values, ordinary) if column.special else ordinary

    @property
    def ordinary_bounds(self) -> tuple[float, float]:
        """The lowest and highest value that is not special: the bounds, or the multiples of the step within them."""
        return inner_multiples(*self.bounds, self.column.step) if self.column.step else self.bounds

    @property
    def arrow_type(self) -> "pa.DataType":
        """The type in a release's GeoParquet, from which the exports take theirs."""
        return self.to_arrow(np.empty(0)).type

    @property
    def value_count(self) -> float:
        """How many different values the column may hold, which is infinite until its domain is known."""
        if not ((self.is_whole or self.column.step) and self.column.has_domain):
            return math.inf
        low, high = self.column.bounds or self.widest_bounds
        return (high - low) // (self.column.step or 1) + 1 + len(self.column.special or ())

    @property
    def bounds(self) -> tuple[float, float]:
        """The column's bounds, once they have been declared or found."""
        assert self.column.bounds
        return self.column.bounds


def nullable_array(values: Floats, is_whole: bool) -> "pa.Array":
    """Convert values to an Arrow array of 64-bit integers or floats, with nulls for NaN."""
    import pyarrow as pa

    return pa.array(np.rint(np.nan_to_num(values)).astype(np.int64) if is_whole else values, mask=np.isnan(values))


def as_floats(array: "pa.Array") -> Floats:
    """Convert an Arrow array of numbers or booleans to values, with NaN for nulls."""
    values: Floats = array.cast("float64", safe=False).to_numpy(zero_copy_only=False)
    return values
