"""Periods of time, and the schedules that cut time into them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from itertools import pairwise, starmap, takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from privgeo_tasks.errors import InputError

PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
}
SECOND = timedelta(seconds=1)
CHANGE_STEP = timedelta(minutes=15)  # clocks change on quarter hours
LONGEST_CHANGE = timedelta(hours=3)


def cron_expression(schedule: str) -> str:
    """Return the five cron fields of a schedule or preset. Raise `CronSimError` if it is neither."""
    expression = PRESETS.get(schedule, schedule)
    if len(expression.split()) != 5:
        raise CronSimError("Wrong number of fields")
    CronSim(expression, datetime.now(UTC))
    return expression


def ticks(cron: str, timezone: str, moment: datetime, reverse: bool = False) -> Iterator[datetime]:
    """Yield, in UTC, the times at which `cron` fires on the clock of `timezone`.

    They are those strictly after `moment` or, with `reverse`, those strictly before it, latest first.
    """
    return (tick.astimezone(UTC) for tick in CronSim(cron, moment.astimezone(ZoneInfo(timezone)), reverse=reverse))


@dataclass(frozen=True, order=True)
class Window:
    """A period of time, from `start` up to, but not including, `end`. Both are in UTC."""

    start: datetime
    end: datetime

    @classmethod
    def parse(cls, start: str, end: str, timezone: str = "UTC") -> "Window":
        """Read ISO dates or times. Those with no offset are in `timezone`."""
        window = cls(_instant(start, timezone), _instant(end, timezone))
        if window.start >= window.end:
            raise InputError(f"The window from {start} to {end} is empty. Its end is excluded: write a later one.")
        return window

    def as_text(self) -> list[str]:
        return [self.start.isoformat(), self.end.isoformat()]

    def local(self, timezone: str) -> tuple[datetime, datetime]:
        return self.start.astimezone(ZoneInfo(timezone)), self.end.astimezone(ZoneInfo(timezone))

    def clock_range(self, timezone: str) -> tuple[datetime, datetime]:
        """Return the earliest and latest time that a local clock shows in the window.

        These differ from the window's ends if the clocks go back near one of them.
        """
        last = self.end - SECOND
        steps = [step * CHANGE_STEP for step in range(LONGEST_CHANGE // CHANGE_STEP)]
        near_ends = [moment for step in steps for moment in (self.start + step, last - step)]
        inside = (moment for moment in near_ends if self.start <= moment <= last)
        clock_times = [moment.astimezone(ZoneInfo(timezone)).replace(tzinfo=None) for moment in inside]
        return min(clock_times), max(clock_times)

    def label(self, timezone: str) -> str:
        """Name the window by its local dates if it is whole days, or else in UTC, since a local hour can repeat."""
        start, end = self.local(timezone)
        if start.time() == end.time() == time():
            return f"{start:%Y-%m-%d}_{end:%Y-%m-%d}"
        return f"{self.start:%Y-%m-%dT%H%M%SZ}_{self.end:%Y-%m-%dT%H%M%SZ}"

    def split(self, schedule: str, timezone: str) -> Iterator["Window"]:
        """Yield the schedule's intervals that lie wholly inside this window."""
        intervals = starmap(Window, pairwise(ticks(schedule, timezone, self.start - SECOND)))
        return takewhile(lambda interval: interval.end <= self.end, intervals)


def overlap(first: Window | None, second: Window | None) -> bool:
    """Whether two windows share an instant. None stands for all time."""
    return first is None or second is None or (first.start < second.end and second.start < first.end)


def _instant(text: str, timezone: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(timezone), microsecond=0).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(f"{text!r} is not a date. Write 2024-03-01, or 2024-03-01T06:00.") from None
