"""The gate's checks. They see public and noisy values only, so their reasons are safe to show."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from privgeo_tasks import checkpoints
from privgeo_tasks.contract.gate import Thresholds
from privgeo_tasks.ledger import Account, progress
from privgeo_tasks.privacy import recomputing
from privgeo_tasks.release.geometry_check import geometry_fault
from privgeo_tasks.release.rules_check import has_rules, rules_fault
from privgeo_tasks.scores.verdict import score_fault
from privgeo_tasks.workspace.job import Job


@dataclass(frozen=True)
class Verdict:
    """The outcome of one check, as the ledger and the certificate record it."""

    check: str
    passed: bool
    reason: str


def judge(job: Job, account: Account, thresholds: Mapping[str, Any]) -> list[Verdict]:
    """Verdicts up to the first failure, so that broken geometry never passes for a statistical problem."""
    checks: list[tuple[str, Callable[[], str | None], str]] = [
        ("geometry", lambda: _geometry_fault(job, account), "Every feature is valid and inside the extent."),
        ("budget", lambda: _budget_fault(job, account), "Every measurement was charged, within ε, δ and the cap."),
        ("KS", lambda: _utility_fault(job, account, Thresholds(**thresholds)), "Every score is within its band."),
    ]
    if has_rules(job.contract.rules, job.contract.columns):
        checks.insert(1, ("rules", lambda: _rules_fault(job), "Every row obeys every rule and step."))
    verdicts = []
    for name, find_fault, all_well in checks:
        fault = find_fault()
        verdicts.append(Verdict(name, fault is None, fault or all_well))
        if fault:
            break
    return verdicts


def _geometry_fault(job: Job, account: Account) -> str | None:
    try:
        fault = geometry_fault(job)
    except (OSError, ValueError, KeyError, pa.ArrowException):
        fault = "the release's files cannot be read."
    return fault or _altered(job, account, "repair")


def _rules_fault(job: Job) -> str | None:
    return rules_fault(checkpoints.DATA.path(job), job.contract.rules, checkpoints.COLUMNS.load(job))


def _budget_fault(job: Job, account: Account) -> str | None:
    """Why the ledger does not show a charge for all that was measured, within the claim and the cap, if so."""
    booking, privacy = account.bookings[job.label], job.contract.privacy
    if unpaid := [charge.name for charge in booking.plan if charge not in booking.charges]:
        return f"the ledger has no charge for {', '.join(unpaid)}."
    if (held := account.share_held(booking.window)) > 1:
        return f"the account holds {held:.1%} of its cap."
    measurements = recomputing.with_scales(booking.charges, booking.measurements)
    return recomputing.overclaim(booking.charges, measurements, privacy.epsilon, privacy.delta, job.opacus)


def _utility_fault(job: Job, account: Account, thresholds: Thresholds) -> str | None:
    return _altered(job, account, "score") or score_fault(checkpoints.SCORES.load(job), thresholds)


def _altered(job: Job, account: Account, stage: str) -> str | None:
    if progress.is_done(job, account.bookings[job.label], stage):
        return None
    return f"files have changed since `{stage}` completed. Run the release again to rebuild them."
