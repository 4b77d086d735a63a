"""The formats that GDAL writes."""

import errno
import os
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from privgeo_tasks.release.exports import CannotHold
from privgeo_tasks.release.exports.delimited import iso_text
from privgeo_tasks.release.exports.layer import ExportLayer, unused_name
from privgeo_tasks.release.geoparquet import GEOMETRY

FIXED_DATE = "1970-01-01"  # where a format wants the day of writing
GEOJSON_DECIMALS = 9  # a tenth of a millimetre
ROW_NUMBER = "OGC_FID"  # GDAL takes a column of this exact name for its own
RESERVED_PREFIXES = ("gpkg", "sqlite_", "rtree_")
FULL_DISK_BYTES = 1 << 26
MULTI_WKB_CODES = {"MultiPoint": 4, "MultiLineString": 5, "MultiPolygon": 6}


def write_geojson(layer: ExportLayer) -> None:
    options = {
        "RFC7946": "YES",
        "DESCRIPTION": layer.notice,
        "COORDINATE_PRECISION": str(GEOJSON_DECIMALS),
        "AUTODETECT_JSON_STRINGS": "NO",
    }
    write_layer(layer, ".geojson", "GeoJSON", layer_options=options)


def write_gpkg(layer: ExportLayer) -> None:
    names = [field.name for field in layer.fields]
    options = {"DESCRIPTION": layer.notice, "FID": unused_name("fid", names), "GEOMETRY_NAME": GEOMETRY}
    # Version 1.2 opens without a warning in older GDAL, and so in older QGIS.
    write_layer(layer, ".gpkg", "GPKG", _clock_times_as_text, layer_options=options, dataset_options={"VERSION": "1.2"})


def write_flatgeobuf(layer: ExportLayer) -> None:
    write_layer(layer, ".fgb", "FlatGeobuf", layer_options={"TITLE": layer.name, "DESCRIPTION": layer.notice})


def write_layer(
    layer: ExportLayer,
    suffix: str,
    driver: str,
    adapt: Callable[[pa.RecordBatch], pa.RecordBatch] = lambda batch: batch,
    **options: Any,
) -> None:
    """Write the layer with a GDAL driver, after passing each batch through `adapt`."""
    path = layer.path(suffix).absolute()

    def prepared(batch: pa.RecordBatch) -> pa.RecordBatch:
        batch = _in_utc(adapt(_of_one_type(batch, layer.geometry_type)))
        return batch.rename_columns([name.lower() if name == ROW_NUMBER else name for name in batch.column_names])

    schema = prepared(pa.RecordBatch.from_pylist([], layer.schema)).schema
    with _fixed_clock(), _refusing_losses(path):
        pyogrio.write_arrow(
            pa.RecordBatchReader.from_batches(schema, map(prepared, layer.batches())),
            path,
            layer="data" if layer.name.startswith(RESERVED_PREFIXES) else layer.name,
            driver=driver,
            geometry_name=GEOMETRY,
            geometry_type=layer.geometry_type,
            crs=layer.reprojection.crs.to_wkt(),
            **options,
        )


def _clock_times_as_text(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Write times that have no zone as text, since a GeoPackage's DATETIME must be in UTC."""
    arrays = [
        iso_text(array) if pa.types.is_timestamp(array.type) and not array.type.tz else array for array in batch.columns
    ]
    return pa.record_batch(arrays, names=batch.column_names)


def _in_utc(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Convert times that have a zone to UTC, since GDAL drops any other named zone without a word."""
    utc = pa.timestamp("ms", "UTC")
    fields = [field.with_type(utc) if getattr(field.type, "tz", None) else field for field in batch.schema]
    return batch.cast(pa.schema(fields))


def _of_one_type(batch: pa.RecordBatch, geometry_type: str) -> pa.RecordBatch:
    """Wrap single geometries as multi-part ones, in a layer of that type."""
    if geometry_type not in MULTI_WKB_CODES:
        return batch
    encoded = batch[GEOMETRY]
    start = b"\x01" + np.uint32(MULTI_WKB_CODES[geometry_type]).tobytes()
    wrapped = pc.binary_join_element_wise(start + np.uint32(1).tobytes(), encoded, b"")
    multi = pc.if_else(pc.equal(pc.binary_slice(encoded, 0, len(start)), start), encoded, wrapped)
    return batch.set_column(batch.column_names.index(GEOMETRY), GEOMETRY, multi)


@contextmanager
def _fixed_clock() -> Iterator[None]:
    """Fix GDAL's date of writing, so that an export is the same whenever it is made."""
    before = pyogrio.get_gdal_config_option("OGR_CURRENT_DATE")
    pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": f"{FIXED_DATE}T00:00:00.000Z"})
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": before})


@contextmanager
def _refusing_losses(path: Path) -> Iterator[None]:
    """Turn GDAL's warnings into `CannotHold`, since it only warns when it cuts a value or renames a column."""
    with warnings.catch_warnings(record=True, action="always", category=RuntimeWarning) as caught:
        try:
            yield
            losses = [str(warning.message) for warning in caught or () if warning.category is RuntimeWarning]
        except (DataLayerError, DataSourceError) as error:
            if shutil.disk_usage(path.parent).free < FULL_DISK_BYTES:  # no fault of the format, so try again later
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path)) from error
            losses = [*(str(warning.message) for warning in caught or ()), str(error)]
    if losses:
        raise CannotHold(losses[0].replace(f"{path.parent}{os.sep}", "").rstrip("."))
