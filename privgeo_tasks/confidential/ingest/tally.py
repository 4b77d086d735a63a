"""Exact counts of what ingestion dropped or changed. A tally is for the custodian only."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from privgeo_tasks.errors import InputError
from privgeo_tasks.readers.problems import (
    CLAMPED,
    Problems,
)

NO_LOCATION = "no readable location"
OUTSIDE = "outside the extent"
NO_TIME = "no readable time"
OTHER_WINDOW = "outside the window"
OTHER_EXTRACT = "dated outside their extract's period"
NO_PERSON = "no person's id"
OVER_CAP = "over the cap on a person's records"
OFF_THE_MAP = (NO_LOCATION, OUTSIDE)
AT_ORIGIN = "lie at exactly 0, 0, which counts as no location"
SWAPPED = "inside if swapped"
FAR_FROM_LAYER = "lie far from the `place_on` layer, and count at its nearest position"
AT_EDGE = "cross the edge of the extent or boundary, or lie just outside it, and are moved or cut to fit"


class TalliedRefusal(InputError):
    """A refusal that comes with the counts behind it."""

    tally: "Tally"


@dataclass
class Tally:
    """How many records were read, and what became of them."""

    rows: Counter[str] = field(default_factory=Counter)  # "read", and what helps to name a cause
    dropped: Counter[str] = field(default_factory=Counter)
    location: Problems = field(default_factory=Problems)
    time: Problems = field(default_factory=Problems)
    destination: Problems = field(default_factory=Problems)
    columns: defaultdict[str, Problems] = field(default_factory=lambda: defaultdict(Problems))
    broken_rules: Counter[str] = field(default_factory=Counter)  # of the kept records, by each rule's text
    doubtful_years: Counter[str] = field(default_factory=Counter)  # by column: those that may be a century late
    ids: dict[str, pa.Array] = field(default_factory=dict)  # of the people whose rows one batch had off the map
    # Where a window spans several extracts: its records, by whether they are in the extract of their own period.
    keys_in_period: list[NDArray[np.int64]] = field(default_factory=list)
    keys_out_of_period: list[NDArray[np.int64]] = field(default_factory=list)

    @property
    def kept(self) -> int:
        return self.rows["read"] - self.dropped.total()

    def present(self, name: str) -> int:
        """How many of the kept records have a value in the column."""
        counts = self.columns[name].counts
        return self.kept - counts.total() + counts[CLAMPED]

    def add(self, other: "Tally") -> None:
        self.rows.update(other.rows)
        self.dropped.update(other.dropped)
        self.doubtful_years.update(other.doubtful_years)
        self.location.add(other.location)
        self.time.add(other.time)
        self.destination.add(other.destination)
        self.keys_in_period += other.keys_in_period
        self.keys_out_of_period += other.keys_out_of_period
        for name, problems in other.columns.items():
            self.columns[name].add(problems)

    def lines(self) -> list[str]:
        """The counts in words, for the custodian."""
        return [
            f"{self.rows['read']:,} records read, {self.kept:,} used",
            *(f"{count:,} dropped: {cause}" for cause, count in self.dropped.items() if count),
            *([f"{self.rows[AT_ORIGIN]:,} {AT_ORIGIN}"] if self.rows[AT_ORIGIN] else []),
            *([f"{self.rows[AT_EDGE]:,} features {AT_EDGE}"] if self.rows[AT_EDGE] else []),
            *([f"{self.rows[FAR_FROM_LAYER]:,} {FAR_FROM_LAYER}"] if self.rows[FAR_FROM_LAYER] else []),
            *(self.location.lines("location") if self.location.examples else []),
            *(self.time.lines("time.column") if self.time.examples else []),
            *(self.destination.lines("the destination") if self.destination.examples else []),
            *(line for name, problems in self.columns.items() for line in problems.lines(name)),
            *(f"{count:,} break the rule “{text}”, and are still used" for text, count in self.broken_rules.items()),
        ]

    def refusal(self, causes: Sequence[str]) -> "TalliedRefusal":
        """Return the error to raise for these causes, with the counts as its confidential detail."""
        refusal = TalliedRefusal("\n".join(causes), "\n".join(f"  {line}" for line in self.lines()))
        refusal.tally = self
        return refusal
