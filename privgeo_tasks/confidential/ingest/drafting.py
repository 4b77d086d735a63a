"""From a source to a snapshot. Each step looks at one row at a time, except the cap on a person's records."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from privgeo_tasks.columns.reading import read_column, read_coordinates
from privgeo_tasks.common import files, parallel, partitions
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.common.ragged import scramble
from privgeo_tasks.confidential.ingest import features, people, pushdown, tally, time_column
from privgeo_tasks.confidential.ingest.tally import Tally
from privgeo_tasks.confidential.row_hashes import hash_rows
from privgeo_tasks.confidential.snapshot import Snapshot, key_fingerprint, stored_name
from privgeo_tasks.confidential.stored_features import to_columns
from privgeo_tasks.contract import Contract, Window
from privgeo_tasks.geo import wkb
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.methods import method_of
from privgeo_tasks.privacy.keys import Key
from privgeo_tasks.readers import values
from privgeo_tasks.readers.source import IN_PERIOD, TIME, WKB, OpenSource, X, Y
from privgeo_tasks.workspace.job import Job

STEPS_PER_METRE = 1024  # far finer than any release, and far coarser than the rounding of a file format

Batch = Mapping[str, pa.Array]


def draft_snapshot(job: Job, key: Key, source: OpenSource, frame: Frame, folder: Path) -> tuple[Snapshot, Tally]:
    contract, person = job.contract, job.contract.privacy.person
    wanted = {stored_name(name): name for name in contract.columns}
    wanted |= {TIME: contract.time.column} if contract.time else {}
    wanted |= {people.PERSON: person.column} if person else {}
    files.remove_folder(folder)
    total = Tally()
    keeps_features = method_of(contract).keeps_features
    if not keeps_features:
        source, total.dropped = pushdown.narrowed(source, job, frame)
        total.rows["read"] = total.dropped.total()
    ingest_batch = _ingest_features if keeps_features else partial(_ingest_batch, job.window)
    parts = parallel.each(partial(ingest_batch, contract, frame, folder), enumerate(source.batches(wanted)))
    for part in _capped(job, key, folder, list(parts)) if person else parts:
        total.add(part)
    if keeps_features:
        features.refuse_if_unusable(total.rows, contract, frame)
    total.refuse_if_misread(contract)

    paths = partitions.listed(folder)
    # A sum of keyed row hashes names the records, whatever their order and format (Clarke et al. 2003).
    row_key = key.derive("fingerprints", job.dataset, job.label, "rows")
    sums = np.sum(list(parallel.each(partial(_sum_of_hashes, row_key), paths)), axis=0, dtype=np.uint64)
    records = key.derive("fingerprints", job.dataset, job.label, "records", sums.tobytes()).hex()
    return Snapshot(folder, len(paths), {"key": key_fingerprint(job, key), "records": records}), total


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


def _ingest_batch(
    window: Window | None, contract: Contract, frame: Frame, folder: Path, numbered: tuple[int, Batch]
) -> Tally:
    index, batch = numbered
    counts = Tally()
    x, y = _coordinates(contract, batch, counts)
    kept = np.ones(len(x), bool)
    counts.rows["read"] = len(x)
    ids = values.identifiers(batch[people.PERSON]) if contract.privacy.person else None

    def keep_only(passes: NDArray[np.bool_], cause: str) -> NDArray[np.bool_]:
        dropped = kept & ~passes
        counts.dropped[cause] = int(np.count_nonzero(dropped))
        if ids is not None and cause in tally.OFF_THE_MAP:
            counts.ids[cause] = ids.filter(dropped)
        np.logical_and(kept, passes, out=kept)
        return dropped

    # The window comes first, so that every other share is of the window's own records.
    seconds = None
    if contract.time and window:
        seconds = values.instants(batch[TIME], contract.timezone, contract.source)
        keep_only(~((seconds < window.start.timestamp()) | (seconds >= window.end.timestamp())), tally.OTHER_WINDOW)
        if IN_PERIOD in batch:  # extracts may overlap, so each gives only the records of its own period
            elsewhere = keep_only(batch[IN_PERIOD].to_numpy(zero_copy_only=False), tally.OTHER_EXTRACT)
            keys = _record_keys(seconds, x, y)
            counts.keys_in_period, counts.keys_out_of_period = [keys[kept]], [keys[elsewhere]]
    keep_only(np.isfinite(x) & np.isfinite(y), tally.NO_LOCATION)
    outside = keep_only(frame.contains(x, y), tally.OUTSIDE)
    counts.rows["inside if swapped"] = int(np.count_nonzero(frame.contains(y[outside], x[outside])))
    if seconds is not None:
        keep_only(~np.isnan(seconds), tally.NO_TIME)
    stored = {}
    if ids is not None:
        keep_only(ids.is_valid().to_numpy(zero_copy_only=False), tally.NO_PERSON)
        stored[people.PERSON] = ids.filter(kept)

    for axis, metres in zip((X, Y), frame.to_metres(x[kept], y[kept]), strict=True):
        stored[axis] = np.rint(metres * STEPS_PER_METRE) / STEPS_PER_METRE
    typed = time_column.reread(contract, batch.get(TIME), kept, _typed_columns(contract, batch, kept, counts))
    partitions.write(partitions.path_of(folder, index), stored | typed)
    return counts


def _record_keys(*numbers: Floats) -> NDArray[np.int64]:
    """A hash of each row's time and place, by which a record is recognised in another extract."""
    keys = np.zeros(len(numbers[0]), np.int64)
    for column in numbers:
        keys = scramble(keys ^ np.nan_to_num(column).view(np.int64)).view(np.int64)
    return keys


def _ingest_features(contract: Contract, frame: Frame, folder: Path, numbered: tuple[int, Batch]) -> Tally:
    index, batch = numbered
    counts = Tally()
    rows = counts.rows["read"] = len(batch[WKB if WKB in batch else X])
    if WKB in batch:
        structure, xy = features.from_wkb(batch[WKB], counts.rows)
    else:
        structure, xy = features.from_points(*_coordinates(contract, batch, counts), counts.rows)
    features.count_strays(structure, xy, contract, frame, counts.rows)
    if structure.feature_count == rows and not counts.rows[features.COLLAPSED]:  # or else the file is refused
        stored = dict.fromkeys((X, Y), np.full(rows, np.nan)) | to_columns(structure, xy)
        attributes = _typed_columns(contract, batch, np.ones(rows, bool), counts)
        partitions.write(partitions.path_of(folder, index), stored | attributes)
    return counts


def _typed_columns(contract: Contract, batch: Batch, kept: NDArray[np.bool_], counts: Tally) -> dict[str, Any]:
    typed = {}
    for name, column in contract.columns.items():
        array = batch[stored_name(name)]
        array = array if kept.all() else array.filter(kept)
        typed[stored_name(name)], counts.columns[name] = read_column(array, column, contract.source)
    return typed


def _coordinates(contract: Contract, batch: Batch, counts: Tally) -> tuple[Floats, Floats]:
    if WKB in batch:
        x, y, counts.rows["not points"] = wkb.to_points(batch[WKB])
        return x, y
    x, y, counts.location = read_coordinates(batch[X], batch[Y], contract.source)
    return x, y
