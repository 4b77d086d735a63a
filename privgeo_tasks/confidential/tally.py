"""Exact counts of what ingestion dropped or changed, and the refusal of a file that it would misread wholesale.

A tally is for the custodian only. Refusals come before any charge, and are outside the guarantee.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from privgeo_tasks.contract import Contract
from privgeo_tasks.errors import InputError

MAX_BAD_SHARE = 0.05

NO_LOCATION = "no location"
OUTSIDE = "outside the extent"
NO_TIME = "no readable time"
OTHER_WINDOW = "outside the window"
NO_PERSON = "no person's id"
OVER_CAP = "over the cap on a person's records"


@dataclass
class Tally:
    rows: Counter[str] = field(default_factory=Counter)  # "read", and what helps to name a cause
    dropped: Counter[str] = field(default_factory=Counter)
    columns: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    @property
    def kept(self) -> int:
        return self.rows["read"] - self.dropped.total()

    def add(self, other: "Tally") -> None:
        self.rows.update(other.rows)
        self.dropped.update(other.dropped)
        for name, problems in other.columns.items():
            self.columns[name].update(problems)

    def lines(self) -> list[str]:
        return [
            f"{self.rows['read']:,} records read, {self.kept:,} used",
            *(f"{count:,} dropped: {cause}" for cause, count in self.dropped.items() if count),
            *(
                f"{name}: {count:,} {problem}"
                for name, problems in self.columns.items()
                for problem, count in problems.items()
                if count
            ),
        ]

    def refuse_if_misread(self, contract: Contract) -> None:
        if cause := self._misread_rows(contract) or self._misread_column(contract):
            raise InputError(cause, "\n".join(self.lines()))

    def _misread_rows(self, contract: Contract) -> str | None:
        read = self.rows["read"]
        inside = read - self.dropped[NO_LOCATION] - self.dropped[OUTSIDE]
        too_many = f"over {MAX_BAD_SHARE:.0%} of the records"
        if read == 0:
            return "The source holds no records."
        if self.rows["not points"] > MAX_BAD_SHARE * read:
            return "geometry.method: the source holds more than single points. Write `displace` or `public`."
        if self.rows["unreadable location"] > MAX_BAD_SHARE * read:
            return f"source.x and source.y are not numbers in {too_many}. Check that they name the coordinates."
        if self.rows["inside if swapped"] > inside:
            return "x and y look swapped: more records lie in the extent with them exchanged. x is the longitude."
        if inside == 0:
            return "No record lies in the extent. Check `extent` (west, south, east, north) and source.crs."
        if self.dropped[NO_TIME] > MAX_BAD_SHARE * inside:
            return f"time.column is missing or not a date in {too_many}."
        if self.dropped[NO_PERSON] > MAX_BAD_SHARE * inside:
            return f"privacy.unit.column is empty in {too_many}, which would all be dropped."
        return "No record lies in the window." if self.kept == 0 else None

    def _misread_column(self, contract: Contract) -> str | None:
        allowed = MAX_BAD_SHARE * (self.kept + self.dropped[OVER_CAP])
        for name, column in contract.columns.items():
            problems, start = self.columns[name], f"columns.{name}: over {MAX_BAD_SHARE:.0%} of its values are"
            if problems["unreadable"] > allowed:
                if column.type == "category":
                    return f"{start} not listed under `values`. Add them, or remove `values` to have them found."
                return f"{start} not of type {column.type}. Check its `type`."
            if problems["missing"] > allowed and not column.nullable:
                return f"{start} missing. Add `nullable: true`."
        return None
