"""The rule that a window supersedes only the releases that it covers whole."""

import json
from datetime import datetime, time

from privgeo_tasks.contract.windows import Window
from privgeo_tasks.ledger.accounts import Account
from privgeo_tasks.workspace.job import Job


def partial_cover(account: Account, job: Job) -> str | None:
    """Return why the job's window is refused, if it would replace only part of a release in index.json."""
    if job.window is None:
        return None
    cut = _cut_by(job.window, account, job)
    if not cut:
        return None
    options = "--all-time"
    if whole := _widened(job.window, account, job):
        options = "--from {} --to {}".format(*map(_typed, whole.local(job.contract.timezone)))
    return (
        f"The window covers only part of {', '.join(map(repr, cut))}, all of which it would drop from index.json. "
        f"Cover it whole, with {options}, or keep clear of it. "
        f"If it is meant to go, write accept: {{superseded: {json.dumps(list(cut))}}}."
    )


def _cut_by(window: Window, account: Account, job: Job) -> dict[str, Window | None]:
    """Return the releases from before the job's that still stand, and that `window` overlaps but does not contain."""
    bookings = account.bookings
    cut = (
        other
        for other in bookings.overlapping(window)
        if not (other.window and window.start <= other.window.start and other.window.end <= window.end)
        and (other.window or job.contract.time)  # without `time`, a window leaves out none of its source's records
        and bookings.position(other.label) < bookings.position(job.label)
        and other.status not in ("abandoned", "training", "withdrawn")
        and other.label not in job.contract.accept.superseded
        and not bookings.is_superseded(other)
    )
    return {other.label: other.window for other in bookings.in_order(cut)}


def _widened(window: Window, account: Account, job: Job) -> Window | None:
    """The least window that contains this one and cuts no release. None is all time."""
    while cut := _cut_by(window, account, job):
        if None in cut.values():
            return None
        spans = [window, *filter(None, cut.values())]
        window = Window(min(span.start for span in spans), max(span.end for span in spans))
    return window


def _typed(moment: datetime) -> str:
    """Write a moment as a user would give it to --from or --to."""
    return f"{moment:%Y-%m-%d}" if moment.time() == time() and not moment.fold else moment.isoformat()
