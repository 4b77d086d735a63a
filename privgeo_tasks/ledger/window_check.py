"""The rule that a window supersedes only the releases that it covers whole, and then takes their place."""

import json
from datetime import datetime, time

from privgeo_tasks.contract.windows import Window
from privgeo_tasks.ledger.accounts import Account
from privgeo_tasks.ledger.bookings import Booking
from privgeo_tasks.workspace.job import Job


def index_fault(account: Account, job: Job) -> str | None:
    """Return why the job is refused, if promoting it would leave a gap in index.json."""
    booking = account.bookings.get(job.label)
    if booking and booking.promoted_files:
        return None
    return (booking and _overtaken(booking, account, job)) or _partial_cover(account, job)


def _overtaken(booking: Booking, account: Account, job: Job) -> str | None:
    """Return why an unfinished label may not go on, if a later one would supersede it at a loss.

    A label keeps its place in the order of reservation, and supersedes earlier ones even if it is never current.
    """
    bookings = account.bookings
    position = bookings.position(job.label)
    later = [other for other in bookings.overlapping(job.window) if bookings.position(other.label) > position]
    superseding = [other for other in later if other.promoted_files]
    if booking.freed:  # the later ones were admitted without regard to it
        superseding += [other for other in later if _stands(other, account) and not _covers(other.window, booking, job)]
    if not (superseding and (booking.freed or _replaced_by(job.window, account, job))):
        return None
    return (
        f"{superseding[0].label!r} began after {job.label!r} and overlaps it, so {job.label!r} would not stay in "
        "index.json, and nor would any release that it replaces. To release its window, give a new --label, "
        "which spends budget again."
    )


def _partial_cover(account: Account, job: Job) -> str | None:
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
    """Return the releases that `window` would replace but does not contain."""
    replaced = _replaced_by(window, account, job)
    return {other.label: other.window for other in replaced if not _covers(window, other, job)}


def _replaced_by(window: Window | None, account: Account, job: Job) -> list[Booking]:
    """Return the releases from before the job's that `window` overlaps, and that the contract does not give up."""
    bookings = account.bookings
    return bookings.in_order(
        other
        for other in bookings.overlapping(window)
        if bookings.position(other.label) < bookings.position(job.label)
        and other.label not in job.contract.accept.superseded
        and _stands(other, account)
    )


def _stands(booking: Booking, account: Account) -> bool:
    """Whether a release is in index.json, or is on its way there."""
    is_live = booking.status not in ("abandoned", "training", "withdrawn")
    return is_live and not account.bookings.is_superseded(booking)


def _covers(window: Window | None, booking: Booking, job: Job) -> bool:
    """Whether a release of `window` holds all of a booking's period."""
    if window and booking.window:
        return window.start <= booking.window.start and booking.window.end <= window.end
    return window is None or job.contract.windows_are_snapshots  # a snapshot leaves out none of its source's records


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
