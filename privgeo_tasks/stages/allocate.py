"""Stage 2: plan the split from the contract, and reserve the whole release's budget."""

from dataclasses import asdict

from privgeo_tasks import files
from privgeo_tasks.contract.frame import Frame
from privgeo_tasks.errors import InputError, PrivgeoError
from privgeo_tasks.job import Job
from privgeo_tasks.ledger import Ledger, admission
from privgeo_tasks.privacy.plan import make_plan
from privgeo_tasks.release import exports


def run(job: Job, ledger: Ledger) -> None:
    terms_file, plan_file = job.work / "ingest" / "terms.json", job.work / "allocate" / "plan.json"
    terms = files.read_json(terms_file) if terms_file.exists() else {}
    if terms != job.terms() | {admission.GEOGRAPHY: terms.get(admission.GEOGRAPHY)}:
        raise InputError(f"`ingest` has not completed for {job.label!r} under this contract. Run it first.")
    exports.check(job.contract, Frame.load(job.work / "ingest"))
    is_new = ledger.booking(job) is None
    if is_new and plan_file.exists():
        raise InputError(
            f"{job.home.root} holds work for {job.label!r} that this ledger has no record of. "
            "Point PRIVGEO_LEDGER_URL at the ledger that paid for it, or restore that ledger."
        )
    if is_new and job.contract.expected_rows:
        from privgeo_tasks.planning.scoring import refuse_likely_block  # loads the attribute model's libraries

        refuse_likely_block(job.contract)
    job.pin()  # before the reservation, so that no crash leaves a bound label without its contract
    try:
        plan = ledger.reserve(job, terms, make_plan(job.contract))
    except PrivgeoError:
        if is_new:
            job.pinned_file.unlink()
        raise
    files.write_json(plan_file, [asdict(charge) for charge in plan])
