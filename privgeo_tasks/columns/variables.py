"""The variables that the attribute model sees. Most columns are one; a date or a time is taken apart into several."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Floats, Mask
from privgeo_tasks.contract.columns import LARGEST_NUMBER

DAY_S = 86_400
WEEK_DAYS = 7
DAYS_SINCE_MONDAY = 3  # on the first day of 1970

Part = Literal["value", "day", "week", "weekday", "time", "size"]


@dataclass(frozen=True)
class Variable:
    """A column, or one part of a date or a time, with the range of its values."""

    column: str
    part: Part
    low: float
    high: float
    is_ordered: bool
    is_whole: bool = True
    nullable: bool = False
    units_per_day: int = 1
    step: float = 0  # if there is one, each ordinary value is a multiple of it
    special: tuple[float, ...] = ()
    ordinary: tuple[float, float] | None = None  # with special values: the range of all the others

    def is_ordinary(self, values: Floats) -> Mask:
        """Which values are not special, and do not lie between a special value and the bounds."""
        low, high = self.ordinary or (-np.inf, np.inf)
        return (low <= values) & (values <= high) & ~np.isin(values, self.special)

    def read(self, records: Records) -> Floats:
        """Return the variable's value for each record."""
        if self.part == "size" and records.size is not None:
            return records.size
        values = records.values[self.column]
        if self.part == "value":
            return values
        days: Floats = np.floor(values / self.units_per_day)
        if self.part == "day":
            return days
        if self.part == "time":
            return np.floor(values) - days * DAY_S
        weeks = np.floor((days + DAYS_SINCE_MONDAY) / WEEK_DAYS)
        return weeks if self.part == "week" else days + DAYS_SINCE_MONDAY - weeks * WEEK_DAYS

    def in_column_units(self, values: Floats) -> Floats:
        """Return where each value, day or week begins, in the column's own units."""
        return (values * WEEK_DAYS - DAYS_SINCE_MONDAY if self.part == "week" else values) * self.units_per_day


SIZE = Variable("geometry", "size", 0, LARGEST_NUMBER, is_ordered=True, is_whole=False)
