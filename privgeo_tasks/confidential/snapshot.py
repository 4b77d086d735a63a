"""The frozen records of one release: partitions of x, y and the declared columns, readable by their owner only."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.differences import Difference
from privgeo_tasks.columns.records import Records
from privgeo_tasks.common import files, parallel, partitions
from privgeo_tasks.common.arrays import Counts, Floats, Indices
from privgeo_tasks.common.ragged import offsets_of
from privgeo_tasks.contract import Column
from privgeo_tasks.errors import InputError
from privgeo_tasks.privacy.keys import Key
from privgeo_tasks.workspace.job import FROZEN, Job

MANIFEST = "manifest.json"
PLACES = "places.parquet"  # of each record's released feature: as secret as the records, and removed with them


def stored_name(column: str) -> str:
    """Return a column's name in the snapshot, which keeps users' names apart from ours."""
    return f"column {column}"


def key_fingerprint(job: Job, key: Key) -> str:
    """Return a digest that shows whether a label is run with the key that began it."""
    return key.derive("fingerprints", job.dataset, job.label, "key").hex()


@dataclass(frozen=True)
class Snapshot:
    """A folder of records, as a draft or frozen. The stages that measure reach it only through the curator."""

    folder: Path
    parts: int
    fingerprints: dict[str, str] = field(repr=False)  # of the key and of the records
    places: Mapping[str, Floats] | None = field(default=None, repr=False)  # of each record's released feature

    @classmethod
    def open(cls, job: Job, key: Key) -> "Snapshot":
        """Open the job's frozen snapshot. Refuse one that is missing, damaged, or of other terms or another key."""
        folder = job.snapshot / FROZEN
        try:
            manifest = files.read_json(folder / MANIFEST)
        except (FileNotFoundError, ValueError):
            raise InputError(f"The label {job.label!r} has no snapshot. Run `ingest` again.") from None
        if manifest["fingerprints"]["key"] != key_fingerprint(job, key):
            raise InputError(f"The snapshot of {job.label!r} was made with another key. Restore that key.")
        if manifest["terms"] != job.terms() or manifest["files"] != _digests(folder):
            raise InputError(f"The snapshot of {job.label!r} is damaged or out of date. Run `ingest` again.")
        return cls(folder, len(manifest["files"]), manifest["fingerprints"])

    @classmethod
    def is_whole(cls, job: Job, key: Key) -> bool:
        """Whether the job has a snapshot that `open` accepts."""
        try:
            cls.open(job, key)
        except InputError:
            return False
        return True

    def freeze(self, job: Job) -> None:
        """Make this draft the job's snapshot."""
        manifest = {"terms": job.terms(), "fingerprints": self.fingerprints, "files": _digests(self.folder)}
        files.write_json(self.folder / MANIFEST, manifest)
        files.remove_folder(job.snapshot / FROZEN)
        self.folder.rename(job.snapshot / FROZEN)

    def keep_places(self, places: Mapping[str, Floats]) -> None:
        """Store where each record's feature was released, beside the records."""
        partitions.write(self.folder / PLACES, places)

    def kept_places(self) -> Mapping[str, Floats] | None:
        """What `keep_places` stored, unless it is missing or damaged."""
        try:
            return partitions.read(self.folder / PLACES)
        except (OSError, pa.ArrowException):
            return None

    @property
    def paths(self) -> list[Path]:
        return partitions.listed(self.folder)

    @cached_property
    def offsets(self) -> Indices:
        """The first row of each partition, and then the number of rows."""
        return offsets_of(np.array([pq.read_metadata(path).num_rows for path in self.paths], np.int64))

    def records(self, part: int, columns: Mapping[str, Column]) -> Records:
        """Read one partition. A feature's position is NaN without `places`: no table may be keyed by true geometry."""
        if self.places:
            rows = slice(*self.offsets[part : part + 2])
            return Records(values=self.values(part, columns), **{key: each[rows] for key, each in self.places.items()})
        position = partitions.read(partitions.path_of(self.folder, part), ["x", "y"])
        return Records(position["x"], position["y"], self.values(part, columns))

    def values(self, part: int, columns: Mapping[str, Column]) -> dict[str, Floats]:
        """Read one partition's columns, clamped to their bounds or coded as their categories."""
        sources = {
            name: column.between if isinstance(column, Difference) else [name] for name, column in columns.items()
        }
        wanted = dict.fromkeys(stored_name(name) for names in sources.values() for name in names)
        table = partitions.read_table(partitions.path_of(self.folder, part), list(wanted))
        stored = {name: [table[stored_name(each)] for each in names] for name, names in sources.items()}
        return {
            name: _in_domain(pc.subtract(*arrays[::-1]) if len(arrays) > 1 else arrays[0], columns[name])
            for name, arrays in stored.items()
        }

    def count_texts(self, column: str) -> tuple[pa.Array, Counts]:
        """The distinct texts of a category column with no declared values, sorted, and the exact count of each."""
        counted = pa.concat_tables(parallel.each(partial(_count_texts, stored_name(column)), self.paths))
        totals = counted.group_by("values").aggregate([("counts", "sum")]).sort_by("values")
        return totals["values"], totals["counts_sum"].to_numpy()


def _count_texts(name: str, path: Path) -> pa.Table:
    texts = partitions.read_table(path, [name])[0].drop_null()
    return pa.Table.from_struct_array(pc.value_counts(texts.cast(pa.large_string())))


def _digests(folder: Path) -> list[str]:
    return [digest for name, digest in files.digest_folder(folder).items() if name not in (MANIFEST, PLACES)]


def _in_domain(stored: pa.ChunkedArray, column: Column) -> Floats:
    if pa.types.is_string(stored.type):
        # A domain that was paid for ends with the value that pools all the others.
        codes = pc.index_in(stored, found := pa.array(column.values))
        if codes.null_count > stored.null_count:
            codes = pc.coalesce(codes, pc.index_in(pc.utf8_lower(stored), pc.utf8_lower(found)))
        codes = codes.fill_null(column.category_count - 1)
        return np.where(stored.is_null().to_numpy(), np.nan, codes.to_numpy())
    numbers: Floats = stored.to_numpy()
    return type_of(column).conform(numbers)
