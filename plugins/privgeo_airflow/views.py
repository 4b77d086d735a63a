"""What the ledger page shows of an account."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from privgeo_airflow import runs
from privgeo_airflow.form import Answers
from privgeo_airflow.timeline import Timeline, dates
from privgeo_tasks.contract.windows import overlap
from privgeo_tasks.errors import InputError
from privgeo_tasks.ledger import Account, Booking
from privgeo_tasks.ledger.summary import summarise
from privgeo_tasks.workspace.job import DEFAULT_LABEL

ROWS_PER_PAGE = 24


def account_view(account: Account, dag_runs: Iterable[Any], page: int = 1) -> dict[str, Any]:
    """The account's totals, its timeline, and one page of its releases, the latest window first."""
    summary, timezone = summarise(account), _timezone(account)
    run_of = _latest_runs(dag_runs, timezone)
    rows = [_row(release, account.bookings[release["label"]], run_of, timezone) for release in summary["releases"]]
    rows = sorted(rows, key=lambda row: row["window"] or [])[::-1]
    pages = math.ceil(len(rows) / ROWS_PER_PAGE)
    page = min(page, pages)
    statuses = [(window, row["status"]) for row in rows if (window := account.bookings[row["label"]].window)]
    return summary | {
        "releases": [
            row | {"left": account.usage(account.bookings[row["label"]].window).left}
            for row in rows[(page - 1) * ROWS_PER_PAGE : page * ROWS_PER_PAGE]
        ],
        "page": page,
        "pages": pages,
        "timeline": Timeline.of(statuses, timezone),
        "timezone": timezone,
    }


def release_view(account: Account, booking: Booking) -> dict[str, Any]:
    """A promoted release: its files, and whether it is still the one to use."""
    current = account.current_releases()
    return {
        "dataset": account.dataset,
        "label": booking.label,
        "dates": booking.window and dates(booking.window, _timezone(account)),
        "files": sorted(booking.promoted_files),
        "is_current": any(other is booking for other in current),
        "successors": [other.label for other in current if overlap(other.window, booking.window)],
    }


def _row(release: dict[str, Any], booking: Booking, run_of: Mapping[str, Any], timezone: str) -> dict[str, Any]:
    run, status = run_of.get(booking.label), release["status"]
    if status == "in progress" and not (run and run.state in ("queued", "running")):
        status = "stopped" if run else "unfinished"  # with no run, only the command knows whether it goes on
    return release | {
        "status": status,
        "dates": dates(booking.window, timezone) if booking.window else "all time",
        "begun": release["reserved_at"][:10],
        "is_promoted": bool(booking.promoted_files),
        "run": run,
    }


def _latest_runs(dag_runs: Iterable[Any], timezone: str) -> dict[str, Any]:
    """By label, given the runs from the oldest to the newest. A run that is active wins."""
    found = {}
    for run in sorted(dag_runs, key=lambda run: run.state in ("queued", "running")):
        with suppress(InputError):  # that run was refused, and has no label
            answers = Answers.read(run.conf or {}, is_manual=True)
            window = runs.window_of(run, answers, timezone, timetable=None)
            found[answers.label or (window.label(timezone) if window else DEFAULT_LABEL)] = run
    return found


def _timezone(account: Account) -> str:
    return str(account.neighbours.get("time", {}).get("timezone", "UTC"))
