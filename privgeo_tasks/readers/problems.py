"""What can be wrong with a column's values, and how much of it refuses a file."""

import reprlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

MAX_BAD_SHARE = 0.05
MAX_AMBIGUOUS_SHARE = 0.005  # lower, since these are no random strays: with 1,234 they are the largest values
MAX_EXAMPLES = 3
MISSING, CLAMPED = "missing", "clamped"
NEEDS_DECIMAL, AGAINST_DECIMAL = "unreadable without `decimal`", "with the other decimal mark"
NEEDS_DATE_ORDER, AGAINST_DATE_ORDER = "unreadable without source.date_order", "in the other date order"
MISSING_ADVICE = "If they stand for no value, add them to `missing`."
SETTLED_BY = {
    NEEDS_DECIMAL: "can be read in more than one way. Set source.decimal, or `decimal` on one column: "
    "`point` if 1.234 is a little over one and 1,234 over a thousand, or `comma` if it is the other way round.",
    AGAINST_DECIMAL: "do not fit the declared decimal mark, and would fit the other. "
    "source.decimal is the mark of the coordinates, and a column that differs takes a `decimal` of its own.",
    NEEDS_DATE_ORDER: "can be read in more than one way. "
    "For dates such as 03/04/2021, set source.date_order to day-first or month-first.",
    AGAINST_DATE_ORDER: "do not fit source.date_order, and would fit the other of day-first and month-first. "
    'Change it, or give a column that differs a `format` such as "%d/%m/%Y".',
}


@dataclass
class Problems:
    """The values of one column that were missing, unreadable or clamped."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: list[str] = field(default_factory=list)  # of values that could not be read
    positions: dict[str, NDArray[np.intp]] = field(default_factory=dict)  # of the rows, while this is one batch's

    @classmethod
    def at(cls, positions: dict[str, NDArray[np.intp]], examples: Sequence[str] = ()) -> "Problems":
        """Make the problems of one batch, from the positions of the rows that have each."""
        return cls(Counter({problem: len(rows) for problem, rows in positions.items()}), list(examples), positions)

    def among(self, is_kept: NDArray[np.bool_]) -> "Problems":
        """Return only the problems of the batch's rows that are kept."""
        return Problems.at({problem: rows[is_kept[rows]] for problem, rows in self.positions.items()}, self.examples)

    def add(self, other: "Problems") -> None:
        self.counts.update(other.counts)
        self.examples = list(dict.fromkeys(self.examples + other.examples))[:MAX_EXAMPLES]

    def lines(self, name: str) -> list[str]:
        """Return the counts as one line of a tally, or as none if all is well."""
        counts = ", ".join(f"{count:,} {problem}" for problem, count in self.counts.items() if count)
        examples = f" (not read: {', '.join(map(reprlib.repr, self.examples))})" if self.examples else ""
        return [f"{name}: {counts}{examples}"] if counts else []

    def misreading(self, rows: int, unreadable: str) -> str | None:
        """Why too many of `rows` values were not read. `unreadable` says it where no key of the source would help."""
        for cause, advice in SETTLED_BY.items():
            if self.counts[cause] > max(MAX_AMBIGUOUS_SHARE * rows, self.counts["unreadable"]):
                return f"over {MAX_AMBIGUOUS_SHARE:.1%} of the values {advice}"
        if sum(self.counts[cause] for cause in ("unreadable", *SETTLED_BY)) > MAX_BAD_SHARE * rows:
            return f"over {MAX_BAD_SHARE:.0%} of the values are {unreadable} {MISSING_ADVICE}"
        return None
