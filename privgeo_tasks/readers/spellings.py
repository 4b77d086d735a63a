"""How people write one name, number or date. Each reading depends on that text and on the contract alone."""

import calendar
import re
import unicodedata
from datetime import datetime

from privgeo_tasks.contract.source import DateOrder, DecimalMark

BLANKS = frozenset(("", "-", ".", "\\n", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null"))
BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1"), 1.0) | dict.fromkeys(("false", "f", "no", "n", "0"), 0.0)
WHOLE_WITH_POINT = r"^(-?[0-9]+)\.0+$"
FIRST_TWO_DIGIT_YEAR = 1969  # as in POSIX
LONGEST_VALUE = 100

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: month for month, name in enumerate(_NAMES.split(), 1) for length in (3, 4, None)}
_CURRENCY = re.compile(r"^([-+]?)[$€£¥] ?| ?[$€£¥]$")
_NUMBERS = {
    mark: re.compile(rf"[-+]?(\d+|[1-9]\d{{0,2}}([{group} '\u2019]\d{{3}})+|(?=[{mark}]\d))([{mark}]\d*)?(e[-+]?\d+)?")
    for mark, group in (".,", ",.")
}
_ONE_COMMA = re.compile(r"[-+]?\d+,\d+")
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?:(\d{4})-?(\d\d)(\d\d)|(\d{4})-(\d\d)|"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(\d{1,4}))"
    r"(?:(?:t|,? )(?P<hour>\d\d?)(?::?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:[.,]\d+)?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<zone>(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>[01]\d|2[0-3])(?::?(?P<minutes>[0-5]\d))?)?))?"
)


def folded(text: str) -> str:
    """Normalise a text, so that spacing, letter case and how its characters are composed make no difference."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split()).casefold()


def loosened(text: str) -> str:
    """Normalise a text as `folded` does, and also make 7.0 the same as 7."""
    return re.sub(WHOLE_WITH_POINT, r"\1", folded(text))


def number(text: str, decimal: DecimalMark | None) -> float | None:
    """Read a number, with any currency sign and thousands separators. An ambiguous one gives None."""
    if any(character.isdigit() and not character.isdecimal() for character in text):  # 10² is not 102
        return None
    text = _CURRENCY.sub(r"\1", folded(text).replace("−", "-"))
    mark = "," if decimal == "comma" else "."
    if not _NUMBERS[mark].fullmatch(text) or (decimal is None and _ONE_COMMA.fullmatch(text)):
        return None
    return float(re.sub(rf"[^-+\de{mark}]", "", text).replace(mark, "."))


def moment(text: str, order: DateOrder | None) -> tuple[int, int | None] | None:
    """Seconds since 1970 on the clock as it is written, and that clock's offset from UTC if one is given."""
    parts = _DATE.fullmatch(folded(text)) if len(text) <= LONGEST_VALUE else None
    day = parts and _year_month_day([part for part in parts.groups()[:8] if part], order)
    if not parts or not day:
        return None
    hour, minute, second = (int(parts[unit] or 0) for unit in ("hour", "minute", "second"))
    if parts["half"] and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    try:
        clock_s = calendar.timegm(datetime(*day, hour, minute, second).timetuple())
    except ValueError:
        return None
    offset_s = int(parts["hours"] or 0) * 3600 + int(parts["minutes"] or 0) * 60
    return clock_s, (-offset_s if parts["sign"] == "-" else offset_s) if parts["zone"] else None


def _year_month_day(parts: list[str], order: DateOrder | None) -> tuple[int, int, int] | None:
    first, second, third = [*parts, "1"][:3]
    if first.isdecimal() and len(first) == 4:
        year, month, day = first, second, third
    elif first.isalpha() or (order == "month-first" and second.isdecimal()):
        month, day, year = first, second, third
    elif second.isalpha() or order == "day-first":
        day, month, year = first, second, third
    else:
        return None
    if len(year) not in (2, 4) or not day.isdecimal() or not (month.isdecimal() or month in _MONTHS):
        return None
    full_year = int(year) if len(year) == 4 else FIRST_TWO_DIGIT_YEAR + (int(year) - FIRST_TWO_DIGIT_YEAR) % 100
    return full_year, _MONTHS.get(month) or int(month), int(day)
