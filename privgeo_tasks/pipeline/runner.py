"""Runs the stages that are not yet done, under the label's lock."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import TYPE_CHECKING

from filelock import FileLock

from privgeo_tasks.common import files
from privgeo_tasks.errors import BudgetRefused, InputError, PrivgeoError
from privgeo_tasks.ledger import Ledger, admission, progress
from privgeo_tasks.methods import method_of
from privgeo_tasks.workspace import raw_records
from privgeo_tasks.workspace.job import LOCK_NAME, Job
from privgeo_tasks.workspace.stages import STAGES

if TYPE_CHECKING:
    from privgeo_tasks.confidential.ingest.tally import Tally


def run(
    job: Job,
    on_stage: Callable[[str], None] = lambda stage: None,
    compare_source: bool = True,
    series: Ledger | None = None,
    waits: bool = True,
) -> None:
    """Run every stage that is not yet done, and then the gate.

    With `compare_source`, a label that is already promoted is refused if the source now holds other records.
    `series` is the ledger from `open_series`, if the job is one of several.
    Unless it `waits`, it raises `TimeoutError` if another process is running the label.
    """
    from privgeo_tasks.pipeline.stages import allocate, ingest

    opened = nullcontext(series) if series else Ledger.of(job.home)
    with opened as ledger, raw_records.scratch(job) as scratch, _lock(job, waits):
        try:
            ingest.check_all_terms(job, ledger.booking(job))
            allocate.check_admission(job, ledger)
            if compare_source and progress.is_published(job, ledger.booking(job)):
                ingest.read_source(job, ledger, scratch)
            with _saying_if_spent(job, ledger):
                for stage in STAGES:
                    on_stage(stage)
                    _run_noting_failure(job, ledger, stage)
        finally:
            raw_records.discard_unless_begun(job)


@contextmanager
def open_series(first: Job) -> Iterator[Ledger]:
    """Open the ledger once for several windows of one contract, which also share their reading of the source."""
    from privgeo_tasks.confidential.ingest import shared_reading

    with Ledger.of(first.home) as ledger, raw_records.series_scratch(first) as scratch, shared_reading.kept_in(scratch):
        yield ledger


def run_stage(job: Job, stage: str) -> None:
    """Run one stage, unless it is done, as an Airflow task does."""
    with Ledger.of(job.home) as ledger, _lock(job), _saying_if_spent(job, ledger):
        try:
            _run_noting_failure(job, ledger, stage)
        except (InputError, BudgetRefused):  # a crash is retried, and then needs the snapshot
            if stage in ("ingest", "allocate"):
                raw_records.discard_unless_begun(job)
            raise


def check(job: Job, any_window: bool = False) -> "Tally":
    """Make every check that `run` makes before it spends, and keep nothing.

    With `any_window`, the whole source is read, and the checks that depend on a window's budget are left out.
    """
    from privgeo_tasks.pipeline.stages import allocate, ingest

    with Ledger.of(job.home) as ledger, raw_records.scratch(job) as scratch:
        if not any_window:
            ingest.check_all_terms(job, ledger.booking(job))
            allocate.check_admission(job, ledger)
        elif account := ledger.account(job.dataset):
            admission.check_contract(account, job.contract)
        return ingest.read_source(job, ledger, scratch).tally


@contextmanager
def _saying_if_spent(job: Job, ledger: Ledger) -> Iterator[None]:
    """Turn a refusal that follows a charge into a plain failure, since a refusal promises that nothing was spent."""

    def charge_count() -> int:
        booking = ledger.booking(job)
        return len(booking.charges) if booking else 0

    before = charge_count()
    try:
        yield
    except (InputError, BudgetRefused) as refusal:
        if charge_count() == before:
            raise
        spent = f"{job.label!r} has spent budget. Once this is mended it resumes, and spends nothing twice."
        raise PrivgeoError(f"{refusal.logged} {spent}", refusal.detail) from refusal


def _lock(job: Job, waits: bool = True) -> FileLock:
    """Return the label's lock. A second try waits, and then finds its work done. The ledger does not rely on it."""
    job.work.mkdir(parents=True, exist_ok=True)
    return FileLock(job.work / LOCK_NAME, blocking=waits)


def _run_noting_failure(job: Job, ledger: Ledger, stage: str) -> None:
    """Run a stage, and leave the traceback of a failure in its confidential error file."""
    note = job.error_file(stage)
    files.private_folder(note.parent)
    note.unlink(missing_ok=True)
    try:
        _run_unless_done(job, ledger, stage)
    except BaseException as error:
        detail = error.detail if isinstance(error, PrivgeoError) else ""
        files.write_text(note, traceback.format_exc() + detail)
        raise


def _run_unless_done(job: Job, ledger: Ledger, stage: str) -> None:
    """Run a stage unless it is done, and record in the ledger that it now is."""
    booking = ledger.booking(job)
    if booking:
        admission.check_not_withdrawn(booking)
        admission.check_terms(booking, job.terms())
    if stage not in progress.RECORDED:
        do_work(job, ledger, stage)
    elif not progress.is_published(job, booking):
        is_done = progress.is_done(job, booking, stage)
        if stage == "allocate" or not is_done:  # allocation is cheap, and takes up a reservation that was freed
            if undone := progress.first_undone(job, booking, before=stage):
                raise InputError(f"`{undone}` has not completed for {job.label!r}, or its files changed. Run it first.")
            if booking and stage in booking.outputs and not is_done:
                files.remove_folder(job.work / stage)
            do_work(job, ledger, stage)
            ledger.complete(job, stage, progress.digest_through(job, stage))
    if stage == "score":
        job.discard_snapshot()


def do_work(job: Job, ledger: Ledger, stage: str) -> None:
    """Run the stage itself, without asking whether it is done or recording that it is."""
    module = method_of(job.contract).stages.get(stage, stage)
    import_module(f"privgeo_tasks.pipeline.stages.{module}").run(job, ledger)
