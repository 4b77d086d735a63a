"""Parquet and GeoParquet."""

import json
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from privgeo_tasks.confidential.sources.layer import Layer
from privgeo_tasks.contract.source import Source
from privgeo_tasks.partitions import PARTITION_ROWS


def open_layer(path: Path, source: Source) -> Layer:
    def batches(columns: list[str]) -> Iterator[pa.RecordBatch]:
        with pq.ParquetFile(path) as file:
            yield from file.iter_batches(PARTITION_ROWS, columns=columns)

    with pq.ParquetFile(path) as file:
        names, metadata = file.schema_arrow.names, file.metadata.metadata or {}
    if b"geo" not in metadata:
        return Layer(path.name, names, batches)
    geo = json.loads(metadata[b"geo"])
    # The specification tells a missing key (longitude and latitude) from a null (unknown).
    crs = geo["columns"][geo["primary_column"]].get("crs", "OGC:CRS84")
    return Layer(path.name, names, batches, geo["primary_column"], crs)
