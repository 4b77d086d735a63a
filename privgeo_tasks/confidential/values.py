"""From a source's values to typed ones. How a value is read depends on the contract and on that value alone."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privgeo_tasks import clocks
from privgeo_tasks.contract import Column
from privgeo_tasks.contract.source import Source
from privgeo_tasks.measurements.records import Floats

DAY_S = 86_400
LATEST_S = 253_370_764_800  # the year 9999
EARLIEST_S = -62_104_060_800  # the year 2
NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1"), 1.0) | dict.fromkeys(("false", "f", "no", "n", "0"), 0.0)


def numbers(array: pa.Array, source: Source) -> Floats:
    """NaN for all that is not a finite number."""
    if not (pa.types.is_integer(array.type) or pa.types.is_floating(array.type) or pa.types.is_boolean(array.type)):
        text = texts(array)
        array = pc.if_else(pc.match_substring_regex(text, NUMBER), text, None)
    values = array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def texts(array: pa.Array) -> pa.Array:
    """Without the spaces around them, and null where nothing is left."""
    if pa.types.is_floating(array.type):
        array = pc.if_else(pc.is_nan(array), None, array)
    text = pc.utf8_trim_whitespace(array.cast(pa.string()))
    return pc.if_else(pc.equal(text, ""), None, text)


def identifiers(array: pa.Array) -> pa.Array:
    """A whole number is the same id whether it was saved as 7 or as 7.0."""
    return pc.replace_substring_regex(texts(array), r"^(-?\d+)\.0+$", r"\1")


def instants(array: pa.Array, timezone: str, source: Source) -> Floats:
    """Seconds since 1970 in UTC. Times with no offset are in `timezone`."""
    zone = ZoneInfo(timezone)
    if not (pa.types.is_timestamp(array.type) or pa.types.is_date(array.type)):
        return _by_distinct_value(texts(array), lambda text: _parse_instant(text, zone))
    seconds = _seconds(array)
    return seconds if getattr(array.type, "tz", None) else clocks.to_instants(seconds, timezone)


def typed(array: pa.Array, column: Column, source: Source) -> tuple[Floats | pa.Array, Counter[str]]:
    """The column as `Records` holds it (or as text, until its categories are known), and what was wrong with it."""
    if column.type == "category" and column.values is None:
        text = identifiers(array)
        return text, Counter(missing=text.null_count)
    values = _read(array, column, source)
    problems: Counter[str] = Counter()
    if (unusable := np.isnan(values)).any():
        problems["missing"] = texts(array.filter(unusable)).null_count
        problems["unreadable"] = int(unusable.sum()) - problems["missing"]
    if column.bounds:
        problems["clamped"] = int(np.count_nonzero((values < column.bounds[0]) | (values > column.bounds[1])))
        values = np.clip(values, *column.bounds)
    return values, problems


def _read(array: pa.Array, column: Column, source: Source) -> Floats:
    match column.type:
        case "number":
            return numbers(array, source)
        case "integer":
            return np.rint(numbers(array, source))
        case "boolean":
            return _by_distinct_value(identifiers(array), lambda text: BOOLEANS.get(text.lower()))
        case "category":
            return _by_distinct_value(array, _category_finder(column.values or ()))
        case "date" | "datetime":
            timezone = column.timezone or "UTC"
            clock_s = clocks.to_clock(instants(array, timezone, source), timezone)
            return clock_s // DAY_S if column.type == "date" else clock_s


def _category_finder(declared: Sequence[str]) -> Callable[[str], int | None]:
    """An exact match wins. Failing that, spaces, case and a trailing .0 are overlooked, where that is unambiguous."""

    def loose(text: str) -> str:
        return re.sub(r"^(-?\d+)\.0+$", r"\1", text.strip().casefold())

    spellings = Counter(map(loose, declared))
    exact = {value: code for code, value in enumerate(declared)}
    near = {loose(value): code for value, code in exact.items() if spellings[loose(value)] == 1}
    return lambda text: exact.get(text, exact.get(text.strip(), near.get(loose(text))))


def _by_distinct_value(array: pa.Array, read: Callable[[str], Any]) -> Floats:
    encoded = array.dictionary_encode()
    distinct = encoded.dictionary.cast(pa.string()).to_pylist()
    readings = np.array([None if text is None else read(text) for text in distinct] + [None], np.float64)
    values: Floats = readings[encoded.indices.cast(pa.int32()).fill_null(len(distinct)).to_numpy()]
    return values


def _parse_instant(text: str, zone: ZoneInfo) -> float | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    seconds = moment.replace(tzinfo=moment.tzinfo or zone, microsecond=0).timestamp()
    return seconds if EARLIEST_S <= seconds < LATEST_S else None


def _seconds(array: pa.Array) -> Floats:
    stamps = array.to_numpy(zero_copy_only=False).astype("datetime64[s]")
    seconds = stamps.astype(np.int64).astype(np.float64)
    return np.where((seconds >= EARLIEST_S) & (seconds < LATEST_S), seconds, np.nan)
