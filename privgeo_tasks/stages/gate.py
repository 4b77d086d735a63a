"""The gate: geometry, then budget, then KS. It stops at the first failure, and it alone promotes."""

from dataclasses import asdict

from privgeo_tasks import progress
from privgeo_tasks.errors import GateBlocked
from privgeo_tasks.job import Job
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.release import certificate, checks, promotion


def run(job: Job, ledger: Ledger) -> None:
    # Only the ledger is believed: anyone can mark an Airflow task as a success.
    account = ledger.account(job.dataset)
    booking = account and account.bookings.get(job.label)
    undone = [stage for stage in progress.RECORDED if not booking or stage not in booking.outputs]
    if not account or not booking or undone:
        raise GateBlocked(f"Blocked: `{undone[0]}` has not completed for {job.label!r}. Nothing was promoted.")

    if not promotion.is_whole(job, booking):
        # A release that has passed once is not held to a later threshold, but its files are checked again.
        thresholds = booking.judgements[-1].facts["thresholds"] if booking.promotion else job.contract.gate.model_dump()
        verdicts = checks.judge(job, account, thresholds)
        passed = verdicts[-1].passed
        if passed or not booking.promotion:
            judgement = {
                "passed": passed,
                "thresholds": thresholds,
                "verdicts": list(map(asdict, verdicts)),
                "cap": {"epsilon": account.epsilon, "delta": account.delta},
                "opacus": job.opacus,
                "versions": certificate.versions(),
            }
            booking = ledger.judge(job, judgement)
        if not passed:
            raise GateBlocked(f"Blocked on {verdicts[-1].check}: {verdicts[-1].reason} Nothing was promoted.")
        promotion.publish(job, account, booking)
    promotion.record(job, ledger)
