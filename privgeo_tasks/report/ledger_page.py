"""The ledger page, which shows every account, and the page of one promoted release."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from privgeo_tasks.common import wording
from privgeo_tasks.contract.windows import overlap
from privgeo_tasks.ledger import Account, Booking
from privgeo_tasks.ledger.summary import summarise
from privgeo_tasks.report.timeline import Timeline, dates

ROWS_PER_PAGE = 24

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates" / "ledger"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)


class Run(NamedTuple):
    """A scheduler's run of a label."""

    address: str
    is_active: bool


def render(template: str, address: str, nonce: str, **values: Any) -> str:
    """Return a page's HTML. `address` is where the ledger page is served, and `nonce` permits its scripts."""
    return _templates.get_template(template).render(values, ledger=address, nonce=nonce, percent=wording.percent)


def account_view(account: Account, runs: Mapping[str, Run], page: int = 1) -> dict[str, Any]:
    """Return the account's totals, its timeline, and one page of its releases, the latest window first."""
    summary, timezone = summarise(account), timezone_of(account)
    rows = [_row(release, account, runs.get(release["label"])) for release in summary["releases"]]
    rows = sorted(rows, key=lambda row: row["window"] or [])[::-1]
    pages = math.ceil(len(rows) / ROWS_PER_PAGE)
    page = min(page, pages)
    shown = rows[(page - 1) * ROWS_PER_PAGE : page * ROWS_PER_PAGE]
    statuses = [(row["booking"].window, row["status"]) for row in rows if row["window"]]
    return summary | {
        "releases": [row | {"left": account.usage(row["booking"].window).left} for row in shown],
        "page": page,
        "pages": pages,
        "timeline": Timeline.of(statuses, timezone),
        "timezone": timezone,
    }


def release_view(account: Account, booking: Booking) -> dict[str, Any]:
    """Return a promoted release's files, and whether it is still the one to use."""
    current = account.current_releases()
    return {
        "dataset": account.dataset,
        "label": booking.label,
        "dates": booking.window and dates(booking.window, timezone_of(account)),
        "withdrawal": booking.withdrawal,
        "files": sorted(booking.promoted_files),
        "is_current": any(other is booking for other in current),
        "successors": [other.label for other in current if overlap(other.window, booking.window)],
    }


def timezone_of(account: Account) -> str:
    return str(account.neighbours.get("time", {}).get("timezone", "UTC"))


def _row(release: dict[str, Any], account: Account, run: Run | None) -> dict[str, Any]:
    booking, status = account.bookings[release["label"]], release["status"]
    if status == "in progress" and not (run and run.is_active):
        status = "stopped" if run else "unfinished"  # with no run, only the command knows whether it goes on
    window = dates(booking.window, timezone_of(account)) if booking.window else "all time"
    return release | {"booking": booking, "status": status, "dates": window, "run": run}
