"""Running stages. The command, the Python API and the containers all come through here."""

import traceback
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec

from filelock import FileLock

from privgeo_tasks import files, progress
from privgeo_tasks.errors import InputError, PrivgeoError
from privgeo_tasks.job import Job
from privgeo_tasks.ledger import Ledger, admission
from privgeo_tasks.stages import STAGES


def run(job: Job, on_stage: Callable[[str], None] = lambda stage: None) -> None:
    """Every stage that is not yet done, and then the gate."""
    with Ledger(job.home.ledger_url) as ledger, _lock(job):
        try:
            for stage in STAGES:
                on_stage(stage)
                _run_noting_failure(job, ledger, stage)
        except PrivgeoError:
            if stage == "allocate" and not job.pinned_file.exists():
                job.discard_snapshot()  # the label has not begun, so nothing needs it
            raise


def run_stage(job: Job, stage: str) -> None:
    with Ledger(job.home.ledger_url) as ledger, _lock(job):
        _run_noting_failure(job, ledger, stage)


def _lock(job: Job) -> FileLock:
    """A second try waits for the first, and then finds its work done. The ledger does not rely on this."""
    job.work.mkdir(parents=True, exist_ok=True)
    return FileLock(job.work / ".lock")


def _run_noting_failure(job: Job, ledger: Ledger, stage: str) -> None:
    note = files.private_folder(job.diagnostics / stage) / "error.txt"
    note.unlink(missing_ok=True)
    try:
        _run_once(job, ledger, stage)
    except Exception as error:
        detail = error.detail if isinstance(error, PrivgeoError) else ""
        files.write_text(note, traceback.format_exc() + detail)
        raise


def _run_once(job: Job, ledger: Ledger, stage: str) -> None:
    booking = ledger.booking(job)
    if booking:
        admission.check_terms(booking, job.terms())
    if stage not in progress.RECORDED:
        do_work(job, ledger, stage)
    # Allocation is cheap, and takes up a reservation that was freed.
    elif stage == "allocate" or not (progress.is_done(job, booking, stage) or progress.is_published(job, booking)):
        if undone := progress.first_undone(job, booking, before=stage):
            raise InputError(f"`{undone}` has not completed for {job.label!r}, or its files changed. Run it first.")
        if booking and stage in booking.outputs:
            files.remove_folder(job.work / stage)
        do_work(job, ledger, stage)
        ledger.complete(job, stage, progress.digest_through(job, stage))
    if stage == "score":
        job.discard_snapshot()


def do_work(job: Job, ledger: Ledger, stage: str) -> None:
    """The stage itself, with no look at what is done and no record that it is."""
    module = f"privgeo_tasks.stages.{stage}"
    if not job.contract.synthesizes and find_spec(f"{module}_features"):
        module += "_features"  # one feature out for each feature in
    import_module(module).run(job, ledger)
