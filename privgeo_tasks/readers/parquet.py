"""Parquet and GeoParquet, alone or in a folder that is partitioned as `year=2021/`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from privgeo_tasks.common.partitions import PARTITION_ROWS
from privgeo_tasks.contract.source import Source
from privgeo_tasks.geo import wkb
from privgeo_tasks.readers import cells
from privgeo_tasks.readers.layer import SourceLayer

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
LONLAT = "OGC:CRS84"


def open_layer(path: Path, source: Source, row_groups: list[int] | None = None) -> SourceLayer:
    """Open a file, or only some of its row groups. Folders named `key=value` become columns."""
    with pq.ParquetFile(path) as file:
        names, nested = file.schema_arrow.names, dict(_struct_fields(file.schema_arrow))
        described, primary = _geometry_columns(file)
    folders = (folder.partition("=") for folder in path.parent.parts)
    constants = {key: unquote(value) for key, _, value in folders if value and key not in names}
    geometry = source.geometry or primary
    nested = {name: at for name, at in nested.items() if name not in names and at[0] not in described}

    def batches(columns: list[str]) -> Iterator[pa.RecordBatch]:
        stored = [name for name in columns if name in names or name in nested]
        # Buffering would keep every row group, and in nanoseconds Spark's times after 2262 would wrap around.
        with pq.ParquetFile(path, pre_buffer=False, coerce_int96_timestamp_unit="ms") as file:
            for batch in file.iter_batches(PARTITION_ROWS, row_groups, stored):
                arrays = {name: batch[name] for name in batch.column_names}
                arrays |= {name: pc.struct_field(batch[at[0]], at[1:]) for name, at in nested.items() if name in stored}
                for name in constants.keys() & columns:
                    value = None if constants[name] == NULL_PARTITION else constants[name]
                    arrays[name] = pa.repeat(pa.scalar(value, pa.string()), len(batch))
                for name in described.keys() & columns:
                    if (encoding := described[name].get("encoding", "WKB")) != "WKB":
                        arrays[name] = _from_geoarrow(cells.storage(arrays[name]), encoding)
                yield pa.record_batch(arrays)

    layer = SourceLayer(path.name, [*names, *nested, *constants], batches, has_types=True, parquet_file=path)
    # With no key the specification means longitude and latitude, but DuckDB leaves it out whatever the CRS.
    unstated = None if source.crs else LONLAT
    layer = replace(layer, crs_by_column={name: column.get("crs", unstated) for name, column in described.items()})
    return replace(layer, geometry=geometry, crs=layer.crs_by_column[geometry]) if geometry in described else layer


def _struct_fields(fields: Iterable[pa.Field], within: Sequence[str] = ()) -> Iterator[tuple[str, list[str]]]:
    """Yield a name such as `categories.primary` for each field, at any depth, with the path to it."""
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from _struct_fields(field.type, [*within, field.name])
        else:
            yield ".".join([*within, field.name]), [*within, field.name]


def _geometry_columns(file: pq.ParquetFile) -> tuple[dict[str, dict[str, Any]], str | None]:
    """Return each geometry column's metadata, and the name of the primary one."""
    metadata = file.metadata.metadata or {}
    if geo := metadata.get(b"geo"):
        described = json.loads(geo)
        return described["columns"], described["primary_column"]
    # Parquet's own geometry types need no such metadata.
    types = {column.name: json.loads(column.logical_type.to_json()) for column in file.schema}
    native = {name: kind for name, kind in types.items() if kind["Type"] in ("Geometry", "Geography")}
    for kind in native.values():
        match str(kind.get("crs")).split(":", 1):
            case ["srid", srid]:
                kind["crs"] = f"EPSG:{srid}"
            case ["projjson", key]:
                kind["crs"] = metadata.get(key.encode(), b"").decode()
    return native, next(iter(native), None)


def _from_geoarrow(array: pa.Array, encoding: str) -> pa.Array:
    if encoding == "point":
        axes = dict(zip(array.type.names, array.flatten(), strict=True))  # a null point gives NaN, as an empty one does
        return wkb.from_points(axes["x"].to_numpy(zero_copy_only=False), axes["y"].to_numpy(zero_copy_only=False))

    import geopandas

    field = pa.field("geometry", array.type, metadata={"ARROW:extension:name": f"geoarrow.{encoding}"})
    shapes = geopandas.GeoDataFrame.from_arrow(pa.table([array], schema=pa.schema([field]))).geometry
    return pa.array(shapes.to_wkb(), pa.binary(), mask=array.is_null().to_numpy(zero_copy_only=False))
