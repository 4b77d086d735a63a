"""From a source's values to typed ones. How a value is read depends on the contract and on that value alone.

Arrow's casts are shortcuts for a batch that is all plain. They accept nothing that would otherwise be read differently.
"""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import clocks
from privgeo_tasks.contract.columns import EARLIEST_S, LARGEST_EXACT_INTEGER, LAST_SHORT_YEAR, LATEST_S, DecimalMark
from privgeo_tasks.contract.date_formats import COUNTS
from privgeo_tasks.contract.source import Source
from privgeo_tasks.readers import dates, spellings

PLAIN_NUMBER = r"^-?\d+({mark}\d+)?$"
POINT_AND_THREE_DIGITS = r"^[^\d.,]*[1-9]\d?\d?\.\d\d\d[^\d.,eE]*$"
YEAR_S = 365 * 86_400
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


def is_missing(text: pa.Array, source: Source, usual: Collection[str] = spellings.BLANKS) -> pa.Array:
    """Whether each of `texts` is empty, a `usual` spelling of a missing value, or one that the contract declares."""
    declared = pa.array([*usual, *map(spellings.loosened, source.missing or ()), None], pa.string())
    return pc.is_in(pc.utf8_lower(_without_zero_fraction(text) if source.missing else text), declared)


def categories(array: pa.Array, source: Source, usual: Collection[str] = spellings.BLANKS) -> pa.Array:
    """Return the values as text, the same however accents are composed, and null where they are missing."""
    if pa.types.is_dictionary(array.type):
        return categories(array.dictionary, source, usual).take(array.indices)
    text = texts(array)
    if pc.string_is_ascii(text).false_count:
        text = pc.replace_substring(pc.utf8_normalize(text, "NFC"), "\xa0", " ")
    missing = is_missing(text, source, usual)
    return pc.if_else(missing, None, text) if missing.true_count > text.null_count else text


def identifiers(array: pa.Array, source: Source) -> pa.Array:
    """Return ids as `categories` does, and the same for 7 and 7.0."""
    return _without_zero_fraction(categories(array, source))


def _without_zero_fraction(text: pa.Array) -> pa.Array:
    may_have_one = pc.ends_with(text, ".0").true_count or pc.ends_with(text, "00").true_count
    return pc.replace_substring_regex(text, spellings.WHOLE_WITH_POINT, r"\1") if may_have_one else text


def numbers(array: pa.Array, source: Source) -> Floats:
    """Read the values as numbers, with NaN for all that is not a finite one or is declared missing."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_integer(array.type) or pa.types.is_floating(array.type) or pa.types.is_boolean(array.type):
        values = _floats(array)
    elif pa.types.is_decimal(array.type):
        values = _floats(array.cast(pa.string()))  # a direct cast is not rounded correctly
    else:
        values = _written_numbers(array.cast(pa.string()), source.decimal)
    is_number = np.isfinite(values)
    for code in source.missing or ():
        for number in {spellings.number(code, None), spellings.number(code, source.decimal)} - {None}:
            is_number &= values != (pa.scalar(number, array.type).as_py() if array.type == pa.float32() else number)
    return np.where(is_number, values, np.nan)


def whole_numbers(array: pa.Array, source: Source) -> Floats:
    """Read the values as numbers, and round them. With no declared mark 250.000 is not read: it may be thousands."""
    values = numbers(array, source)
    # A float is judged as its text is, since a cell becomes text where its neighbours are of another type.
    is_suspect = pa.types.is_floating(array.type) and np.any(values % 1 > 0)
    if array.type == pa.string() or pa.types.is_dictionary(array.type):
        is_suspect = pc.match_substring(array.cast(pa.string()), ".").true_count
    if is_suspect and source.decimal is None:
        is_doubtful = pc.match_substring_regex(texts(array), POINT_AND_THREE_DIGITS).fill_null(False)
        values[is_doubtful.to_numpy(zero_copy_only=False)] = np.nan
    return np.rint(values)


def coordinates(array: pa.Array, source: Source) -> Floats:
    """Read the values as numbers, or else as degrees, minutes and seconds."""
    values = numbers(array, source)
    if (is_unread := np.isnan(values)).any():
        values[is_unread] = by_distinct_value(categories(array.filter(is_unread), source), spellings.degrees)
    return values


def instants(array: pa.Array, timezone: str, source: Source, last_short_year: int = LAST_SHORT_YEAR) -> Floats:
    """Read the values as seconds since 1970 in UTC. Times with no offset are in `timezone`."""
    clock_s, offset_s = written_times(array, source, last_short_year)
    return np.where(np.isnan(offset_s), clocks.to_instants(clock_s, timezone), clock_s - offset_s)


def written_times(array: pa.Array, source: Source, last_short_year: int) -> tuple[Floats, Floats]:
    """Read the values as seconds since 1970 on the clock as it is written, with that clock's offset if it has one."""
    if pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
        clock_s, offset_s = _typed_times(array)
    else:
        clock_s, offset_s = _text_times(texts(array), source, last_short_year)
    if source.missing:
        codes_s, _ = _text_times(pa.array(source.missing, pa.string()), source, last_short_year)
        clock_s[np.isin(clock_s, codes_s)] = np.nan
    clock_s[(clock_s < EARLIEST_S) | (clock_s >= LATEST_S + YEAR_S)] = np.nan
    return np.minimum(clock_s, LATEST_S - 1), offset_s  # the year 9999 stands for "no end"


def _typed_times(array: pa.Array) -> tuple[Floats, Floats]:
    seconds = array.to_numpy(zero_copy_only=False).astype("datetime64[s]").astype(np.int64).astype(np.float64)
    zone = getattr(array.type, "tz", None)
    if zone is None:
        return seconds, np.full(len(array), np.nan)
    clock_s = seconds + _iso_offset_s(zone) if zone[0] in "+-" else clocks.to_clock(seconds, zone)
    return clock_s, clock_s - seconds


def _text_times(text: pa.Array, source: Source, last_short_year: int) -> tuple[Floats, Floats]:
    if source.date_format is None:
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                text[:PROBED_ROWS].cast(pa.timestamp("us", zone))
                seconds, offset_s = _typed_times(text.cast(pa.timestamp("us", zone)))
                if zone:  # the cast forgets each offset, so they are read again from the texts' ends
                    offset_s = by_distinct_value(pc.utf8_slice_codeunits(text, -len("+00:00")), _iso_offset_s)
                return seconds + np.nan_to_num(offset_s), offset_s
    if source.date_format not in COUNTS:
        return dates.read(text, source, last_short_year)
    unit_s, zero_s, is_utc = COUNTS[source.date_format]
    is_count = pc.match_substring_regex(text, PLAIN_NUMBER.format(mark="[.,]"))
    clock_s, offset_s = dates.read(pc.if_else(is_count, None, text), source, last_short_year)
    counts = _floats(pc.replace_substring(pc.if_else(is_count, text, None), ",", "."))
    counted_s = np.floor(counts * unit_s + (1e-6 if is_utc else 0.5)) + zero_s  # a fraction of a day is seldom exact
    is_text = np.isnan(counts)
    return np.where(is_text, clock_s, counted_s), np.where(is_text, offset_s, 0 if is_utc else np.nan)


def _iso_offset_s(ending: str) -> int:
    """Return the offset at the end of an ISO time, such as `+01`, `+0100` or `+01:00`, and 0 for `Z`."""
    found = re.search(r"([-+])(\d\d):?(\d\d)?$", ending)
    return int(found[1] + found[2]) * 3600 + int(found[1] + (found[3] or "0")) * 60 if found else 0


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
    values[others] = by_distinct_value(text.filter(others), lambda text: spellings.number(text, decimal))
    return values


def by_distinct_value(array: pa.Array, read: Callable[[str], Any]) -> Floats:
    """Return the number that `read` makes of each value, with NaN where `read` gives None.

    A null is read as empty text, since most formats cannot tell the two apart.
    """
    encoded = (array.cast(pa.string()) if pa.types.is_null(array.type) else array).dictionary_encode()
    is_float = pa.types.is_floating(encoded.dictionary.type)
    distinct = (texts(encoded.dictionary) if is_float else encoded.dictionary.cast(pa.string())).to_pylist()
    readings = np.empty(len(distinct) + 1)
    for index, text in enumerate([*distinct, None]):
        readings[index] = read(text or "")
    values: Floats = readings[encoded.indices.cast(pa.int32()).fill_null(len(distinct)).to_numpy()]
    return values
