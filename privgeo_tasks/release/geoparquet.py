"""A release's data.parquet. Its schema follows from the contract and the source's CRS alone."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyproj import CRS

from privgeo_tasks.common import files
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Column, clocks

GEOMETRY = "geometry"
NOTICE = "A differentially private release, made by privgeo. Its attributes are synthetic: see certificate.json."


def schema(columns: Mapping[str, Column], crs: str, geometry_types: Sequence[str]) -> pa.Schema:
    geometry = {"encoding": "WKB", "geometry_types": list(geometry_types), "crs": CRS(crs).to_json_dict()}
    geo = {"version": "1.1.0", "primary_column": GEOMETRY, "columns": {GEOMETRY: geometry}}
    fields = [pa.field(name, arrow_type(column), column.nullable) for name, column in columns.items()]
    return pa.schema([*fields, pa.field(GEOMETRY, pa.binary())], {"geo": json.dumps(geo), "privgeo": NOTICE})


def arrow_type(column: Column) -> pa.DataType:
    return {
        "integer": pa.int64(),
        "number": pa.float64(),
        "category": pa.string(),
        "boolean": pa.bool_(),
        "date": pa.date32(),
        "datetime": pa.timestamp("ms", column.timezone),
    }[column.type]


def declared(values: Floats, column: Column) -> pa.Array:
    """From the numbers of `Records` to the declared type."""
    missing = np.isnan(values)
    if column.type == "number":
        return pa.array(values, mask=missing)
    if column.type == "datetime":
        return timestamps(clocks.spread_to_instants(np.floor(values), column.timezone or "UTC"), column)
    whole = pa.array(np.rint(np.nan_to_num(values)).astype(np.int64), mask=missing)
    if column.type == "category":
        return pa.array(column.values, pa.string()).take(whole)
    return (whole.cast(pa.int32()) if column.type == "date" else whole).cast(arrow_type(column))


def timestamps(seconds: Floats, column: Column) -> pa.Array:
    """From seconds since 1970, in UTC if the column has a zone, to the declared type."""
    return pa.array(np.nan_to_num(seconds).astype(np.int64) * 1000, arrow_type(column), mask=np.isnan(seconds))


def as_numbers(array: pa.Array, column: Column) -> Floats:
    """The reverse of `declared`."""
    if column.type == "category":
        array = pc.index_in(array, pa.array(column.values, pa.string()))
    elif column.type in ("date", "datetime"):
        array = array.view(pa.int32() if column.type == "date" else pa.int64())
    numbers: Floats = array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return clocks.to_clock(numbers / 1000, column.timezone or "UTC") if column.type == "datetime" else numbers


def write(path: Path, layout: pa.Schema, parts: Iterable[Mapping[str, pa.Array]]) -> None:
    """One row group for each part."""
    repetitive = [field.name for field in layout if field.type not in (pa.binary(), pa.float64())]
    options = {"use_dictionary": repetitive, "write_statistics": [name for name in layout.names if name != GEOMETRY]}
    with files.atomic(path) as draft, pq.ParquetWriter(draft, layout, **options) as writer:
        for part in parts:
            writer.write_table(pa.table(dict(part), layout))


def read_row_group(path: Path, index: int, names: Sequence[str] | None = None) -> dict[str, pa.Array]:
    with pq.ParquetFile(path) as file:
        table = file.read_row_group(index, names, use_threads=False)
    return {name: table[name].combine_chunks() for name in table.column_names}
