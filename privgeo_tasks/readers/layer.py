"""What every reader returns, and the refusals that readers share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError
from privgeo_tasks.readers.problems import MAX_BAD_SHARE

BATCH_ROWS = 1 << 16  # of readers that hold an object for each value
MAX_HELD_BYTES = 2 << 30  # of a file that is held in memory


@dataclass(frozen=True)
class SourceLayer:
    """One table of a source, open but not yet read."""

    name: str
    columns: list[str]
    batches: Callable[[list[str]], Iterator[pa.RecordBatch]]  # of the named columns
    geometry: str | None = None  # the column of WKB
    crs: Any = None  # of that column, in any form that PROJ reads
    has_types: bool = False
    has_header: bool = True  # else each record names its own columns, and `batches` takes any spelling of them
    has_semicolons: bool = False
    parquet_file: Path | None = None  # whose row groups may be skipped
    crs_by_column: Mapping[str, Any] = field(default_factory=dict)  # where a format has several geometry columns


def choose_layer(names: Sequence[str], source: Source, file_name: str) -> str:
    """Return the layer that the source names, or the only one."""
    if source.layer is None and len(names) == 1:
        return names[0]
    if source.layer is None or source.layer not in names:
        raise InputError(f"source.layer: write one of the layers of {file_name}: {', '.join(names) or 'it has none'}.")
    return source.layer


def refuse_if_too_large(path: Path) -> None:
    """Refuse a file that is too large to hold in memory."""
    if path.stat().st_size > MAX_HELD_BYTES:
        raise InputError(
            f"{path.name} is over {MAX_HELD_BYTES >> 30} GB, the limit for its format. Convert it to Parquet."
        )


def refuse_unless_stray(bad: int, rows: int, name: str, cause: str, example: str = "") -> None:
    """Refuse a file in which more than a small share of the rows are bad."""
    if bad > MAX_BAD_SHARE * rows:
        detail = f"  {bad:,} of {rows:,}" + (f", such as {example[:200]!r}" if example else "")
        raise InputError(f"{name}: over {MAX_BAD_SHARE:.0%} of the rows {cause}", detail)
