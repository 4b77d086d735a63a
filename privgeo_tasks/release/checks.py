"""The gate's three checks. They see public and noisy values only, so their reasons are safe to show."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from privgeo_tasks import checkpoints
from privgeo_tasks.contract.gate import Thresholds
from privgeo_tasks.ledger import Account, progress
from privgeo_tasks.release.budget_check import budget_fault
from privgeo_tasks.release.geometry_check import geometry_fault
from privgeo_tasks.scores.verdict import score_fault
from privgeo_tasks.workspace.job import Job


@dataclass(frozen=True)
class Verdict:
    check: str
    passed: bool
    reason: str


def judge(job: Job, account: Account, thresholds: Mapping[str, Any]) -> list[Verdict]:
    """Verdicts up to the first failure, so that broken geometry never passes for a statistical problem."""
    checks: list[tuple[str, Callable[[], str | None], str]] = [
        ("geometry", lambda: _geometry_fault(job, account), "Every feature is valid and inside the extent."),
        ("budget", lambda: budget_fault(job, account), "Every measurement was charged, within ε, δ and the cap."),
        ("KS", lambda: _utility_fault(job, account, Thresholds(**thresholds)), "Every score is within its band."),
    ]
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


def _utility_fault(job: Job, account: Account, thresholds: Thresholds) -> str | None:
    return _altered(job, account, "score") or score_fault(checkpoints.SCORES.load(job), thresholds)


def _altered(job: Job, account: Account, stage: str) -> str | None:
    if progress.is_done(job, account.bookings[job.label], stage):
        return None
    return f"files have changed since `{stage}` completed. Run the release again to rebuild them."
