"""The gate: geometry, then any rules, then budget, then KS. It stops at the first failure, and it alone promotes."""

from dataclasses import asdict

from privgeo_tasks.errors import GateBlocked
from privgeo_tasks.ledger import Account, Booking, Ledger, admission, progress
from privgeo_tasks.release import certificate, checks, promotion
from privgeo_tasks.report.release_page import render_report
from privgeo_tasks.scores.verdict import thresholds_of
from privgeo_tasks.workspace.job import Job


def run(job: Job, ledger: Ledger) -> None:
    """Judge the release and, if it passes, publish it."""
    # Only the ledger is believed: anyone can mark an Airflow task as a success.
    booking = ledger.booking(job)
    undone = [stage for stage in progress.RECORDED if not booking or stage not in booking.outputs]
    if not booking or undone:
        raise GateBlocked(f"Blocked: `{undone[0]}` has not completed for {job.label!r}. Nothing was promoted.")

    digests = booking.promoted_files
    if not progress.is_published(job, booking):
        account = ledger.account_for(job)
        admission.check_index(account, job)  # others may have been promoted since this one was admitted
        digests = promotion.publish(job, account, _passed(job, ledger, account, booking), render_report)
    promotion.record(job, ledger, digests)


def _passed(job: Job, ledger: Ledger, account: Account, booking: Booking) -> Booking:
    """Judge the release, and return its booking or raise `GateBlocked`.

    A release that has passed once is not held to a later threshold, but its files are checked again.
    """
    thresholds = (
        booking.judgements[-1].facts["thresholds"]
        if booking.promoted_files
        else thresholds_of(job.contract).model_dump(mode="json")
    )
    verdicts = checks.judge(job, account, thresholds)
    last = verdicts[-1]
    if last.passed or not booking.promoted_files:
        judgement = {
            "passed": last.passed,
            "thresholds": thresholds,
            "verdicts": list(map(asdict, verdicts)),
            "cap": {"epsilon": account.epsilon, "delta": account.delta},
            "opacus": job.opacus,
            "versions": certificate.versions(),
        }
        booking = ledger.judge(job, judgement)
    if not last.passed:
        raise GateBlocked(f"Blocked on {last.check}: {last.reason} Nothing was promoted.")
    return booking
