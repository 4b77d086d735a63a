"""Which window and label an Airflow run stands for."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from privgeo_airflow.form import Answers, Request
from privgeo_airflow.timetable import WindowTimetable, is_present
from privgeo_tasks.contract import Contract, Window
from privgeo_tasks.errors import InputError
from privgeo_tasks.workspace.job import DEFAULT_LABEL


def request_of(run: Any, contract: Contract) -> Request:
    """Return the release that a run asks for."""
    answers = Answers.read(run.conf or {}, is_manual=run.run_type not in ("scheduled", "backfill"))
    return Request.of(contract, answers, window_of(run, answers, contract.timezone, WindowTimetable.of(contract)))


def window_of(run: Any, answers: Answers, timezone: str, timetable: WindowTimetable | None) -> Window | None:
    """Return the window of From and To, or else of the run's logical date, or else of its data interval."""
    interval = _window(run.data_interval_start, run.data_interval_end)
    window: Window | None
    if answers.dates:
        window = Window.parse(*answers.dates, timezone)
    elif not (timetable and interval) or interval.start == run.logical_date:
        window = interval
    else:
        window = _window_of_logical_date(run, interval, timetable, is_labelled=bool(answers.label))
    if timetable and run.logical_date and window:
        _refuse_to_hide_another(window, run.logical_date, timetable)
    return window


def latest_by_label(runs: Iterable[Any], timezone: str) -> dict[str, Any]:
    """Return each label's latest run, given the runs from the oldest to the newest. An active run wins."""
    latest = {}
    for run in sorted(runs, key=is_active):
        with suppress(InputError):  # that run was refused, and has no label
            answers = Answers.read(run.conf or {}, is_manual=True)
            window = window_of(run, answers, timezone, timetable=None)
            latest[answers.label or (window.label(timezone) if window else DEFAULT_LABEL)] = run
    return latest


def is_active(run: Any) -> bool:
    return run.state in ("queued", "running")


def _window_of_logical_date(run: Any, interval: Window, timetable: WindowTimetable, is_labelled: bool) -> Window | None:
    latest, named = (_window(*i) for i in (timetable.latest_settled(run.run_after), timetable.named(run.logical_date)))
    if is_present(run.logical_date, run.run_after):
        # The dialog fills in the present time unasked, which must not choose the window of a label that was typed.
        return None if is_labelled else interval
    if interval not in (latest, named):  # `airflow dags trigger` infers the latest, whatever the logical date
        return interval
    if timetable.is_ambiguous(run.logical_date):
        raise InputError(
            f"The logical date {run.logical_date.astimezone(UTC):%Y-%m-%d %H:%M} UTC lies in one window or the next, "
            "depending on the time zone that you meant. Give From and To."
        )
    return named


def _refuse_to_hide_another(window: Window, logical_date: datetime, timetable: WindowTimetable) -> None:
    """Refuse a logical date that starts another window, since Airflow would take that window as done."""
    scheduled = timetable.named(logical_date)
    if logical_date == scheduled.start and window.start != scheduled.start:
        raise InputError(
            "This run's logical date starts another window than From, so backfills would skip that window. "
            "Delete this run, and trigger it again with no logical date."
        )


def _window(start: datetime | None, end: datetime | None) -> Window | None:
    """Return an interval as a window. Runs with no logical date or no schedule have none."""
    if start and end and start < end:
        return Window.parse(start.astimezone(UTC).isoformat(), end.astimezone(UTC).isoformat())
    return None
