"""What every reader returns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa


@dataclass(frozen=True)
class Layer:
    name: str
    columns: list[str]
    batches: Callable[[list[str]], Iterator[pa.RecordBatch]]  # of the named columns
    geometry: str | None = None  # the column of WKB
    crs: Any = None  # of that column, in any form that PROJ reads
