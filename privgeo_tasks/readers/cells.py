"""Arrays that `values` can read, from cells and columns of any type."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from privgeo_tasks.contract.source import Source
from privgeo_tasks.readers import values


def to_array(cells: Sequence[Any], source: Source, column: str = "") -> pa.Array:
    """Convert a column's cells to text that reads back as each cell's own value, so that one odd cell changes no other.

    Cells of one type skip the text where they would come out the same.
    """
    source = source.for_column_named(column)
    kinds = set(map(type, cells)) - {type(None)}
    mark = "," if source.decimal == "comma" else "."
    with suppress(OverflowError, UnicodeError):
        if kinds <= {str}:
            return pa.array(cells, pa.string())
        if kinds == {int} or (kinds == {date} and not source.date_format):
            return pa.array(cells, pa.int64() if int in kinds else pa.date32())
        if kinds == {float} and mark == ".":
            return pa.array(cells, pa.float64())
    floats = values.texts(pa.array([cell if type(cell) is float else None for cell in cells], pa.float64()))
    others = [None if cell is None or type(cell) is float else _text(cell, mark) for cell in cells]
    return pc.coalesce(pc.replace_substring(floats, ".", mark), pa.array(others, pa.string()))


def _text(cell: Any, mark: str) -> bytes:
    if isinstance(cell, bool):
        return b"true" if cell else b"false"
    if isinstance(cell, dict):  # it may be GeoJSON
        return json.dumps(cell, default=str).encode()
    if isinstance(cell, memoryview):
        return cell.hex().encode()
    return (str(cell).replace(".", mark) if isinstance(cell, Decimal) else str(cell)).encode(errors="replace")


def storage(array: pa.Array) -> pa.Array:
    """Return the array without its extension type, if it has one."""
    return array.storage if isinstance(array, pa.ExtensionArray) else array


def plain(array: pa.Array) -> pa.Array | None:
    """Return the array in a type that `values` reads, or None for lists, objects and bytes that are not text."""
    array = storage(array)
    if pa.types.is_fixed_size_binary(array.type):  # such as UUIDs
        return pa.array([cell and cell.hex() for cell in array.to_pylist()], pa.string())
    if pa.types.is_float16(array.type):
        return array.cast(pa.float32())
    if pa.types.is_primitive(array.type) or pa.types.is_decimal(array.type) or pa.types.is_dictionary(array.type):
        return array
    try:
        return array.cast(pa.string())
    except pa.ArrowException:
        return None


def without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Drop the rows of a table of text in which every field is null or only spaces."""
    is_blank = None
    for column in batch.columns:
        is_text = pa.types.is_string(column.type)
        is_empty = (
            values.texts(column).is_null() if is_text else pc.match_substring_regex(column, r"^\s*$").fill_null(True)
        )
        is_blank = is_empty if is_blank is None else pc.and_(is_blank, is_empty)
        if not is_blank.true_count:
            return batch
    return batch.filter(pc.invert(is_blank))
