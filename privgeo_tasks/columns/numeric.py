"""The types `number` and `integer`. Each value is held as itself."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from privgeo_tasks.columns.column_type import ColumnType, as_floats, nullable_array
from privgeo_tasks.columns.variables import Part, Variable
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.common.wording import about
from privgeo_tasks.contract.columns import LARGEST_EXACT_INTEGER, LARGEST_NUMBER
from privgeo_tasks.contract.source import Source

if TYPE_CHECKING:
    import pyarrow as pa

FIRST_WITH_COMMA = 10_000  # so that years take none


class Number(ColumnType):
    """A real number."""

    is_whole = False
    is_quantity = True
    plural = "Numbers"
    unreadable = "not of type number. Check its `type`."
    widest_bounds = (-LARGEST_NUMBER, LARGEST_NUMBER)

    def read(self, array: "pa.Array", source: Source) -> Floats:
        from privgeo_tasks.readers import values

        return values.numbers(array, source)

    def variables(self, name: str) -> list[Variable]:
        column, special = self.column, self.column.special or ()
        ends, ordinary = (*self.ordinary_bounds, *special), self.ordinary_bounds if special else None
        variable = Variable(name, "value", min(ends), max(ends), True, self.is_whole, column.nullable)
        return [replace(variable, step=column.step or 0, special=special, ordinary=ordinary)]

    def from_variables(self, parts: Mapping[Part, Floats]) -> Floats:
        return self.conform(parts["value"])

    def to_arrow(self, values: Floats) -> "pa.Array":
        return nullable_array(values, self.is_whole)

    def from_arrow(self, array: "pa.Array") -> Floats:
        return as_floats(array)

    def format_value(self, value: float, digits: int = 4) -> str:
        if self.is_whole and abs(value) < FIRST_WITH_COMMA:
            return str(round(value))
        low, high = self.bounds
        shared_digits = max(0, round(math.log10(max(-low, high) / (high - low))))
        return about(value, digits + shared_digits)

    def format_exactly(self, value: float) -> str:
        return (f"{value:,}" if abs(value) >= FIRST_WITH_COMMA else str(value)).removesuffix(".0")


class Integer(Number):
    """A whole number, to which any other is rounded."""

    is_whole = True
    plural = "Whole numbers"
    unreadable = "not of type integer. Check its `type`."
    widest_bounds = (-LARGEST_EXACT_INTEGER, LARGEST_EXACT_INTEGER)

    def read(self, array: "pa.Array", source: Source) -> Floats:
        from privgeo_tasks.readers import values

        return values.whole_numbers(array, source)
