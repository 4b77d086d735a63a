"""The rule that a window supersedes only the releases that it covers whole."""

import json
from collections.abc import Mapping
from datetime import datetime, time
from itertools import takewhile

from privgeo_tasks.contract.windows import Window, overlap
from privgeo_tasks.ledger.accounts import Account
from privgeo_tasks.workspace.job import Job


def partial_cover(account: Account, job: Job) -> str | None:
    """Return why the job's window is refused, if it would replace only part of a release in index.json."""
    if job.window is None:
        return None
    passed_over = {*account.superseded(), *job.contract.accept.superseded}
    earlier = takewhile(lambda booking: booking.label != job.label, account.bookings.values())
    standing = {
        booking.label: booking.window
        for booking in earlier
        if booking.status not in ("abandoned", "training", "withdrawn")
        and booking.label not in passed_over
        and (booking.window or job.contract.time)  # without `time`, a window leaves out none of its source's records
    }
    cut = _cut_by(job.window, standing)
    if not cut:
        return None
    options = "--all-time"
    if whole := _widened(job.window, standing):
        options = "--from {} --to {}".format(*map(_typed, whole.local(job.contract.timezone)))
    return (
        f"The window covers only part of {', '.join(map(repr, cut))}, all of which it would drop from index.json. "
        f"Cover it whole, with {options}, or keep clear of it. "
        f"If it is meant to go, write accept: {{superseded: {json.dumps(list(cut))}}}."
    )


def _cut_by(window: Window, others: Mapping[str, Window | None]) -> dict[str, Window | None]:
    """Return those of `others` that `window` overlaps but does not contain."""
    return {
        label: other
        for label, other in others.items()
        if overlap(window, other) and not (other and window.start <= other.start and other.end <= window.end)
    }


def _widened(window: Window, others: Mapping[str, Window | None]) -> Window | None:
    """The least window that contains this one and cuts none of `others`. None is all time."""
    while cut := _cut_by(window, others):
        if None in cut.values():
            return None
        spans = [window, *filter(None, cut.values())]
        window = Window(min(span.start for span in spans), max(span.end for span in spans))
    return window


def _typed(moment: datetime) -> str:
    """Write a moment as a user would give it to --from or --to."""
    return f"{moment:%Y-%m-%d}" if moment.time() == time() and not moment.fold else moment.isoformat()
