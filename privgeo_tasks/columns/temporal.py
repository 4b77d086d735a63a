"""The types `date` and `datetime`. Each value is held as days, or as seconds, since 1970 on the local clock."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from privgeo_tasks.columns.column_type import ColumnType, as_floats, nullable_array
from privgeo_tasks.columns.variables import DAY_S, DAYS_SINCE_MONDAY, WEEK_DAYS, Part, Variable
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Window, clocks
from privgeo_tasks.contract.columns import EARLIEST_S, EPOCH, LAST_SHORT_YEAR, LATEST_S
from privgeo_tasks.contract.source import Source

if TYPE_CHECKING:
    import pyarrow as pa

FEW_DAYS = 42  # up to here each day is a category, which keeps its weekday without a variable for it
DAYS_WITH_TIMES = 30  # over a longer span, labels leave out the time of day


class Temporal(ColumnType):
    """A column that may be the time column. The model sees its day, or else its week and its weekday."""

    units_per_day: ClassVar[int]

    is_whole = True
    is_quantity = False
    unreadable = 'not dates. Make `format` say how they are written, such as "%m%d%Y", epoch-milliseconds or excel.'

    @property
    def timezone(self) -> str:
        return self.column.timezone or "UTC"

    @property
    def last_short_year(self) -> int:
        """The last of the hundred years that two digits stand for. They move as little as will cover the bounds."""
        if not self.column.bounds:
            return LAST_SHORT_YEAR
        first, last = ((EPOCH + timedelta(days=bound // self.units_per_day)).year for bound in self.bounds)
        return sorted([first + 99, LAST_SHORT_YEAR, last])[1]

    def read(self, array: "pa.Array", source: Source) -> Floats:
        from privgeo_tasks.readers import values

        if zone := self.column.timezone:
            clock_s = clocks.to_clock(values.instants(array, zone, source, self.last_short_year), zone)
        else:
            clock_s, _ = values.written_times(array, source, self.last_short_year)
        return clock_s // (DAY_S // self.units_per_day)

    def count_doubtful_years(self, array: "pa.Array", read: Floats, source: Source) -> int:
        """Count the years of two digits that were `read` as in the future, and would also fit a century earlier."""
        from privgeo_tasks.readers import values

        unit_s = DAY_S // self.units_per_day
        future = array.filter(read * unit_s > datetime.now(UTC).timestamp() + DAY_S)
        if not len(future):
            return 0
        as_read_s, earlier_s = (values.written_times(future, source, self.last_short_year - n)[0] for n in (0, 100))
        lowest = (self.column.bounds or self.widest_bounds)[0]
        return int(np.count_nonzero((earlier_s < as_read_s) & (earlier_s >= lowest * unit_s)))

    def reads_as_windows_do(self, timezone: str) -> bool:
        """Whether the column has the windows' zone, and its bounds put a year of two digits in no other century."""
        return self.timezone == timezone and self.last_short_year == LAST_SHORT_YEAR

    def read_in_zones(self, array: "pa.Array", source: Source, written_in: str, held_in: str) -> Floats:
        """Read values onto the clock of `held_in`, taking those with no offset to be in `written_in`."""
        from privgeo_tasks.readers import values

        return clocks.to_clock(values.instants(array, written_in, source), held_in) // (DAY_S // self.units_per_day)

    def variables(self, name: str) -> list[Variable]:
        units, nullable = self.units_per_day, self.column.nullable
        first, last = (bound // units for bound in self.bounds)
        if last - first < FEW_DAYS:
            return [Variable(name, "day", first, last, False, nullable=nullable, units_per_day=units)]
        first, last = ((day + DAYS_SINCE_MONDAY) // WEEK_DAYS for day in (first, last))
        return [
            Variable(name, "week", first, last, True, nullable=nullable, units_per_day=units),
            Variable(name, "weekday", 0, WEEK_DAYS - 1, False, units_per_day=units),
        ]

    def from_variables(self, parts: Mapping[Part, Floats]) -> Floats:
        units, (low, high), time = self.units_per_day, self.bounds, parts.get("time", 0)
        if "day" in parts:
            # The first and last days may overhang the bounds. Moving by a day keeps the time of day.
            days = parts["day"] + (parts["day"] * units + time < low) - (parts["day"] * units + time > high)
        else:
            days = parts["week"] * WEEK_DAYS + parts["weekday"] - DAYS_SINCE_MONDAY
            # The first and last weeks overhang the bounds. Moving by a week keeps the weekday.
            days = days + WEEK_DAYS * (days < low // units) - WEEK_DAYS * (days > high // units)
        return np.clip(days * units + time, low, high)

    @abstractmethod
    def to_arrow_within(self, values: Floats, timezone: str, window: Window | None) -> "pa.Array":
        """Convert the time column as `to_arrow` does, but with only such values as `timezone` has within the window."""


class Date(Temporal):
    """A calendar day."""

    units_per_day = 1
    plural = "Dates"
    widest_bounds = (EARLIEST_S // DAY_S, LATEST_S // DAY_S)

    def to_arrow(self, values: Floats) -> "pa.Array":
        return nullable_array(values, is_whole=True).cast("int32").cast("date32")

    def to_arrow_within(self, values: Floats, timezone: str, window: Window | None) -> "pa.Array":
        days = [(clock - EPOCH).days for clock in window.clock_range(timezone)] if window else (-np.inf, np.inf)
        return self.to_arrow(np.clip(values, *days))

    def from_arrow(self, array: "pa.Array") -> Floats:
        return as_floats(array.view("int32"))

    def format_value(self, value: float, digits: int = 4) -> str:
        return self.format_exactly(math.floor(np.clip(value, *self.bounds)))

    def format_exactly(self, value: float) -> str:
        return str((EPOCH + timedelta(days=value)).date())


class Datetime(Temporal):
    """A date with a time of day, to the second."""

    units_per_day = DAY_S
    plural = "Dates and times"
    widest_bounds = (EARLIEST_S, LATEST_S)

    def variables(self, name: str) -> list[Variable]:
        low, high = self.bounds
        earliest, latest = (low % DAY_S, high % DAY_S) if low // DAY_S == high // DAY_S else (0, DAY_S - 1)
        return [*super().variables(name), Variable(name, "time", earliest, latest, True, units_per_day=DAY_S)]

    def to_arrow(self, values: Floats) -> "pa.Array":
        return self.to_arrow_within(values, self.timezone, None)

    def to_arrow_within(self, values: Floats, timezone: str, window: Window | None) -> "pa.Array":
        import pyarrow as pa

        instants_s = clocks.spread_to_instants(np.floor(values), timezone)
        if window:
            instants_s = clocks.into_window(instants_s, timezone, window)
        seconds = instants_s if self.column.timezone else clocks.to_clock(instants_s, timezone)
        return nullable_array(np.trunc(seconds) * 1000, is_whole=True).cast(pa.timestamp("ms", self.column.timezone))

    def from_arrow(self, array: "pa.Array") -> Floats:
        return clocks.to_clock(as_floats(array.view("int64")) / 1000, self.timezone)

    def format_value(self, value: float, digits: int = 4) -> str:
        low, high = self.bounds
        moment = EPOCH + timedelta(seconds=math.floor(np.clip(value, low, high)))
        return moment.isoformat(" ", "minutes") if high - low < DAYS_WITH_TIMES * DAY_S else str(moment.date())

    def format_exactly(self, value: float) -> str:
        return str(EPOCH + timedelta(seconds=value))
