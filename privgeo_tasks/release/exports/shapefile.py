"""Shapefile. A name that it cannot hold is shortened on record, and a value that it cannot hold is refused."""

import re
from collections.abc import Iterable, Mapping
from functools import partial
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import pyarrow as pa

from privgeo_tasks.contract import Contract
from privgeo_tasks.errors import InputError
from privgeo_tasks.release.exports.delimited import iso_text
from privgeo_tasks.release.exports.gdal import FIXED_DATE, write_layer
from privgeo_tasks.release.exports.layer import Layer, unused_name
from privgeo_tasks.release.geoparquet import GEOMETRY

MAX_NAME_BYTES = 10
MAX_TEXT_BYTES = 254
MAX_FIELDS = 255
LARGEST_NUMBER = 1e22  # 24 characters
SMALLEST_RANGE = 1e-6  # which 15 decimals hold to nine figures


def check(contract: Contract) -> None:
    advice = "Use gpkg in place of shapefile."
    if len(contract.columns) + len(contract.areas) > MAX_FIELDS:
        raise InputError(f"output.formats: a Shapefile holds at most {MAX_FIELDS} columns. {advice}")
    for name, column in contract.columns.items():
        if any(len(value.encode()) > MAX_TEXT_BYTES for value in column.values or ()):
            raise InputError(f"columns.{name}: a Shapefile would cut values over {MAX_TEXT_BYTES} bytes. {advice}")
        low, high = column.bounds or (0, 1)
        if max(-low, high) > LARGEST_NUMBER or high - low < SMALLEST_RANGE:
            raise InputError(f"columns.{name}: a Shapefile has too few digits for these bounds. {advice}")


def write_shapefile(layer: Layer) -> None:
    names = short_names(field.name for field in layer.fields)
    options = {"DBF_DATE_LAST_UPDATE": FIXED_DATE, "2GB_LIMIT": "YES"}
    write_layer(layer, ".shp", "ESRI Shapefile", partial(_adapted, names), encoding="UTF-8", layer_options=options)
    layer.data.with_suffix(".shp.xml").write_bytes(_metadata(layer, names))


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Names that fit come first, so that no shortened name takes one of theirs."""
    plain = {name: re.sub(r"\W", "_", name) for name in names}
    short: dict[str, str] = {}
    for name in sorted(plain, key=lambda name: plain[name] != name or len(name.encode()) > MAX_NAME_BYTES):
        short[name] = unused_name(plain[name], [GEOMETRY, *short.values()], MAX_NAME_BYTES)
    return {name: short[name] for name in plain}


def _adapted(names: Mapping[str, str], batch: pa.RecordBatch) -> pa.RecordBatch:
    """There is no type for times of day, and older readers have none for true and false."""
    arrays = {}
    for name, short in names.items():
        array = batch[name].cast(pa.int16()) if pa.types.is_boolean(batch[name].type) else batch[name]
        arrays[short] = iso_text(array) if pa.types.is_timestamp(array.type) else array
    return pa.record_batch(arrays | {GEOMETRY: batch[GEOMETRY]})


def _metadata(layer: Layer, names: Mapping[str, str]) -> bytes:
    """In the FGDC form that ArcGIS looks for beside a Shapefile."""
    root = Element("metadata")
    SubElement(SubElement(SubElement(root, "idinfo"), "descript"), "abstract").text = layer.notice
    columns = SubElement(SubElement(root, "eainfo"), "detailed")
    for name, short in names.items():
        column = SubElement(columns, "attr")
        SubElement(column, "attrlabl").text, SubElement(column, "attalias").text = short, name
    indent(root)
    document: bytes = tostring(root, "utf-8", xml_declaration=True)
    return document
