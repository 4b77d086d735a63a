"""Shapefile. A name that it cannot hold is shortened on record, and a value that it cannot hold is refused."""

import re
from collections.abc import Iterable, Mapping
from functools import partial
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import pyarrow as pa
import pyarrow.compute as pc

from privgeo_tasks.release.exports import CannotHold
from privgeo_tasks.release.exports.delimited import iso_text
from privgeo_tasks.release.exports.gdal import FIXED_DATE, write_layer
from privgeo_tasks.release.exports.layer import ExportLayer, unused_name
from privgeo_tasks.release.geoparquet import GEOMETRY

MAX_NAME_BYTES = 10
MAX_TEXT_BYTES = 254
MAX_FIELDS = 255
LARGEST_NUMBER = 1e22  # 24 characters
SMALLEST_RANGE = 1e-6  # which 15 decimals hold to nine figures


def write_shapefile(layer: ExportLayer) -> None:
    _refuse_losses(layer)
    names = short_names(field.name for field in layer.fields)
    options = {"DBF_DATE_LAST_UPDATE": FIXED_DATE, "2GB_LIMIT": "YES"}
    write_layer(layer, ".shp", "ESRI Shapefile", partial(_adapted, names), encoding="UTF-8", layer_options=options)
    if not layer.path(".prj").exists():
        raise CannotHold("A Shapefile cannot name this CRS")
    layer.path(".shp.xml").write_bytes(_metadata(layer, names))


def _refuse_losses(layer: ExportLayer) -> None:
    if len(layer.fields) > MAX_FIELDS:
        raise CannotHold(f"A Shapefile has at most {MAX_FIELDS} columns")
    layer.refuse_text(r"^ | $", "starts or ends with a space, which would be dropped")
    for name, text in layer.columns(pa.string()):
        if (pc.max(pc.binary_length(text)).as_py() or 0) > MAX_TEXT_BYTES:
            raise CannotHold(f"A value of the column {name!r} is over {MAX_TEXT_BYTES} bytes long")
    for name, numbers in layer.columns(pa.float64()):
        low, high = (extreme or 0 for extreme in pc.min_max(numbers).as_py().values())
        if max(-low, high) > LARGEST_NUMBER or 0 < (high - low or abs(high)) < SMALLEST_RANGE:
            raise CannotHold(f"A Shapefile has too few digits for the column {name!r}")


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Map each name to one that a Shapefile can hold. Those that fit choose first, so that they stay."""
    plain = {name: re.sub(r"\W", "_", name) for name in names}
    short: dict[str, str] = {}
    for name in sorted(plain, key=lambda name: plain[name] != name or len(name.encode()) > MAX_NAME_BYTES):
        short[name] = unused_name(plain[name], [GEOMETRY, *short.values()], MAX_NAME_BYTES)
    return {name: short[name] for name in plain}


def _adapted(names: Mapping[str, str], batch: pa.RecordBatch) -> pa.RecordBatch:
    """Shorten the names, and write times as text and booleans as numbers, for which readers have no type."""
    arrays = {}
    for name, short in names.items():
        array = batch[name].cast(pa.int16()) if pa.types.is_boolean(batch[name].type) else batch[name]
        arrays[short] = iso_text(array) if pa.types.is_timestamp(array.type) else array
    return pa.record_batch(arrays | {GEOMETRY: batch[GEOMETRY]})


def _metadata(layer: ExportLayer, names: Mapping[str, str]) -> bytes:
    """Return the notice and the full names, in the FGDC form that ArcGIS looks for beside a Shapefile."""
    root = Element("metadata")
    SubElement(SubElement(SubElement(root, "idinfo"), "descript"), "abstract").text = layer.notice
    columns = SubElement(SubElement(root, "eainfo"), "detailed")
    for name, short in names.items():
        column = SubElement(columns, "attr")
        SubElement(column, "attrlabl").text, SubElement(column, "attalias").text = short, name
    indent(root)
    document: bytes = tostring(root, "utf-8", xml_declaration=True)
    return document
