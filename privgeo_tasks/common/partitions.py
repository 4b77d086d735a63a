"""Checkpoints: numbered Parquet files of numeric columns, each whole or absent."""

import hashlib
import io
import pickle
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from privgeo_tasks.common import files, parallel
from privgeo_tasks.common.arrays import BLOCK_ROWS

PARTITION_ROWS = 1 << 19

Columns = Mapping[str, NDArray[Any]]


def path_of(folder: Path, index: int) -> Path:
    return folder / f"part-{index:06}.parquet"


def listed(folder: Path) -> list[Path]:
    """Return a folder's partitions, in order."""
    return sorted(folder.glob("part-*.parquet"))


def write(path: Path, columns: Mapping[str, Any]) -> None:
    """Write a partition, laid out for speed: large pages, not compressed, with checksums for `_is_whole`."""
    with files.atomic(path) as draft:
        pq.write_table(
            pa.table(dict(columns)),
            draft,
            compression="none",
            dictionary_pagesize_limit=1 << 14,  # codes take a few bits each, and other columns soon go plain
            write_statistics=False,
            write_page_checksum=True,
            write_batch_size=BLOCK_ROWS // 8,
            max_rows_per_page=BLOCK_ROWS,
        )


def read_table(path: Path, names: Sequence[str] | None = None) -> pa.Table:
    """Read a partition. Its checksums are skipped, since every finished one is held to its SHA-256 before use."""
    with pq.ParquetFile(path, pre_buffer=False) as file:
        return file.read(names, use_threads=False)


def read(path: Path, names: Sequence[str] | None = None) -> dict[str, NDArray[Any]]:
    table = read_table(path, names)
    return {name: table[name].to_numpy() for name in table.column_names}


def write_all(folder: Path, count: int, make: Callable[[int], Columns]) -> None:
    """Write `make(index)` for every partition, but for those that a killed run of the very same `make` left whole.

    Another processor may fit another model, and a release must not mix the rows of two.
    """
    stamp, maker = folder / "unfinished", _digest(make) if count > 1 else b""  # one partition is simply made again
    if not (maker and stamp.exists() and stamp.read_bytes() == maker):
        for path in [stamp, *listed(folder)]:
            path.unlink(missing_ok=True)
        files.write_bytes(stamp, maker)
    missing = [index for index in range(count) if not _is_whole(path_of(folder, index))]
    list(parallel.each(partial(_make_and_write, folder, make), missing))
    stamp.unlink(missing_ok=True)


class _SteadyPickler(pickle.Pickler):
    """Writes sets in order, since each process orders them its own way."""

    def persistent_id(self, value: Any) -> list[str] | None:
        return sorted(map(repr, value)) if isinstance(value, set | frozenset) else None


def _digest(make: Callable[[int], Columns]) -> bytes:
    """A digest of a function and of the model that it holds. The pickle is only hashed, never stored."""
    _SteadyPickler(pickled := io.BytesIO()).dump(make)
    return hashlib.sha256(pickled.getbuffer()).digest()


def _make_and_write(folder: Path, make: Callable[[int], Columns], index: int) -> None:
    write(path_of(folder, index), make(index))


def _is_whole(path: Path) -> bool:
    """Whether a partition exists and passes its checksums."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            file.read(use_threads=False)
    except (OSError, pa.ArrowInvalid):
        return False
    return True
