"""A release's data.parquet. Its schema follows from the contract and the source's CRS alone."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyproj import CRS

from privgeo_tasks.columns import type_of
from privgeo_tasks.common import files
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Column
from privgeo_tasks.contract.destination import Destination

GEOMETRY = "geometry"
NOTICE = "A differentially private release, made by privgeo. Its attributes are synthetic: see certificate.json."


def schema(
    columns: Mapping[str, Column], crs: str, geometry_types: Sequence[str], end: Destination | None = None
) -> pa.Schema:
    """The attributes, then the geometry, then for trips the second geometry `end`."""
    geometries = [GEOMETRY, end.name] if end else [GEOMETRY]
    geometry = {"encoding": "WKB", "geometry_types": list(geometry_types), "crs": CRS(crs).to_json_dict()}
    geo = {"version": "1.1.0", "primary_column": GEOMETRY, "columns": dict.fromkeys(geometries, geometry)}
    fields = [pa.field(name, type_of(column).arrow_type, column.nullable) for name, column in columns.items()]
    fields += [pa.field(name, pa.binary()) for name in geometries]
    return pa.schema(fields, {"geo": json.dumps(geo), "privgeo": NOTICE})


def geometry_columns(layout: pa.Schema) -> list[str]:
    """The names of a written release's geometry columns: the main one, and for trips the destination."""
    return list(json.loads(layout.metadata[b"geo"])["columns"])


def declared(values: Floats, column: Column) -> pa.Array:
    """Convert the numbers of `Records` to the column's declared type."""
    return type_of(column).to_arrow(values)


def write(path: Path, layout: pa.Schema, parts: Iterable[Mapping[str, pa.Array]]) -> None:
    """Write the file, whole or not at all, with one row group for each part."""
    repetitive = [field.name for field in layout if field.type not in (pa.binary(), pa.float64())]
    attributes = [field.name for field in layout if field.type != pa.binary()]
    options = {"use_dictionary": repetitive, "write_statistics": attributes}
    with files.atomic(path) as draft, pq.ParquetWriter(draft, layout, **options) as writer:
        for part in parts:
            writer.write_table(pa.table(dict(part), layout))


def read_row_group(path: Path, index: int, names: Sequence[str] | None = None) -> dict[str, pa.Array]:
    """Read one row group. Text stays dictionary-encoded, so that each distinct value is looked up once."""
    texts = [field.name for field in pq.read_schema(path) if field.type == pa.string()]
    with pq.ParquetFile(path, read_dictionary=texts) as file:
        table = file.read_row_group(index, names, use_threads=False)
    return {name: table[name].combine_chunks() for name in table.column_names}
