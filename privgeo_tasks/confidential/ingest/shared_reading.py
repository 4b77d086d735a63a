"""One reading of a source for many windows, as in a backfill.

Each batch is kept in a scratch folder, with its times. A window then ingests only its own rows of each batch, and gets
the very partitions and tally that the whole batch would have given it.
"""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from privgeo_tasks.common import files, parallel
from privgeo_tasks.confidential.ingest import batches, tally
from privgeo_tasks.confidential.ingest.tally import Tally
from privgeo_tasks.contract import Contract, Window, clocks
from privgeo_tasks.contract.extracts import files_of
from privgeo_tasks.contract.layer_files import layer_files
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.readers import values
from privgeo_tasks.readers.source import TIME, OpenSource

SECONDS = "seconds since 1970"  # of a kept batch


@dataclass(frozen=True)
class KeptBatch:
    """A batch on disk, and the counts that are of all its rows, whatever the window."""

    index: int
    path: Path
    counts: Tally


@dataclass
class SharedReading:
    """The batches of the source that was read last."""

    folder: Path
    version: object = None  # all that the batches depend on
    kept: list[KeptBatch] | None = None
    was_tried: bool = False
    is_borrowed: bool = False  # from another process, which alone may change the folder

    def batches(
        self, contract: Contract, frame: Frame, source: OpenSource, wanted: Mapping[str, str]
    ) -> list[KeptBatch] | None:
        """Return the source's kept batches, or None if the window is to read the source itself."""
        if not (contract.time and source.extracts):  # a table in a database does not say when it has changed
            return None
        version = contract, frame.digest(), source.extracts, _file_versions(source)
        is_new = version != self.version
        if self.is_borrowed:
            return None if is_new else self.kept
        if is_new:
            files.remove_folder(self.folder)
            self.version, self.kept, self.was_tried = version, None, False
        # A dated extract usually serves one window, so it is kept only once a second asks for it.
        if not self.was_tried and not (is_new and contract.source.is_dated):
            self.was_tried = True
            # New paths, so that a borrower never takes a batch of this version for one of the last.
            keep = partial(_keep, contract, frame, Path(tempfile.mkdtemp(dir=files.private_folder(self.folder))))
            try:
                self.kept = list(parallel.each(keep, enumerate(source.batches(wanted))))
            except (InputError, OSError):  # each window then meets the fault itself, or needs less of a full disk
                files.remove_folder(self.folder)
        return self.kept


current: ContextVar[SharedReading | None] = ContextVar("shared_reading", default=None)


def kept_in(scratch: Path) -> AbstractContextManager[None]:
    """Let the windows that are ingested in this block share what they read."""
    return _using(SharedReading(scratch / "batches"))


def borrowed(reading: SharedReading) -> AbstractContextManager[None]:
    """Let the windows that are ingested in this block use what another process has read, if it is of their source."""
    return _using(replace(reading, is_borrowed=True))


@contextmanager
def _using(reading: SharedReading) -> Iterator[None]:
    token = current.set(reading)
    try:
        yield
    finally:
        current.reset(token)


def ingest_points(window: Window, contract: Contract, frame: Frame, folder: Path, kept: KeptBatch) -> Tally:
    """Do what `batches.ingest_points` does, but leave unread the rows of other windows."""
    with pa.memory_map(str(kept.path)) as file:
        whole = pa.ipc.open_file(file).get_batch(0)
        seconds = whole[SECONDS].to_numpy()
        is_needed = clocks.within(seconds, window) | np.isnan(seconds)
        is_needed[0] = True  # no batch is empty
        needed = whole.drop_columns(SECONDS).take(np.flatnonzero(is_needed))
    batch = dict(zip(needed.column_names, needed.columns, strict=True))
    counts = batches.ingest_points(window, contract, frame, folder, (kept.index, batch))
    counts.dropped[tally.OTHER_WINDOW] += len(seconds) - len(needed)
    counts.location, counts.destination = kept.counts.location, kept.counts.destination
    for name, count in kept.counts.rows.items():
        counts.rows[name] = count
    return counts


def _keep(contract: Contract, frame: Frame, folder: Path, numbered: tuple[int, batches.Batch]) -> KeptBatch:
    index, batch = numbered
    kept = KeptBatch(index, folder / f"{index}.arrow", Tally())
    batches.locate(contract, frame, batch, kept.counts)
    seconds = values.instants(batch[TIME], contract.timezone, contract.time_source)
    table = pa.record_batch({**batch, SECONDS: seconds})
    with pa.ipc.new_file(str(kept.path), table.schema) as file:
        file.write(table)
    return kept


def _file_versions(source: OpenSource) -> list[tuple[object, ...]]:
    """Return what changes when any of the source's files does. A File Geodatabase is a folder of them."""
    parts = [part for path in files_of(list(source.extracts)) for part in (*layer_files(path), *path.glob("*"))]
    return [(part, *files.version_of(part)) for part in parts]
