"""From a source's values to typed ones. How a value is read depends on the contract and on that value alone.

Arrow's casts are shortcuts for a batch that is all plain. They accept nothing that `spellings` reads otherwise.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import clocks
from privgeo_tasks.contract.columns import EARLIEST_S, LARGEST_EXACT_INTEGER, LATEST_S
from privgeo_tasks.contract.source import DecimalMark, Source
from privgeo_tasks.readers import spellings

PLAIN_NUMBER = r"^-?\d+({mark}\d+)?$"
PROBED_ROWS = 16  # a cast that fails is slow, so it is tried on a few rows first


def texts(array: pa.Array) -> pa.Array:
    """Return the values as text without the spaces around it, and null where nothing is left."""
    if pa.types.is_dictionary(array.type):
        return texts(array.dictionary).take(array.indices)
    if pa.types.is_floating(array.type):
        # Arrow would write a long id as 1.2e+12.
        is_whole = pc.and_(pc.equal(pc.floor(array), array), pc.less(pc.abs(array), float(LARGEST_EXACT_INTEGER)))
        whole = pc.if_else(is_whole, array, None).cast(pa.int64(), safe=False).cast(pa.string())
        return pc.coalesce(whole, pc.if_else(pc.or_(is_whole, pc.is_nan(array)), None, array).cast(pa.string()))
    text = pc.utf8_trim_whitespace(array.cast(pa.string()))
    is_empty = pc.equal(text, "")
    return pc.if_else(is_empty, None, text) if is_empty.true_count else text


def identifiers(array: pa.Array) -> pa.Array:
    """Return ids or categories as text, the same for 7 and 7.0 and however accents are composed."""
    text = texts(array)
    if pc.ends_with(text, ".0").true_count or pc.ends_with(text, "00").true_count:
        text = pc.replace_substring_regex(text, spellings.WHOLE_WITH_POINT, r"\1")
    if pc.string_is_ascii(text).false_count:
        text = pc.replace_substring(pc.utf8_normalize(text, "NFC"), "\xa0", " ")
    return text


def numbers(array: pa.Array, source: Source) -> Floats:
    """Read the values as numbers, with NaN for all that is not a finite one."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_integer(array.type) or pa.types.is_floating(array.type) or pa.types.is_boolean(array.type):
        values = _floats(array)
    elif pa.types.is_decimal(array.type):
        values = _floats(array.cast(pa.string()))  # a direct cast is not rounded correctly
    else:
        values = _written_numbers(array.cast(pa.string()), source.decimal)
    return np.where(np.isfinite(values), values, np.nan)


def instants(array: pa.Array, timezone: str, source: Source) -> Floats:
    """Read the values as seconds since 1970 in UTC. Times with no offset are in `timezone`."""
    if not (pa.types.is_timestamp(array.type) or pa.types.is_date(array.type)):
        array = _as_timestamps(texts(array))
    if pa.types.is_string(array.type):
        clock_s, offset_s = by_distinct_value(array, lambda text: spellings.moment(text, source.date_order), 2).T
    else:
        clock_s = array.to_numpy(zero_copy_only=False).astype("datetime64[s]").astype(np.int64).astype(np.float64)
        offset_s = np.full(len(array), 0.0 if getattr(array.type, "tz", None) else np.nan)
    is_local = np.isnan(offset_s)
    seconds: Floats = clock_s - np.nan_to_num(offset_s)
    seconds[(seconds < EARLIEST_S) | (seconds >= LATEST_S)] = np.nan
    seconds[is_local] = clocks.to_instants(seconds[is_local], timezone)
    return seconds


def _floats(array: pa.Array) -> Floats:
    values: Floats = array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return values


def _written_numbers(text: pa.Array, decimal: DecimalMark | None) -> Floats:
    if decimal != "comma":
        with suppress(pa.ArrowInvalid):
            _floats(text[:PROBED_ROWS])
            return _floats(text)
    text, mark = texts(text), "," if decimal == "comma" else r"\."
    is_plain = pc.match_substring_regex(text, PLAIN_NUMBER.format(mark=mark)).fill_null(True)
    values = _floats(pc.replace_substring(pc.if_else(is_plain, text, None), ",", ".")).copy()
    others = ~is_plain.to_numpy(zero_copy_only=False)
    values[others] = by_distinct_value(text.filter(others), lambda text: spellings.number(text, decimal)).ravel()
    return values


def _as_timestamps(text: pa.Array) -> pa.Array:
    """Cast text to timestamps if all of it is ISO 8601, and otherwise return it unchanged."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            text[:PROBED_ROWS].cast(pa.timestamp("us", zone))
            return text.cast(pa.timestamp("us", zone))
    return text


def by_distinct_value(array: pa.Array, read: Callable[[str], Any], width: int = 1) -> Floats:
    """A row of `width` numbers for each value, which are NaN where `read` gives None.

    A null is read as empty text, since most formats cannot tell the two apart.
    """
    encoded = (array.cast(pa.string()) if pa.types.is_null(array.type) else array).dictionary_encode()
    is_float = pa.types.is_floating(encoded.dictionary.type)
    distinct = (texts(encoded.dictionary) if is_float else encoded.dictionary.cast(pa.string())).to_pylist()
    readings = np.empty((len(distinct) + 1, width))
    for index, text in enumerate([*distinct, None]):
        readings[index] = read(text or "")
    values: Floats = readings[encoded.indices.cast(pa.int32()).fill_null(len(distinct)).to_numpy()]
    return values
