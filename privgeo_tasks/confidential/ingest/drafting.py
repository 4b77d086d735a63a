"""From a source to a snapshot. Each step looks at one row at a time, except the cap on a person's records."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from privgeo_tasks.common import files, parallel, partitions
from privgeo_tasks.confidential.ingest import (
    batches,
    destinations,
    features,
    people,
    pushdown,
    refusals,
    shared_reading,
    tally,
)
from privgeo_tasks.confidential.ingest.tally import Tally
from privgeo_tasks.confidential.row_hashes import hash_rows
from privgeo_tasks.confidential.snapshot import Snapshot, key_fingerprint, stored_name
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.methods import method_of
from privgeo_tasks.privacy.keys import Key
from privgeo_tasks.readers.source import TIME, OpenSource
from privgeo_tasks.workspace.job import Job


def draft_snapshot(job: Job, key: Key, source: OpenSource, frame: Frame, folder: Path) -> tuple[Snapshot, Tally]:
    """Write the source's records to `folder`, and refuse a source that would be misread. Nothing is charged."""
    contract, person = job.contract, job.contract.privacy.person
    wanted = {stored_name(name): name for name in contract.columns}
    wanted |= {TIME: contract.time.column} if contract.time else {}
    wanted |= destinations.wanted_columns(contract.destination) if contract.destination else {}
    wanted |= {people.PERSON: person.column} if person else {}
    files.remove_folder(folder)
    total = Tally()
    keeps_features = method_of(contract).keeps_features
    if not keeps_features:
        source, total.dropped = pushdown.narrowed(source, job, frame)
        total.rows["read"] = total.dropped.total()
    parts = _ingested(job, frame, source, wanted, folder, is_whole=not total.dropped)
    for part in _capped(job, key, folder, list(parts)) if person else parts:
        total.add(part)
    if keeps_features:
        features.refuse_if_unusable(total.rows, contract, frame)
    refusals.refuse_if_misread(total, contract)

    paths = partitions.listed(folder)
    # A sum of keyed row hashes names the records, whatever their order and format (Clarke et al. 2003).
    row_key = key.derive("fingerprints", job.dataset, job.label, "rows")
    sums = np.sum(list(parallel.each(partial(_sum_of_hashes, row_key), paths)), axis=0, dtype=np.uint64)
    records = key.derive("fingerprints", job.dataset, job.label, "records", sums.tobytes()).hex()
    return Snapshot(folder, len(paths), {"key": key_fingerprint(job, key), "records": records}), total


def _ingested(
    job: Job, frame: Frame, source: OpenSource, wanted: Mapping[str, str], folder: Path, is_whole: bool
) -> Iterator[Tally]:
    """Write each batch as a partition, and yield its tally. Windows may share a source of which none is skipped."""
    contract, shared = job.contract, shared_reading.current.get()
    if method_of(contract).keeps_features:
        ingest_batch = partial(batches.ingest_features, contract, frame, folder)
    elif shared and is_whole and job.window and (kept := shared.batches(contract, frame, source, wanted)):
        return parallel.each(partial(shared_reading.ingest_points, job.window, contract, frame, folder), kept)
    else:
        ingest_batch = partial(batches.ingest_points, job.window, contract, frame, folder)
    return parallel.each(ingest_batch, enumerate(source.batches(wanted)))


def _capped(job: Job, key: Key, folder: Path, parts: list[Tally]) -> list[Tally]:
    """Apply the cap on each person's records, to the partitions and to their tallies."""
    if not parts:
        return parts
    most, selection_key = job.contract.privacy.max_records, key.derive("row selection", job.dataset, job.label)
    for part, kept in zip(parts, people.cap_records(partitions.listed(folder), most, selection_key), strict=True):
        part.dropped[tally.OVER_CAP] = int(np.count_nonzero(~kept))
        part.columns.update({name: problems.among(kept) for name, problems in part.columns.items()})
    for cause in tally.OFF_THE_MAP:
        parts[0].rows[f"{cause}, over the cap"] = people.count_over_cap([part.ids[cause] for part in parts], most)
    return parts


def _sum_of_hashes(key: bytes, path: Path) -> list[np.uint64]:
    return [word.sum() for word in hash_rows(key, partitions.read_table(path)).T]
