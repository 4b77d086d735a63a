"""Geometry as well-known binary, from however a source holds it."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privgeo_tasks.errors import InputError
from privgeo_tasks.readers import cells, values
from privgeo_tasks.readers.layer import refuse_unless_stray

MAX_COLLECTIONS = 32  # in one geometry; parsers recurse on them
MALFORMED = b"?"
KINDS = ("Point", "LineString", "Polygon", "MultiPoint", "MultiLineString", "MultiPolygon", "GeometryCollection")
WKB_CODES = {kind: code for code, kind in enumerate(KINDS, 1)}

_pack_point, _pack_start = struct.Struct("<BIdd").pack, struct.Struct("<BII").pack


def with_wkb(batches: Iterator[pa.RecordBatch], column: str, name: str) -> Iterator[pa.RecordBatch]:
    """Convert a column of WKB, WKT or hexadecimal WKB to plain WKB. What is none of them becomes null."""
    rows = bad = 0
    example = ""
    for batch in batches:
        rows += len(batch)
        if column in batch.column_names:
            array = cells.storage(batch[column])
            if array.type not in (pa.binary(), pa.large_binary(), pa.binary_view()):
                text = values.texts(array)
                array = _from_text(text, name)
                unread = text.filter(array.is_null()).drop_null()
                bad, example = bad + len(unread), example or "".join(unread[:1].to_pylist())
            batch = batch.set_column(batch.column_names.index(column), column, array.cast(pa.binary()))
        yield batch
    refuse_unless_stray(bad, rows, name, f"have neither WKT nor WKB in {column!r}. Check source.geometry.", example)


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


def _from_text(text: pa.Array, name: str) -> pa.Array:
    import shapely

    if (pc.max(pc.count_substring(pc.ascii_upper(text), "COLLECTION")).as_py() or 0) > MAX_COLLECTIONS:
        raise InputError(f"{name}: a geometry has over {MAX_COLLECTIONS} collections, which is the limit.")
    if pc.starts_with(text, "SRID=").true_count:
        text = pc.replace_substring_regex(text, r"^SRID=\d+;", "")
    is_hex = pc.or_(pc.starts_with(text, "0"), pc.starts_with(text, "\\x")).fill_null(False)
    is_hex, written = is_hex.to_numpy(zero_copy_only=False), text.to_numpy(zero_copy_only=False)
    wkb = np.full(len(text), None, object)
    wkb[~is_hex] = shapely.to_wkb(shapely.from_wkt(written[~is_hex], on_invalid="ignore"), output_dimension=2)
    for index in np.flatnonzero(is_hex):
        with suppress(ValueError):
            wkb[index] = bytes.fromhex(written[index].removeprefix("\\x"))
    return pa.array(wkb, pa.binary())
