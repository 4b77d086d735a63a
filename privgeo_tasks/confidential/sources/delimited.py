"""CSV. Every value stays text, so that no other row decides how it is read."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from privgeo_tasks.confidential.sources.layer import Layer
from privgeo_tasks.contract.source import Source

BLOCK_BYTES = 1 << 24


def open_layer(path: Path, source: Source) -> Layer:
    reading = csv.ReadOptions(encoding=source.encoding, block_size=BLOCK_BYTES)
    parsing = csv.ParseOptions(newlines_in_values=True)

    def batches(columns: list[str]) -> Iterator[pa.RecordBatch]:
        as_text = csv.ConvertOptions(include_columns=columns, column_types=dict.fromkeys(columns, pa.string()))
        with csv.open_csv(path, reading, parsing, as_text) as reader:
            yield from reader

    with csv.open_csv(path, reading, parsing) as reader:
        return Layer(path.name, reader.schema.names, batches)
