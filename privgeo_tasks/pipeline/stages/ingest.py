"""Stage 1: keep the declared columns, type, project and bound them, and freeze a snapshot."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pyproj import CRS

from privgeo_tasks import checkpoints
from privgeo_tasks.common import files
from privgeo_tasks.confidential.ingest import (
    broken_rules,
    lost_columns,
    on_layer,
    piled_polygons,
    refusals,
    repeated_geometry,
)
from privgeo_tasks.confidential.ingest.drafting import draft_snapshot
from privgeo_tasks.confidential.ingest.features import UnusableGeometry
from privgeo_tasks.confidential.ingest.opening import open_source
from privgeo_tasks.confidential.ingest.other_faults import geometry_causes
from privgeo_tasks.confidential.ingest.tally import Tally
from privgeo_tasks.confidential.snapshot import Snapshot, key_fingerprint
from privgeo_tasks.contract import Contract
from privgeo_tasks.errors import InputError
from privgeo_tasks.forecast import tables
from privgeo_tasks.forecast.scoring import refuse_likely_block
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.placing import place_layer
from privgeo_tasks.ledger import Booking, Ledger, admission, progress
from privgeo_tasks.measurements import count_tables
from privgeo_tasks.methods import method_of
from privgeo_tasks.privacy.keys import Key
from privgeo_tasks.readers.public_layers import read_areas, read_boundary, read_place_on
from privgeo_tasks.release import exports
from privgeo_tasks.rules.mending import refuse_if_unsatisfiable
from privgeo_tasks.rules.rulebook import Rulebook
from privgeo_tasks.workspace import raw_records
from privgeo_tasks.workspace.job import Job


@dataclass(frozen=True)
class Draft:
    """What reading the source gives, before any of it is kept: its frame, terms, records and exact counts."""

    frame: Frame
    terms: dict[str, str]
    snapshot: Snapshot
    tally: Tally


def run(job: Job, ledger: Ledger) -> None:
    """Read the source and freeze its snapshot, unless the label can go on without it."""
    booking = ledger.booking(job)
    if not needs_source(job, booking):
        return
    # A draft first: a refusal must leave what an unfinished release needs as it was.
    with raw_records.scratch(job) as scratch:
        draft = read_source(job, ledger, scratch)
        checkpoints.FRAME.save(job, draft.frame)
        checkpoints.TERMS.save(job, dict(sorted(draft.terms.items())))
        if not progress.is_done(job, booking, "score"):
            raw_records.own_snapshot()
            draft.snapshot.freeze(job)
    files.write_text(job.tally_file, "\n".join(draft.tally.lines()) + "\n")


def needs_source(job: Job, booking: Booking | None) -> bool:
    """Whether the source must be read. A label that has begun goes on from its snapshot, whatever the source is now."""
    if progress.is_published(job, booking) or progress.is_done(job, booking, "score"):
        return False
    return not (progress.is_done(job, booking, "allocate") and Snapshot.is_whole(job, Key.load(job.home)))


def check_all_terms(job: Job, booking: Booking | None) -> None:
    """Refuse a label whose contract has changed. Its public layers are then read too, so that every change is named."""
    if booking and not booking.withdrawal:
        terms = job.terms()
        if {key for key, _ in terms.items() ^ booking.terms.items()} - {admission.GEOGRAPHY}:
            with suppress(InputError):
                terms[admission.GEOGRAPHY] = build_frame(job.contract, open_source(job).crs).digest()
            admission.check_terms(booking, terms)


def read_source(job: Job, ledger: Ledger, scratch: Path) -> Draft:
    """Read the records into `scratch`, and refuse those that would waste the budget. Nothing else is changed."""
    job.check_settled()
    refuse_if_unsatisfiable(Rulebook.of(job.contract, job.window))
    key, booking = Key.load(job.home), ledger.booking(job)
    ledger.check_fingerprints(job, {"key": key_fingerprint(job, key)})
    with _naming_geometry_faults_too(job):
        with _kept_out_of_logs(job, booking):
            source = open_source(job)
        frame = build_frame(job.contract, source.crs)
        count_tables.refuse_if_too_large(job.windowed_contract, frame)
        exports.check(job.contract, frame)
        terms = job.terms() | {admission.GEOGRAPHY: frame.digest()}
        if booking:
            admission.check_terms(booking, terms)
        with _kept_out_of_logs(job, booking):
            snapshot, tally = draft_snapshot(job, key, source, frame, scratch / "draft")
    broken_rules.count(job.windowed_contract, snapshot, tally)
    draft = Draft(frame, terms, snapshot, tally)
    with _kept_out_of_logs(job, booking):
        ledger.check_fingerprints(job, snapshot.fingerprints)
        if not (booking and booking.charges):  # afterwards a refusal would save nothing
            _refuse_poor_release(frame.sized(job.windowed_contract), draft)
    return draft


def build_frame(contract: Contract, source_crs: CRS) -> Frame:
    """Read the contract's public layers, and return the frame in which the release is made."""
    boundary = read_boundary(contract.boundary) if contract.boundary else None
    areas = {name: read_areas(contract, name) for name in contract.areas}
    source_crs = areas[contract.source.area].crs if contract.source.area else source_crs
    frame = Frame.build(contract, source_crs, boundary, areas)
    return replace(frame, place_on=place_layer(read_place_on(contract.place_on), frame)) if contract.place_on else frame


def _refuse_poor_release(contract: Contract, draft: Draft) -> None:
    """Refuse records that were read well, but would make a wrong or blocked release."""
    causes = refusals.losses(draft.tally, contract) + repeated_geometry.causes(contract, draft.frame, draft.snapshot)
    causes += broken_rules.causes(draft.tally) + lost_columns.causes(contract, draft.snapshot)
    causes += on_layer.causes(contract, draft.frame, draft.tally)
    causes += piled_polygons.causes(contract, draft.frame, draft.snapshot)
    rows, nullable = draft.tally.kept, [name for name, column in contract.columns.items() if column.nullable]
    try:
        refuse_likely_block(contract, rows, {name: draft.tally.present(name) / max(rows, 1) for name in nullable})
    except InputError as likely_block:
        causes.append(likely_block.message)
    causes += tables.causes(contract, draft.frame, rows)
    if causes:
        raise draft.tally.refusal(causes)


@contextmanager
def _kept_out_of_logs(job: Job, booking: Booking | None) -> Iterator[None]:
    """Give every refusal one fixed sentence for the task's log, since one record or a file's name may decide it."""
    try:
        yield
    except InputError as error:
        nothing = "nothing more" if booking and booking.charges else "nothing"
        error.logged = (
            f"The source was refused, and {nothing} was spent. The cause is confidential: run `privgeo check` on the "
            f"contract with the same label and window, or read {job.error_file('ingest')}."
        )
        raise


@contextmanager
def _naming_geometry_faults_too(job: Job) -> Iterator[None]:
    """Add to a refusal what else is wrong with a layer whose every feature is to be released."""
    try:
        yield
    except InputError as error:
        may_have_more = method_of(job.contract).keeps_features and not isinstance(error, UnusableGeometry)
        if may_have_more and (causes := geometry_causes(job)):
            error.message = " ".join([error.message, "Also:", *causes])
        raise
