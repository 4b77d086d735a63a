"""Which stages are done. A stage counts only while its files, and all before them, are those that the ledger saw."""

from privgeo_tasks.common import files
from privgeo_tasks.ledger import Booking
from privgeo_tasks.workspace.job import CERTIFICATE_NAME, Job
from privgeo_tasks.workspace.stages import STAGES

RECORDED = STAGES[1:-1]  # ingestion comes before the booking, and the gate records a verdict instead


def digest_through(job: Job, stage: str) -> str:
    return files.digest_json([files.digest_folder(job.work / name) for name in STAGES[: STAGES.index(stage) + 1]])


def is_done(job: Job, booking: Booking | None, stage: str) -> bool:
    return booking is not None and stage in booking.outputs and booking.outputs[stage] == digest_through(job, stage)


def is_published(job: Job, booking: Booking | None) -> bool:
    """Whole, and with the exports that are asked for. Then no checkpoint is needed."""
    if not (booking and booking.promoted_files):
        return False
    if not booking.promoted_files.items() <= files.digest_folder(job.release).items():
        return False
    exported: object = files.read_json(job.release / CERTIFICATE_NAME)["output"]
    return exported == job.contract.output.model_dump(mode="json")


def first_undone(job: Job, booking: Booking | None, before: str) -> str | None:
    earlier = [stage for stage in STAGES[: STAGES.index(before)] if stage in RECORDED]
    return next((stage for stage in earlier if not is_done(job, booking, stage)), None)
