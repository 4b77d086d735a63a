"""Dates and times that are written as text.

Texts that differ only in their digits share a layout, such as `00/00/0000 0:00 PM`. Each layout is matched once,
which says where its parts lie, and then the digits of all rows are read together.
"""

import re
import zoneinfo
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from privgeo_tasks.common.arrays import Floats, Integers, Mask
from privgeo_tasks.contract import clocks
from privgeo_tasks.contract.date_formats import as_regex
from privgeo_tasks.contract.source import DateOrder, Source

LONGEST_BYTES = 100
PARTS = ("year", "month", "day", "hour", "minute", "second", "offset_hours", "offset_minutes")
AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")

_NAMES = b"january february march april may june july august september october november december"
_MONTHS = {name[:length]: month for month, name in enumerate(_NAMES.split(), 1) for length in (3, 4, None)}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR, _DAY, _GAP = r"(?P<year>\d{4}|\d\d)", r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"[-/., ]+"
_MONTH, _MONTH_NAME = r"(?P<month>\d\d?|[a-z]{3,9})", r"(?P<month>[a-z]{3,9})"
_DAYS = (
    r"(?P<year>\d{4})-?(?P<month>\d\d)(?P<day>\d\d)(?:(?=\d{6}$)|(?!\d))",
    r"(?P<year>\d{4})-(?P<month>\d\d)(?![-\d])",
    rf"(?P<year>\d{{4}}){_GAP}{_MONTH}{_GAP}{_DAY}(?!\d)",
    rf"{_DAY}[-/., ]*{_MONTH_NAME}[-/., ]*{_YEAR}(?!\d)",
    rf"{_MONTH_NAME}{_GAP}{_DAY}{_GAP}{_YEAR}(?!\d)",
)
_DAYS_IN_ORDER = {
    "day-first": rf"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}(?!\d)",
    "month-first": rf"{_MONTH}{_GAP}{_DAY}{_GAP}{_YEAR}(?!\d)",
}
_TIME = (
    r"(?:(?:[t:]|,? |(?=\d{6}$))(?P<hour>\d\d?)"
    r"(?:(?P<mark>[:.]?)(?P<minute>\d\d)(?:(?P=mark)(?P<second>\d\d)(?:[.,]\d+)?)?)?(?: ?(?P<half>[ap])\.?m\b\.?)? ?"
    r"(?P<zone>(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<offset_hours>\d\d)(?::?(?P<offset_minutes>\d\d))?)?)"
    r"\[?(?P<place>[a-z]+/[-a-z_/]+)?\]?)?"
)


def read(text: pa.Array, source: Source, last_short_year: int) -> tuple[Floats, Floats]:
    """Return seconds since 1970 on the clock as it is written, and that clock's offset from UTC. NaN is for none.

    A year of two digits is one of the hundred that end with `last_short_year`.
    """
    characters, starts, layouts = _laid_out(text)
    patterns, rows = _patterns(source.date_format, source.date_order), layouts.indices.to_numpy()
    matches = [_match(layout, patterns) for layout in layouts.dictionary.to_pylist()]
    found = [match.groupdict(b"") if match else {} for match in matches]

    def holds(group: str, value: bytes | None = None) -> Mask:
        texts = [groups.get(group, b"") for groups in found]
        by_row: Mask = np.array([text == value if value else bool(text) for text in texts], bool)[rows]
        return by_row

    def digits(group: str) -> Integers:
        pairs = zip(matches, found, strict=True)
        spans = [match.span(group) if match and each.get(group, b"").isdigit() else (0, 0) for match, each in pairs]
        first, end = np.array(spans, np.int64).reshape(-1, 2).T
        positions, lengths, number = starts + first[rows], (end - first)[rows], np.zeros(len(rows), np.int64)
        for place in range(lengths.max(initial=0)):
            digit = characters.take(positions + place, mode="clip")
            number = np.where(place < lengths, number * 10 + digit - ord("0"), number)
        return number

    year, month, day, hour, minute, second, offset_hours, offset_minutes = map(digits, PARTS)
    year = np.where(holds("year", b"00"), last_short_year - (last_short_year - year) % 100, year)
    month += np.array([_MONTHS.get(groups.get("month") or b"jan", 0) for groups in found], np.int64)[rows]
    day += ~holds("day")
    hour = np.where(holds("half") & (hour <= 12), hour % 12 + 12 * holds("half", b"p"), hour)
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    exists = holds("year") & (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    exists &= (np.maximum(hour, offset_hours) < 24) & (np.max([minute, second, offset_minutes], axis=0) < 60)
    clock_s = np.where(exists, days.astype(np.int64) * 86_400 + hour * 3600 + minute * 60 + second, np.nan)
    offset_s = np.where(holds("zone"), offset_hours * 3600 + offset_minutes * 60, np.nan)
    offset_s[holds("sign", b"-")] *= -1
    for place in {groups.get("place", b"") for groups in found} - {b""}:
        there, zone = holds("place", place) & np.isnan(offset_s), _zones().get(place.decode())
        if zone:
            offset_s[there] = clock_s[there] - clocks.to_instants(clock_s[there], zone)
        else:
            clock_s[there] = np.nan
    return clock_s, offset_s


def _laid_out(text: pa.Array) -> tuple[np.ndarray, Integers, pa.DictionaryArray]:
    """Return all the texts' bytes with plain digits and single spaces, where each text starts, and its layout."""
    text = text.fill_null("")
    if pc.string_is_ascii(text).false_count:
        text = pc.utf8_normalize(text, "NFKC")
    if pc.match_substring_regex(text, r"  |[\t\r\n]").true_count:
        text = pc.replace_substring_regex(text, r"\s+", " ")
    _, offsets, buffer = text.buffers()
    characters = buffer.to_pybytes()
    buffers = [None, offsets, pa.py_buffer(characters.lower().translate(AS_ZEROS))]
    layouts = pa.Array.from_buffers(pa.binary(), len(text), buffers, offset=text.offset).dictionary_encode()
    return np.frombuffer(characters, np.uint8), np.frombuffer(offsets, np.int32, len(text), 4 * text.offset), layouts


@cache
def _patterns(date_format: str | None, order: DateOrder | None) -> list[re.Pattern[bytes]]:
    """The declared format comes first, so that a text with its layout is read in no other way."""
    usual = [_WEEKDAY + day + _TIME for day in (*_DAYS, *([_DAYS_IN_ORDER[order]] if order else []))]
    declared = [as_regex(date_format)] if date_format and "%" in date_format else []
    return [re.compile(regex.encode(), re.IGNORECASE) for regex in declared + usual]


def _match(layout: bytes, patterns: list[re.Pattern[bytes]]) -> re.Match[bytes] | None:
    matches = (pattern.fullmatch(layout) for pattern in patterns if len(layout) <= LONGEST_BYTES)
    return next(filter(None, matches), None)


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in zoneinfo.available_timezones()}
