"""A contract's schedule as data intervals. A plain cron schedule in Airflow has empty ones."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import pendulum
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable
from cronsim import CronSim

from privgeo_tasks.contract import Contract

SECOND = timedelta(seconds=1)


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
        """The latest window that has settled."""
        ticks = self._ticks(run_after.replace(microsecond=0).astimezone(UTC) - self._settle + SECOND, reverse=True)
        end, start = next(ticks), next(ticks)
        return DataInterval(start, end)

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        bounds = [restriction.earliest, last_automated_data_interval and last_automated_data_interval.end]
        if not restriction.catchup:
            bounds.append(self.infer_manual_data_interval(run_after=datetime.now(UTC)).start)
        earliest = max((bound for bound in bounds if bound), default=None)
        if earliest is None:
            return None
        ticks = self._ticks(earliest.astimezone(UTC) - SECOND)
        start, end = next(ticks), next(ticks)
        if restriction.latest and start > restriction.latest:
            return None
        return DagRunInfo(run_after=end + self._settle, data_interval=DataInterval(start, end))

    def _ticks(self, moment: datetime, reverse: bool = False) -> Iterator[pendulum.DateTime]:
        """Those strictly after `moment`, or strictly before it."""
        local = datetime.fromtimestamp(moment.timestamp(), ZoneInfo(self._timezone))
        return (pendulum.from_timestamp(tick.timestamp()) for tick in CronSim(self._cron, local, reverse=reverse))
