"""Which stages are done. A stage counts only while its files, and all before them, are those that the ledger saw."""

from privgeo_tasks.common import files
from privgeo_tasks.ledger import Booking
from privgeo_tasks.workspace.job import Job, release_digests
from privgeo_tasks.workspace.stages import STAGES

RECORDED = STAGES[1:-1]  # ingestion comes before the booking, and the gate records a verdict instead


def digest_through(job: Job, stage: str) -> str:
    """Return one digest of the checkpoints of this stage and of all before it."""
    return files.digest_json([files.digest_folder(job.work / name) for name in STAGES[: STAGES.index(stage) + 1]])


def is_done(job: Job, booking: Booking | None, stage: str) -> bool:
    """Whether the stage has completed, and its checkpoints and those before it are unchanged since."""
    return booking is not None and stage in booking.outputs and booking.outputs[stage] == digest_through(job, stage)


def is_published(job: Job, booking: Booking | None) -> bool:
    """Whether the release is promoted, whole, and has the exports that are asked for, so that no stage need run."""
    if not (booking and booking.promoted_files):
        return False
    is_whole = booking.promoted_files.items() <= release_digests(job.release).items()
    return is_whole and job.certificate()["output"] == job.contract.output.model_dump(mode="json")


def first_undone(job: Job, booking: Booking | None, before: str) -> str | None:
    """Return the first stage before `before` that is not done, if there is one."""
    earlier = STAGES[: STAGES.index(before)]
    return next((stage for stage in earlier if stage in RECORDED and not is_done(job, booking, stage)), None)
