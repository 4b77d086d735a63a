"""The periods of time that the extracts of a dated path stand for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import MAXYEAR, MINYEAR, UTC, datetime, timedelta
from itertools import chain, islice, pairwise, starmap, takewhile

from privgeo_tasks.contract.source import DATE_FIELD
from privgeo_tasks.contract.windows import SECOND, Window, ticks
from privgeo_tasks.errors import InputError

DEFAULT_FORMAT = "%Y-%m-%d"
MIDNIGHT = datetime(2001, 1, 1, tzinfo=UTC)
# How often a path's name can change: each minute, hour or day. It is the first step whose moment gets another name
# than MIDNIGHT does. The three moments differ from it only in minutes and seconds, only in hours, and in the date.
STEPS = {
    datetime(2001, 1, 1, 0, 59, 59, tzinfo=UTC): ("* * * * *", timedelta(minutes=1)),
    datetime(2001, 1, 1, 23, tzinfo=UTC): ("0 * * * *", timedelta(hours=1)),
    datetime(2012, 7, 13, tzinfo=UTC): ("0 0 * * *", timedelta(days=1)),
}
MAX_STEPS = 600_000  # a year of minutes
SAMPLED_TICKS = 12


@dataclass(frozen=True)
class DatedPath:
    """A path with fields such as `{start:%Y-%m}`, which are filled in on the clock of `timezone`."""

    path: str
    timezone: str

    def name(self, period: Window) -> str:
        """Return the path of the extract that holds `period`."""
        return self._filled(*period.local(self.timezone))

    def calendar_periods(self, window: Window) -> Iterator[Window]:
        """Yield the periods that the window touches, if each change of the fields starts one: months for `%Y-%m`."""
        steps = [step for moment, step in STEPS.items() if self._changes(MIDNIGHT, moment)]
        if not steps:
            raise InputError("source.path: its date fields hold no part of a date. Write one such as {start:%Y-%m}.")
        cron, step = steps[0]
        if (window.end - window.start) / step > MAX_STEPS or not MINYEAR + 1 < window.start.year < MAXYEAR - 1:
            raise InputError("The window is too long or too far off to look for its extracts. Give a shorter one.")
        return self._touched(window, cron, self._starts_period)

    def scheduled_periods(self, window: Window, schedule: str) -> Iterator[Window]:
        """Yield the schedule's intervals that the window touches."""
        return self._touched(window, schedule, lambda tick: True)

    def tells_apart(self, schedule: str) -> bool:
        """Whether each of the schedule's intervals has a name of its own."""
        sample = islice(ticks(schedule, "UTC", MIDNIGHT), SAMPLED_TICKS)
        return all(starmap(self._changes, pairwise(sample)))

    def _filled(self, start: datetime, end: datetime) -> str:
        dates = {"start": start, "end": end}
        return DATE_FIELD.sub(lambda field: dates[field[1]].strftime(field[2] or DEFAULT_FORMAT), self.path)

    def _changes(self, first: datetime, second: datetime) -> bool:
        """Whether the path has different names at two moments."""
        return self._filled(first, first) != self._filled(second, second)

    def _starts_period(self, tick: datetime) -> bool:
        return self._changes(*Window(tick - SECOND, tick).local(self.timezone))

    def _touched(self, window: Window, cron: str, is_start: Callable[[datetime], bool]) -> Iterator[Window]:
        """Yield the periods that the window touches, each starting at a tick of `cron` that `is_start` accepts."""
        first = next(filter(is_start, ticks(cron, self.timezone, window.start + SECOND, reverse=True)))
        later = filter(is_start, ticks(cron, self.timezone, window.start))
        return takewhile(lambda period: period.start < window.end, starmap(Window, pairwise(chain([first], later))))
