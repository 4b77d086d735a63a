"""How a contract says that dates are written: as a pattern such as `%m%d%Y`, or as a count of time."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

# For each count: its unit in seconds, its zero in seconds since 1970, and whether it is in UTC or on the local clock.
COUNTS = {
    "epoch-seconds": (1, 0, True),
    "epoch-milliseconds": (1e-3, 0, True),
    "epoch-microseconds": (1e-6, 0, True),
    "excel": (86_400, -2_209_161_600, False),
}
DIRECTIVES = {
    "Y": r"(?P<year>\d{4})",
    "y": r"(?P<year>\d\d)",
    "m": r"(?P<month>\d\d?)",
    "d": r"(?P<day>\d\d?)",
    **dict.fromkeys("bB", r"(?P<month>[a-z]{3,9})"),
    **dict.fromkeys("aA", r"[a-z]{3,9}"),
    **dict.fromkeys("HI", r"(?P<hour>\d\d?)"),
    "M": r"(?P<minute>\d\d?)",
    "S": r"(?P<second>\d\d?)",
    "f": r"\d+",
    "p": r"(?P<half>[ap])\.?m\.?",
    "z": r"(?P<zone>z|(?P<sign>[-+])(?P<offset_hours>\d\d):?(?P<offset_minutes>\d\d)?)",
}


def as_regex(date_format: str) -> str:
    """Translate a pattern in the manner of `strftime` to a regular expression with a group for each part."""
    tokens, regex = re.findall(r"%.|.", " ".join(date_format.split())), ""
    for before, token in zip(["", *tokens], tokens, strict=False):
        literal = re.sub(r"\d", "0", token)  # readers match a text's layout, in which every digit is 0
        part = DIRECTIVES[token[1:]] if token[0] == "%" else re.escape(literal)
        # Of numbers that run together only the first may be short, as when 01312020 was stored as an integer.
        regex += part.replace(r"\d\d?", r"\d\d") if before.startswith("%") and before[1] in "YymdHIMS" else part
    return regex


def _usable(date_format: str) -> str:
    try:
        if date_format in COUNTS or "year" in re.compile(as_regex(date_format)).groupindex:
            return date_format
    except (KeyError, re.error):
        pass
    directives = " ".join(f"%{letter}" for letter in DIRECTIVES)
    raise ValueError(f'write {", ".join(COUNTS)}, or a pattern with a year, such as "%m%d%Y", made of {directives}')


DateFormat = Annotated[str, Field(max_length=100), AfterValidator(_usable)]
