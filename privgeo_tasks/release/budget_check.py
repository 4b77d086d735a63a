"""The gate's second check: the ledger holds a charge for all that was measured, within the claim and the cap."""

from privgeo_tasks.ledger import Account
from privgeo_tasks.privacy import recomputing
from privgeo_tasks.workspace.job import Job


def budget_fault(job: Job, account: Account) -> str | None:
    booking, privacy = account.bookings[job.label], job.contract.privacy
    if unpaid := [charge.name for charge in booking.plan if charge not in booking.charges]:
        return f"the ledger has no charge for {', '.join(unpaid)}."
    if (held := account.share_held(booking.window)) > 1:
        return f"the account holds {held:.1%} of its cap."
    measurements = recomputing.with_scales(booking.charges, booking.measurements)
    return recomputing.overclaim(booking.charges, measurements, privacy.epsilon, privacy.delta, job.opacus)
