"""The variables that the attribute model sees. Most columns are one; a date or a time is taken apart into several."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Column
from privgeo_tasks.contract.columns import LARGEST_NUMBER

DAY_S = 86_400
WEEK_DAYS = 7
DAYS_SINCE_MONDAY = 3  # on the first day of 1970
FEW_DAYS = 42  # up to here each day is a category, which keeps its weekday without a variable for it

Part = Literal["value", "day", "week", "weekday", "time", "size"]


@dataclass(frozen=True)
class Variable:
    column: str
    part: Part
    low: float
    high: float
    is_ordered: bool
    is_whole: bool = True
    nullable: bool = False
    units_per_day: int = 1

    def read(self, records: Records) -> Floats:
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
        """Where each value, day or week begins."""
        return (values * WEEK_DAYS - DAYS_SINCE_MONDAY if self.part == "week" else values) * self.units_per_day


SIZE = Variable("geometry", "size", 0, LARGEST_NUMBER, is_ordered=True, is_whole=False)


def take_apart(name: str, column: Column) -> list[Variable]:
    """The first variable alone says whether the column is null."""
    if column.bounds is None:
        return [Variable(name, "value", 0, column.category_count - 1, is_ordered=False, nullable=column.nullable)]
    if column.type not in ("date", "datetime"):
        return [Variable(name, "value", *column.bounds, True, column.type == "integer", column.nullable)]
    units = DAY_S if column.type == "datetime" else 1
    first, last = (bound // units for bound in column.bounds)
    if last - first < FEW_DAYS:
        parts = [Variable(name, "day", first, last, False, nullable=column.nullable, units_per_day=units)]
    else:
        first, last = ((day + DAYS_SINCE_MONDAY) // WEEK_DAYS for day in (first, last))
        parts = [
            Variable(name, "week", first, last, True, nullable=column.nullable, units_per_day=units),
            Variable(name, "weekday", 0, WEEK_DAYS - 1, False, units_per_day=units),
        ]
    if column.type == "datetime":
        low, high = column.bounds
        earliest, latest = (low % DAY_S, high % DAY_S) if low // DAY_S == high // DAY_S else (0, DAY_S - 1)
        parts.append(Variable(name, "time", earliest, latest, True, units_per_day=units))
    return parts


def put_together(column: Column, parts: Mapping[Part, Floats]) -> Floats:
    if "value" in parts or column.bounds is None:
        return parts["value"]
    units, (low, high) = DAY_S if column.type == "datetime" else 1, column.bounds
    time = parts.get("time", 0)
    if "day" in parts:
        # The first and last days may overhang the bounds. Moving by a day keeps the time of day.
        days = parts["day"] + (parts["day"] * units + time < low) - (parts["day"] * units + time > high)
    else:
        days = parts["week"] * WEEK_DAYS + parts["weekday"] - DAYS_SINCE_MONDAY
        # The first and last weeks overhang the bounds. Moving by a week keeps the weekday.
        days = days + WEEK_DAYS * (days < low // units) - WEEK_DAYS * (days > high // units)
    return np.clip(days * units + time, low, high)
