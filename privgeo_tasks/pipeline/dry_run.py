"""What a series of releases would read and spend, worked out with no records and no change to the ledger."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from privgeo_tasks.contract.extracts import files_of
from privgeo_tasks.errors import PrivgeoError
from privgeo_tasks.ledger import Account, Booking, Entry, Ledger, admission
from privgeo_tasks.pipeline.stages import allocate
from privgeo_tasks.privacy.plan import make_plan
from privgeo_tasks.workspace.job import Job


@dataclass
class Preview:
    """What one job would read and spend, or why it would be refused."""

    label: str
    extracts: list[str]
    status: str
    left: float = 1.0  # shares of the cap, in this window
    left_after: float = 1.0
    problem: str | None = None


def preview_budget(jobs: Sequence[Job]) -> list[Preview]:
    """Return a preview of each job, given the budget that those before it would leave."""
    area_count = allocate.with_area_count(jobs[0]).contract.area_count  # the plan follows it
    jobs = [replace(job, contract=job.contract.with_area_count(area_count)) for job in jobs]
    with Ledger.of(jobs[0].home) as ledger:
        account = ledger.account_for(jobs[0])
    return [_preview(job, account) for job in jobs]


def _preview(job: Job, account: Account) -> Preview:
    """Preview one job, and add its reservation to this copy of the account."""
    booking, privacy = account.bookings.get(job.label), job.contract.privacy
    preview = Preview(job.label, [], booking.status if booking else "new", left=account.usage(job.window).left)
    try:
        preview.extracts = list(map(str, files_of(job.extracts())))
        job.check_settled()
        if plan := admission.plan_to_reserve(account, job, job.terms(), make_plan(job.windowed_contract)):
            if booking:  # it was freed, and takes up its plan again
                account.apply(Entry(job.dataset, 0, "", "reserved", job.label, {}, ""))
            else:
                account.bookings.add(Booking(job.label, "", privacy.epsilon, privacy.delta, job.window, {}, plan))
    except PrivgeoError as error:
        preview.problem = error.message
    preview.left_after = account.usage(job.window).left
    return preview
