"""Geometry as well-known binary, from however a source holds it."""

import json
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo import wkb
from privgeo_tasks.readers import cells, values
from privgeo_tasks.readers.crs import refuse_other_srids
from privgeo_tasks.readers.layer import refuse_unless_stray

MAX_COLLECTIONS = 32  # in one geometry; parsers recurse on them
MALFORMED = b"?"
KINDS = ("Point", "LineString", "Polygon", "MultiPoint", "MultiLineString", "MultiPolygon", "GeometryCollection")
WKB_CODES = {kind: code for code, kind in enumerate(KINDS, 1)}
# Socrata writes an address above the pair, which is then in brackets.
PAIR = r"(?:^|[(\[])\s*(?P<first>[-+]?\d+(?:\.\d+)?)°?\s*[,; ]\s*(?P<second>[-+]?\d+(?:\.\d+)?)°?\s*[)\]]?$"
EWKT_SRID = r"(?i)^SRID=(?P<srid>-?\d{1,9});"
EWKB_WITH_SRID = r"(?s)^(\x01...[\x20\x60\xa0\xe0]|\x00[\x20\x60\xa0\xe0]...)"

_pack_point, _pack_start = struct.Struct("<BIdd").pack, struct.Struct("<BII").pack


def with_wkb(
    batches: Iterator[pa.RecordBatch], column: str, name: str, source: Source, own_crs: Any
) -> Iterator[pa.RecordBatch]:
    """Convert a column of WKB, or of text that holds geometry, to plain WKB. What cannot be read becomes null."""
    rows = bad = 0
    example, srids = "", set[int]()
    for batch in batches:
        rows += len(batch)
        if column in batch.column_names:
            array = cells.storage(batch[column])
            if array.type not in (pa.binary(), pa.large_binary(), pa.binary_view()):
                text = values.texts(array)
                array = _from_pairs(text, source.axis_order) if source.axis_order else _from_text(text, name, srids)
                # Among pairs, an address alone is a record that was not geocoded.
                unread = values.categories(text.filter(array.is_null()), source).drop_null()
                bad += 0 if source.axis_order and array.null_count < len(array) else len(unread)
                example = example or "".join(unread[:1].to_pylist())
            array = array.cast(pa.binary())
            if own_crs is None:
                srids |= _ewkb_srids(array)
            batch = batch.set_column(batch.column_names.index(column), column, array)
        yield batch
    refuse_other_srids(srids, own_crs or source.crs, name)
    cause = f"have neither WKT nor WKB in {column!r}, nor GeoJSON. Check source.geometry."
    if source.axis_order:
        cause = f"have no pair such as (42.31, -71.05) in {column!r}. Check source.geometry, or remove `axis_order`."
    elif re.search(PAIR, example):
        cause = f"have two numbers in {column!r}. Say which is first, with source.axis_order: lat-lon or lon-lat."
    refuse_unless_stray(bad, rows, name, cause, example)


def from_geojson(geometry: Any) -> bytes | None:
    """Convert a GeoJSON geometry to WKB, without Z and M. An empty one gives None, and a broken one MALFORMED."""
    try:
        parts = geometry and geometry.get("coordinates", geometry.get("geometries"))
        return None if parts is None or len(parts) == 0 else _pack(geometry["type"], parts)
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError, struct.error):
        return MALFORMED


def _pack(kind: str, parts: Any, depth: int = 0) -> bytes:
    if kind == "Point":
        return _pack_point(1, 1, float(parts[0]), float(parts[1]))
    if depth > MAX_COLLECTIONS:
        raise InputError(f"A geometry nests over {MAX_COLLECTIONS} collections, which is the limit.")
    start = _pack_start(1, WKB_CODES[kind], len(parts))
    if kind == "LineString":
        return start + _pack_line(parts)
    if kind == "Polygon":
        return start + b"".join(struct.pack("<I", len(ring)) + _pack_line(ring) for ring in parts)
    if kind == "GeometryCollection":
        members = ((part["type"], part.get("coordinates", part.get("geometries"))) for part in parts)
        return start + b"".join(_pack(*member, depth + 1) for member in members)
    return start + b"".join(_pack(kind.removeprefix("Multi"), part) for part in parts)


def _pack_line(positions: Any) -> bytes:
    return np.array([(position[0], position[1]) for position in positions], "<f8").tobytes()


def _from_pairs(text: pa.Array, axis_order: str) -> pa.Array:
    pairs = pc.extract_regex(text, PAIR)
    first, second = (each.cast(pa.float64()).to_numpy(zero_copy_only=False) for each in pairs.flatten())
    points = wkb.from_points(second, first) if axis_order == "lat-lon" else wkb.from_points(first, second)
    return pc.if_else(pairs.is_valid(), points, None)


def _from_text(text: pa.Array, name: str, srids: set[int]) -> pa.Array:
    """Convert WKT, hexadecimal WKB or GeoJSON, and add the SRIDs of EWKT to `srids`."""
    import shapely

    if (pc.max(pc.count_substring(pc.ascii_upper(text), "COLLECTION")).as_py() or 0) > MAX_COLLECTIONS:
        raise InputError(f"{name}: a geometry has over {MAX_COLLECTIONS} collections, which is the limit.")
    initials = pc.binary_slice(text.cast(pa.binary()), 0, 1)
    if pc.is_in(initials, pa.array([b"S", b"s"])).true_count:
        srids.update(map(int, pc.extract_regex(text, EWKT_SRID).flatten()[0].drop_null().unique().to_pylist()))
        text = pc.replace_substring_regex(text, EWKT_SRID, "")
    is_wkt = ~pc.is_in(initials, pa.array([b"0", b"\\", b"{"])).to_numpy(zero_copy_only=False)
    written, encoded = text.to_numpy(zero_copy_only=False), np.full(len(text), None, object)
    encoded[is_wkt] = shapely.to_wkb(shapely.from_wkt(written[is_wkt], on_invalid="ignore"), output_dimension=2)
    for index in np.flatnonzero(~is_wkt):
        with suppress(ValueError):
            if written[index][0] != "{":
                encoded[index] = bytes.fromhex(written[index].removeprefix("\\x"))
            elif (shape := from_geojson((found := json.loads(written[index])).get("geometry", found))) != MALFORMED:
                encoded[index] = shape
    return pa.array(encoded, pa.binary())


def _ewkb_srids(encoded: pa.Array) -> set[int]:
    heads = pc.binary_slice(encoded, 0, 5).dictionary_encode()  # the byte order and the type, of which there are few
    has_srid = pc.match_substring_regex(heads.dictionary, EWKB_WITH_SRID).take(heads.indices)
    starts = pc.binary_slice(encoded.filter(has_srid), 0, 9).unique()
    return {
        int.from_bytes(start[5:], "little" if start[0] else "big") for start in starts.to_pylist() if len(start) == 9
    }
