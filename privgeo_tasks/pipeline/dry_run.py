"""What a series of releases would read and spend, worked out with no records and no change to the ledger."""

from collections.abc import Sequence
from dataclasses import dataclass

from privgeo_tasks.contract.extracts import find_extracts
from privgeo_tasks.errors import PrivgeoError
from privgeo_tasks.ledger import Account, Booking, Ledger, admission
from privgeo_tasks.privacy.plan import make_plan
from privgeo_tasks.workspace.job import Job


@dataclass
class Outlook:
    label: str
    extracts: list[str]
    status: str
    left: float = 1.0  # shares of the cap, in this window
    left_after: float = 1.0
    problem: str | None = None


def rehearse(jobs: Sequence[Job]) -> list[Outlook]:
    """Each job sees the budget that those before it would leave."""
    first = jobs[0]
    with Ledger.of(first.home) as ledger:
        plan = make_plan(first.contract.within(first.window))
        account = ledger.account(first.dataset) or admission.new_account(first.contract, plan)
    return [_rehearse(job, account) for job in jobs]


def _rehearse(job: Job, account: Account) -> Outlook:
    booking, privacy = account.bookings.get(job.label), job.contract.privacy
    outlook = Outlook(job.label, [], booking.status if booking else "new", left=account.usage(job.window).left)
    try:
        outlook.extracts = list(map(str, find_extracts(job.contract, job.window, lenient=job.release.exists())))
        job.check_settled()
        if plan := admission.plan_to_reserve(account, job, job.terms(), make_plan(job.contract.within(job.window))):
            account.bookings[job.label] = Booking(job.label, "", privacy.epsilon, privacy.delta, job.window, {}, plan)
    except PrivgeoError as error:
        outlook.problem = error.message
    outlook.left_after = account.usage(job.window).left
    return outlook
