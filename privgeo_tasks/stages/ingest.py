"""Stage 1: keep the declared columns, type, project and bound them, and freeze a snapshot."""

import tempfile
from pathlib import Path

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
    with tempfile.TemporaryDirectory(dir=job.work, prefix=".") as scratch:
        public = Path(scratch, "ingest")
        frame.save(public)
        terms = job.terms() | {admission.GEOGRAPHY: files.digest_json(files.digest_folder(public))}
        files.write_json(public / "terms.json", dict(sorted(terms.items())))
        if booking:
            admission.check_terms(booking, terms)

        # Drafts first: a refusal must leave what an unfinished release needs as it was.
        draft = files.private_folder(job.snapshot) / "draft"
        try:
            snapshot, tally = draft_snapshot(job, Key.load(job.home), source, frame, draft)
            ledger.check_fingerprints(job, snapshot.fingerprints)
            if not progress.is_done(job, booking, "score"):
                snapshot.freeze(job)
        finally:
            files.remove_folder(draft)
        files.remove_folder(job.work / "ingest")
        public.rename(job.work / "ingest")
    files.write_text(job.diagnostics / "ingest" / "tally.txt", "\n".join(tally.lines()) + "\n")


def build_frame(contract: Contract, source_crs: CRS) -> Frame:
    boundary = read_polygons("boundary", contract.boundary) if contract.boundary else None
    areas = {
        name: read_polygons(f"areas.{name}", area.path, area.layer, area.field) for name, area in contract.areas.items()
    }
    return Frame.build(contract, source_crs, boundary, areas)
