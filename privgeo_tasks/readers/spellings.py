"""How people write one name, number or angle. Each reading depends on that text and on the contract alone."""

import re
import unicodedata

from privgeo_tasks.contract.columns import DecimalMark

BLANKS = frozenset(("", "-", ".", "\\n", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null"))
BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1"), 1.0) | dict.fromkeys(("false", "f", "no", "n", "0"), 0.0)
WHOLE_WITH_POINT = r"^(-?[0-9]+)\.0+$"

_CURRENCY = re.compile(r"^([-+]?)[$€£¥] ?| ?[$€£¥%]$")
_IN_BRACKETS = re.compile(r"^([$€£¥]?) ?\((.+)\)$")  # as accountants write a loss
_NUMBERS = {
    mark: re.compile(rf"[-+]?(\d+|[1-9]\d{{0,2}}([{group} '\u2019]\d{{3}})+|(?=[{mark}]\d))([{mark}]\d*)?(e[-+]?\d+)?")
    for mark, group in (".,", ",.")
}
_ONE_COMMA = re.compile(r"[-+]?\d+,\d+")
_PART, _MINUTES = r"(\d+(?:[.,]\d+)?)", "'\u2032\u2019"
_ANGLE = re.compile(rf'([-+nsew]?) ?{_PART}(?:[°o: ]+{_PART}(?:[{_MINUTES}: ]+{_PART})?)?[°o{_MINUTES}"” ]*([nsew]?)')


def folded(text: str) -> str:
    """Normalise a text, so that spacing, letter case and how its characters are composed make no difference."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split()).casefold()


def loosened(text: str) -> str:
    """Normalise a text as `folded` does, and also make 7.0 the same as 7."""
    return re.sub(WHOLE_WITH_POINT, r"\1", folded(text))


def number(text: str, decimal: DecimalMark | None) -> float | None:
    """Read a number, with any currency or per cent sign and thousands separators. An ambiguous one gives None."""
    if any(character.isdigit() and not character.isdecimal() for character in text):  # 10² is not 102
        return None
    text = _CURRENCY.sub(r"\1", _IN_BRACKETS.sub(r"-\1\2", folded(text).replace("−", "-")))
    mark = "," if decimal == "comma" else "."
    if not _NUMBERS[mark].fullmatch(text) or (decimal is None and _ONE_COMMA.fullmatch(text)):
        return None
    return float(re.sub(rf"[^-+\de{mark}]", "", text).replace(mark, "."))


def degrees(text: str) -> float | None:
    """Read an angle that has a hemisphere, a degree sign or minutes, such as 71.06W or 42°21'30"N."""
    parts = _ANGLE.fullmatch(folded(text).replace("−", "-"))
    if not parts or (parts[1] and parts[5]) or not re.search(r"[nsew°o:]|\d \d\d? \d", parts[0]):
        return None
    whole, minutes, seconds = (float((part or "0").replace(",", ".")) for part in parts.groups()[1:4])
    if whole > 360 or minutes >= 60 or seconds > 60:
        return None
    return (whole + minutes / 60 + seconds / 3600) * (-1 if parts[1] + parts[5] in ("-", "s", "w") else 1)
