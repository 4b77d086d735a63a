"""Stage 1: keep the declared columns, type, project and bound them, and freeze a snapshot."""

from pyproj import CRS

from privgeo_tasks import files, progress
from privgeo_tasks.confidential.ingestion import draft_snapshot
from privgeo_tasks.confidential.public_layers import read_polygons
from privgeo_tasks.confidential.sources import open_source
from privgeo_tasks.contract import Contract
from privgeo_tasks.contract.frame import Frame
from privgeo_tasks.job import Job
from privgeo_tasks.ledger import Ledger, admission
from privgeo_tasks.privacy.keys import Key


def run(job: Job, ledger: Ledger) -> None:
    job.check_settled()
    source, booking = open_source(job), ledger.booking(job)
    frame = build_frame(job.contract, source.crs)
    terms = job.terms() | {admission.GEOGRAPHY: frame.digest()}
    if booking:
        admission.check_terms(booking, terms)

    # A draft first: a refusal must leave what an unfinished release needs as it was.
    draft = files.private_folder(job.snapshot) / "draft"
    try:
        snapshot, tally = draft_snapshot(job, Key.load(job.home), source, frame, draft)
        ledger.check_fingerprints(job, snapshot.fingerprints)
        files.remove_folder(job.work / "ingest")
        frame.save(job.work / "ingest")
        files.write_json(job.work / "ingest" / "terms.json", dict(sorted(terms.items())))
        if not (progress.is_published(job, booking) or progress.is_done(job, booking, "score")):
            snapshot.freeze(job)
    finally:
        files.remove_folder(draft)
    files.write_text(job.tally_file, "\n".join(tally.lines()) + "\n")


def build_frame(contract: Contract, source_crs: CRS) -> Frame:
    boundary = read_polygons("boundary", contract.boundary) if contract.boundary else None
    areas = {
        name: read_polygons(f"areas.{name}", area.path, area.layer, area.field) for name, area in contract.areas.items()
    }
    return Frame.build(contract, source_crs, boundary, areas)
