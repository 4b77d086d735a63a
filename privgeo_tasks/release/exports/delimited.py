"""CSV, with the two small files from which GDAL and QGIS take its types and CRS."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pyarrow import csv

from privgeo_tasks.common import parallel
from privgeo_tasks.contract import clocks
from privgeo_tasks.geo import wkb
from privgeo_tasks.release.exports.layer import ExportLayer, unused_name
from privgeo_tasks.release.geoparquet import GEOMETRY

FORMULA_START = r"^\s*[-+=@\x{ff0b}\x{ff0d}\x{ff1d}\x{ff20}]|^[\t\r\n]"
SIGNED_NUMBER = r"^[-+]\d+(\.\d+)?$"
GDAL_TYPES = {
    pa.int64(): "Integer64",
    pa.float64(): "Real",
    pa.string(): "String",
    pa.bool_(): "Integer(Boolean)",
    pa.date32(): "Date",
}


def write_csv(layer: ExportLayer) -> None:
    """Write points as two columns of coordinates, and any other geometry as WKT."""
    crs, names = layer.reprojection.crs, [field.name for field in layer.fields]
    location = {"WKT": "WKT"} if names else {"WKT": "WKT", "": "String"}  # older GDAL opens no file of one column
    if layer.geometry_type == "Point":
        x, y = ("longitude", "latitude") if crs.is_geographic else ("x", "y")
        location = {x: "CoordX", y: "CoordY"}
    header = [*(unused_name(name, names) for name in location), *inert(pa.array(names, pa.string())).to_pylist()]

    def rows(batch: pa.RecordBatch) -> pa.RecordBatch:
        if layer.geometry_type == "Point":
            place = [pa.array(axis) for axis in wkb.to_points(batch[GEOMETRY])[:2]]
        else:
            shapes = shapely.from_wkb(batch[GEOMETRY].to_numpy(zero_copy_only=False))
            place = [pa.array(shapely.to_wkt(shapes, rounding_precision=-1), pa.string()), pa.nulls(len(batch))]
        return pa.record_batch([*place[: len(location)], *(_cells(batch[name]) for name in names)], header)

    def lines(batch: pa.RecordBatch, with_header: bool = False) -> pa.Buffer:
        csv.write_csv(rows(batch), text := pa.BufferOutputStream(), csv.WriteOptions(include_header=with_header))
        return text.getvalue()

    with layer.path(".csv").open("wb") as file:
        file.write(lines(pa.RecordBatch.from_pylist([], layer.schema), with_header=True))
        file.writelines(parallel.each_here(lines, layer.batches()))
    types = [*location.values(), *(_gdal_type(field.type) for field in layer.fields)]
    layer.path(".csvt").write_bytes(",".join(types).encode() + b"\n")
    # A Shapefile of the same name shares this file, and is written later.
    layer.path(".prj").write_bytes(crs.to_wkt().encode())


def inert(text: pa.Array) -> pa.Array:
    """Put an apostrophe before whatever a spreadsheet would run as a formula."""
    distinct = text.unique()
    is_formula = pc.and_not(*(pc.match_substring_regex(distinct, form) for form in (FORMULA_START, SIGNED_NUMBER)))
    if not is_formula.true_count:
        return text
    return pc.if_else(pc.is_in(text, distinct.filter(is_formula)), pc.binary_join_element_wise("'", text, ""), text)


def iso_text(times: pa.Array) -> pa.Array:
    """Write times in ISO 8601. Offsets come from Python's time zones, since Arrow knows only the system's."""
    if not times.type.tz:
        return pc.utf8_replace_slice(times.cast(pa.timestamp("s")).cast(pa.string()), 10, 11, "T")
    instants_s = times.view(pa.int64()).fill_null(0).to_numpy() // 1000
    offsets_s = clocks.to_clock(instants_s * 1.0, times.type.tz) - instants_s
    # GDAL reads only quarter hours. An old local mean time is rounded to one, and the instant stays exact.
    offsets_min = np.rint(offsets_s / clocks.OFFSET_STEP_S).astype(np.int64) * clocks.OFFSET_STEP_S // 60
    clock = pa.array(instants_s + offsets_min * 60, pa.timestamp("s"), mask=times.is_null().to_numpy(False))
    distinct, positions = np.unique(offsets_min, return_inverse=True)
    endings = [f"{'-' if offset < 0 else '+'}{abs(offset) // 60:02}:{abs(offset) % 60:02}" for offset in distinct]
    ending = "Z" if times.type.tz == "UTC" else pa.array(endings, pa.string()).take(positions)
    return pc.binary_join_element_wise(iso_text(clock), ending, "")


def _gdal_type(kind: pa.DataType) -> str:
    return "DateTime" if pa.types.is_timestamp(kind) else GDAL_TYPES[kind]


def _cells(array: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(array.type):
        return iso_text(array)
    return inert(array) if pa.types.is_string(array.type) else array
