"""Stage 2: plan the split from the contract, and reserve the whole release's budget."""

from dataclasses import replace

from privgeo_tasks import checkpoints
from privgeo_tasks.errors import InputError, PrivgeoError
from privgeo_tasks.forecast.scoring import refuse_likely_block
from privgeo_tasks.ledger import Ledger, admission, progress
from privgeo_tasks.privacy.plan import make_plan
from privgeo_tasks.release import exports
from privgeo_tasks.workspace.job import DATA_NAME, Job


def run(job: Job, ledger: Ledger) -> None:
    """Pin the label's contract, reserve its plan in the ledger, and save that plan."""
    booking = ledger.booking(job)
    terms = checkpoints.TERMS.load_or(job, {})
    if terms != job.terms() | {admission.GEOGRAPHY: terms.get(admission.GEOGRAPHY)}:
        raise InputError(f"`ingest` has not completed for {job.label!r} under this contract. Run it first.")
    frame = checkpoints.FRAME.load(job)
    job = replace(job, contract=frame.sized(job.contract))
    if not progress.is_published(job, booking):
        exports.check(job.contract, frame)  # `output` may have changed since
    if not booking:
        _check_admission(job, ledger)
    job.pin()  # before the reservation, so that no crash leaves a bound label without its contract
    try:
        plan = ledger.reserve(job, terms, make_plan(job.windowed_contract))
    except PrivgeoError:
        if not booking:
            job.pinned_file.unlink()
        raise
    checkpoints.PLAN.save(job, plan)


def check_admission(job: Job, ledger: Ledger) -> None:
    """Refuse a release that the ledger would not admit or the gate would likely block. It reads no records."""
    _check_admission(with_area_count(job), ledger)


def with_area_count(job: Job) -> Job:
    """Return the job as it is planned. Where codes locate the records, that needs their layer to be read."""
    if not (area := job.contract.source.area):
        return job
    from privgeo_tasks.readers.public_layers import read_areas

    return replace(job, contract=job.contract.with_area_count(len(set(read_areas(job.contract, area).names))))


def _check_admission(job: Job, ledger: Ledger) -> None:
    plan, account = make_plan(job.windowed_contract), ledger.account_for(job)
    if job.label not in account.bookings:
        if (job.release / DATA_NAME).exists():  # `Ledger.of` misses a release whose certificate and index are gone
            raise InputError(
                f"{job.home.root} holds a release {job.label!r} that this ledger has no record of. "
                "Point PRIVGEO_LEDGER_URL at the ledger that paid for it, or restore that ledger."
            )
        if job.contract.expected_rows:
            refuse_likely_block(job.contract, job.contract.expected_rows)
    admission.plan_to_reserve(account, job, job.terms(), plan)
