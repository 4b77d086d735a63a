"""The periods of time that the extracts of a dated path stand for."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import MAXYEAR, MINYEAR, UTC, datetime, timedelta
from itertools import chain, islice, pairwise, takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim

from privgeo_tasks.contract.source import DATE_FIELD
from privgeo_tasks.contract.windows import SECOND, Window
from privgeo_tasks.errors import InputError

DEFAULT_FORMAT = "%Y-%m-%d"
MIDNIGHT = datetime(2001, 1, 1)
# The first of these moments whose name is not MIDNIGHT's says how often a name may change.
STEPS = {
    datetime(2001, 1, 1, 0, 59, 59): ("* * * * *", timedelta(minutes=1)),
    datetime(2001, 1, 1, 23): ("0 * * * *", timedelta(hours=1)),
    datetime(2012, 7, 13): ("0 0 * * *", timedelta(days=1)),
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

        def starts_period(tick: datetime) -> bool:
            return self._changes(*Window(tick - SECOND, tick).local(self.timezone))

        before, after = (filter(starts_period, ticks) for ticks in self._ticks(cron, window.start))
        return _touched(window, before, after)

    def scheduled_periods(self, window: Window, schedule: str) -> Iterator[Window]:
        """Yield the schedule's intervals that the window touches."""
        return _touched(window, *self._ticks(schedule, window.start))

    def tells_apart(self, schedule: str) -> bool:
        """Whether each of the schedule's intervals has a name of its own."""
        return all(self._changes(*ticks) for ticks in pairwise(islice(CronSim(schedule, MIDNIGHT), SAMPLED_TICKS)))

    def _filled(self, start: datetime, end: datetime) -> str:
        dates = {"start": start, "end": end}
        return DATE_FIELD.sub(lambda field: dates[field[1]].strftime(field[2] or DEFAULT_FORMAT), self.path)

    def _changes(self, first: datetime, second: datetime) -> bool:
        return self._filled(first, first) != self._filled(second, second)

    def _ticks(self, cron: str, moment: datetime) -> tuple[Iterator[datetime], Iterator[datetime]]:
        """Return the ticks up to `moment`, latest first, and the ticks after it."""
        zone = ZoneInfo(self.timezone)
        before = CronSim(cron, (moment + SECOND).astimezone(zone), reverse=True)
        after = CronSim(cron, moment.astimezone(zone))
        return (tick.astimezone(UTC) for tick in before), (tick.astimezone(UTC) for tick in after)


def _touched(window: Window, before: Iterator[datetime], after: Iterator[datetime]) -> Iterator[Window]:
    periods = (Window(start, end) for start, end in pairwise(chain([next(before)], after)))
    return takewhile(lambda period: period.start < window.end, periods)
