"""The gate's three checks. They see public and noisy values only, so their reasons are safe to show."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from privgeo_tasks import progress
from privgeo_tasks.contract.gate import Gate
from privgeo_tasks.job import Job
from privgeo_tasks.ledger import Account
from privgeo_tasks.measurements.scores import Scores
from privgeo_tasks.release.budget_check import budget_fault
from privgeo_tasks.release.geometry_check import geometry_fault

TOO_FEW = "there are too few records for this ε"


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
        ("KS", lambda: _utility_fault(job, account, Gate(**thresholds)), "Every score is within its band."),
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


def _utility_fault(job: Job, account: Account, gate: Gate) -> str | None:
    return _altered(job, account, "score") or score_fault(Scores.load(job.work / "score"), gate)


def score_fault(scores: Scores, gate: Gate) -> str | None:
    if scores.rows == 0:
        return f"the release is empty: {TOO_FEW}."
    gated = [(score, scores.band(score, gate.max_ks)) for score in scores.distances if score.is_gated]
    for score, band in gated:
        if band >= score.largest:
            cause = TOO_FEW if band - gate.max_ks > gate.max_ks else "gate.max_ks is too high"
            return f"the band for {score.subject!r} is {band:.2f}, so wide that the check could not fail: {cause}."
    for score, band in gated:
        if not score.noisy_distance <= band:
            return f"{score.subject!r} scores {score.noisy_distance:.3f}, over its band of {band:.3f}."
    faults = (_spatial_fault(scores, *limit) for limit in gate.spatial_thresholds().items())
    return next(filter(None, faults), None)


def _spatial_fault(scores: Scores, statistic: str, threshold: float) -> str | None:
    banded = [(score, scores.band(score, threshold)) for score in scores.spatial if score.statistic == statistic]
    if not banded:
        return f"gate.max_{statistic} is set, but a release of this method and these columns has no such score."
    if all(band >= score.largest for score, band in banded):
        return f"gate.max_{statistic} could not fail: it is too high, or {TOO_FEW}."
    for score, band in banded:
        if not score.noisy_distance <= band:
            return f"{score.subject!r} has a {statistic} of {score.noisy_distance:.3f}, over its band of {band:.3f}."
    return None


def _altered(job: Job, account: Account, stage: str) -> str | None:
    if progress.is_done(job, account.bookings[job.label], stage):
        return None
    return f"files have changed since `{stage}` completed. Run the release again to rebuild them."
