"""Exact counts of what ingestion dropped or changed, and the refusal of a file that it would misread or distort.

A tally is for the custodian only. Refusals come before any charge, and are outside the guarantee.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from privgeo_tasks.columns import type_of
from privgeo_tasks.contract import Contract
from privgeo_tasks.errors import InputError
from privgeo_tasks.readers.problems import (
    CLAMPED,
    DATE_ORDER_ADVICE,
    MAX_BAD_SHARE,
    MISSING,
    Problems,
)

MAX_LOST_SHARE = 0.2  # of a column that is clamped, or of the records that are off the map

NO_LOCATION = "no readable location"
OUTSIDE = "outside the extent"
NO_TIME = "no readable time"
OTHER_WINDOW = "outside the window"
OTHER_EXTRACT = "dated outside their extract's period"
NO_PERSON = "no person's id"
OVER_CAP = "over the cap on a person's records"
OFF_THE_MAP = (NO_LOCATION, OUTSIDE)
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
    columns: defaultdict[str, Problems] = field(default_factory=lambda: defaultdict(Problems))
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
        self.location.add(other.location)
        self.keys_in_period += other.keys_in_period
        self.keys_out_of_period += other.keys_out_of_period
        for name, problems in other.columns.items():
            self.columns[name].add(problems)

    def lines(self) -> list[str]:
        return [
            f"{self.rows['read']:,} records read, {self.kept:,} used",
            *(f"{count:,} dropped: {cause}" for cause, count in self.dropped.items() if count),
            *([f"{self.rows[AT_EDGE]:,} features {AT_EDGE}"] if self.rows[AT_EDGE] else []),
            *(self.location.lines("x and y") if self.location.examples else []),
            *(line for name, problems in self.columns.items() for line in problems.lines(name)),
        ]

    def refuse_if_misread(self, contract: Contract) -> None:
        if causes := [cause] if (cause := self._misread_rows(contract)) else self._misread_columns(contract):
            raise self.refusal(causes)

    def refusal(self, causes: Sequence[str]) -> "TalliedRefusal":
        refusal = TalliedRefusal("\n".join(causes), "\n".join(f"  {line}" for line in self.lines()))
        refusal.tally = self
        return refusal

    def losses(self, contract: Contract) -> list[str]:
        """Why the release would misstate records that were read well, unless the contract accepts it."""
        causes, too_many = [], f"over {MAX_LOST_SHARE:.0%} of the"
        no_location, outside = (self.dropped[cause] - self.rows[f"{cause}, over the cap"] for cause in OFF_THE_MAP)
        if no_location + outside > MAX_LOST_SHARE * (no_location + outside + self.kept) and not contract.accept.outside:
            fault = (
                "lie outside the extent or boundary. Check `extent` (west, south, east, north) and source.crs"
                if outside > no_location
                else "have no location. Fill those in"
            )
            causes.append(
                f"{too_many.capitalize()} records would be left out, because they {fault}. "
                "If they are meant to be left out, write `accept: {outside: true}`."
            )
        for name, problems in self.columns.items():
            if problems.counts[CLAMPED] > MAX_LOST_SHARE * self.present(name) and name not in contract.accept.clamped:
                causes.append(
                    f"columns.{name}: {too_many} values lie beyond `bounds`, and would be clamped. Check the unit, "
                    "and widen or remove `bounds`. If they are meant to be clamped, list it under `accept.clamped`."
                )
        return causes

    def _misread_rows(self, contract: Contract) -> str | None:
        read, source = self.rows["read"], contract.source
        in_window = read - self.dropped[OTHER_WINDOW] - self.dropped[OTHER_EXTRACT]
        inside = in_window - self.dropped[NO_LOCATION] - self.dropped[OUTSIDE]
        too_many = f"over {MAX_BAD_SHARE:.0%} of the records"
        if read == 0:
            return "The source holds no records."
        if self.rows["not points"] > MAX_BAD_SHARE * read:
            return "geometry.method: the source holds more than single points. Write `displace` or `public`."
        if cause := self.location.misreading(read, "not numbers. Check that they name the coordinates."):
            return f"source.x and source.y ({source.x}, {source.y}): {cause}"
        if in_window == 0:
            return "No record lies in the window."
        if self.dropped[NO_LOCATION] == in_window:
            return "No record has a location. Check source.x and source.y, or source.geometry."
        if self.rows["inside if swapped"] > inside:
            return "x and y look swapped: more records lie in the extent with them exchanged. x is the longitude."
        if inside == 0:
            return "No record lies in the extent. Check `extent` (west, south, east, north) and source.crs."
        # A record with no time could be any window's, so its share is of the whole file.
        if contract.time and self.dropped[NO_TIME] > MAX_BAD_SHARE * (inside + read - in_window):
            return f"time.column ({contract.time.column}) is missing or not a date in {too_many}. {DATE_ORDER_ADVICE}"
        if self._only_in_other_extracts() > MAX_BAD_SHARE * inside:
            return (
                f"source.path: {too_many} are only in the extract of another period than their own, and would be left "
                "out. Check that the extracts are cut in time.timezone. If no record is in two, use a glob instead."
            )
        if self.dropped[NO_PERSON] > MAX_BAD_SHARE * inside:
            return f"privacy.unit.column is empty in {too_many}, which would all be dropped."
        return "No record lies in the window." if self.kept == 0 else None

    def _only_in_other_extracts(self) -> int:
        if not self.dropped[OTHER_EXTRACT]:
            return 0
        return len(np.setdiff1d(np.concatenate(self.keys_out_of_period), np.concatenate(self.keys_in_period)))

    def _misread_columns(self, contract: Contract) -> list[str]:
        rows, causes = self.kept, []
        for name, column in contract.columns.items():
            problems = self.columns[name]
            if cause := problems.misreading(rows, type_of(column).unreadable):
                causes.append(f"columns.{name}: {cause}")
            elif problems.counts[MISSING] > MAX_BAD_SHARE * rows and not column.nullable:
                causes.append(
                    f"columns.{name}: over {MAX_BAD_SHARE:.0%} of the values are missing. Add `nullable: true`."
                )
        return causes
