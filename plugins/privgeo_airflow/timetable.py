"""A contract's schedule as data intervals. A plain cron schedule in Airflow has empty ones."""

from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import pendulum
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable
from cronsim import CronSim

from privgeo_tasks.contract import Contract
from privgeo_tasks.contract.windows import SECOND, ticks

DIALOG_PATIENCE = timedelta(hours=1)
ZONE_DOUBT = timedelta(hours=12)  # how far east of the contract's time zone a browser may well be


def is_present(logical_date: datetime, now: datetime) -> bool:
    """Whether a logical date is the present time, which the Trigger dialog fills in when it opens."""
    return abs(now - logical_date) < DIALOG_PATIENCE


class WindowTimetable(Timetable):
    """The windows of `privgeo backfill`, each run once it has settled."""

    def __init__(self, cron: str, timezone: str, settle_s: float) -> None:
        self._cron, self._timezone, self._settle = cron, timezone, timedelta(seconds=settle_s)
        wait = f", then waits {pendulum.duration(seconds=settle_s).in_words()} for late records" if settle_s else ""
        self.description = f"{CronSim(cron, datetime.now(UTC)).explain()} in {timezone}{wait}"

    @classmethod
    def of(cls, contract: Contract) -> "WindowTimetable | None":
        settle_s = contract.time.settle.total_seconds() if contract.time else 0
        return cls(contract.schedule, contract.timezone, settle_s) if contract.schedule else None

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> "WindowTimetable":
        return cls(**data)

    def serialize(self) -> dict[str, Any]:
        return {"cron": self._cron, "timezone": self._timezone, "settle_s": self._settle.total_seconds()}

    @property
    def summary(self) -> str:
        return self._cron

    def infer_manual_data_interval(self, *, run_after: datetime) -> DataInterval:
        """Return the window of a manual run. Airflow's API passes the logical date as `run_after`."""
        return self.latest_settled(run_after) if is_present(run_after, datetime.now(UTC)) else self.named(run_after)

    def latest_settled(self, now: datetime) -> DataInterval:
        """Return the latest window whose wait for late records is over."""
        earlier = self._ticks(now.replace(microsecond=0).astimezone(UTC) - self._settle + SECOND, reverse=True)
        end, start = next(earlier), next(earlier)
        return DataInterval(start, end)

    def named(self, logical_date: datetime) -> DataInterval:
        """Return the window that holds a logical date."""
        start = next(self._ticks(self._as_meant(logical_date).replace(microsecond=0) + SECOND, reverse=True))
        return DataInterval(start, next(self._ticks(start)))

    def is_ambiguous(self, logical_date: datetime) -> bool:
        """Whether it may have been typed, further east, as the first day of the next window."""
        near_end = self.named(logical_date).end < logical_date + ZONE_DOUBT
        return self._has_whole_days and near_end and not self._is_bare_date(logical_date)

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        first, last = (bound and self._as_meant(bound) for bound in (restriction.earliest, restriction.latest))
        bounds = [first, last_automated_data_interval and last_automated_data_interval.end]
        if not restriction.catchup:
            bounds.append(self.latest_settled(datetime.now(UTC)).start)
        earliest = max((bound for bound in bounds if bound), default=None)
        if earliest is None:
            return None
        later = self._ticks(earliest.astimezone(UTC) - SECOND)
        start, end = next(later), next(later)
        if last and start > last:
            return None
        return DagRunInfo(run_after=end + self._settle, data_interval=DataInterval(start, end))

    @property
    def _has_whole_days(self) -> bool:
        return self._cron.split()[:2] == ["0", "0"]

    def _is_bare_date(self, moment: datetime) -> bool:
        """Whether it was typed with no time or zone. The Backfill dialog sends its last day as that day's end."""
        clock = moment.astimezone(UTC).time().replace(microsecond=0)
        return self._has_whole_days and clock in (time(), time(23, 59, 59))

    def _as_meant(self, moment: datetime) -> datetime:
        """Move a bare date, which Airflow reads in UTC, to that day in the contract's time zone."""
        utc = datetime.fromtimestamp(moment.timestamp(), UTC)
        return utc.replace(tzinfo=ZoneInfo(self._timezone)).astimezone(UTC) if self._is_bare_date(utc) else utc

    def _ticks(self, moment: datetime, reverse: bool = False) -> Iterator[pendulum.DateTime]:
        """Return the schedule's ticks strictly after `moment`, or strictly before it."""
        plain = datetime.fromtimestamp(moment.timestamp(), UTC)  # cronsim cannot step a pendulum time
        return (pendulum.from_timestamp(tick.timestamp()) for tick in ticks(self._cron, self._timezone, plain, reverse))
