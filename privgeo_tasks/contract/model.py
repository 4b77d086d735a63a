"""The contract: all that a custodian declares, and so all that a release may reveal for free."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from cronsim import CronSimError
from pydantic import Field, field_validator, model_validator

from privgeo_tasks.contract.accept import Accept
from privgeo_tasks.contract.areas import MAX_TABLES, Area, TableKeys, check_tables
from privgeo_tasks.contract.base import LocalPath, Name, Section, Timezone
from privgeo_tasks.contract.columns import EPOCH, TIME_STEPS, Column
from privgeo_tasks.contract.destination import Destination
from privgeo_tasks.contract.gate import Gate
from privgeo_tasks.contract.output import Output
from privgeo_tasks.contract.place_on import PlaceOn
from privgeo_tasks.contract.rules import MAX_RULES, check_rules
from privgeo_tasks.contract.source import Source
from privgeo_tasks.contract.windows import Window, cron_expression
from privgeo_tasks.errors import InputError

MAX_COLUMNS = 200
MIN_EPSILON, MAX_EPSILON = 0.01, 100
MAX_DELTA = 1e-2

Epsilon = Annotated[float, Field(ge=MIN_EPSILON, le=MAX_EPSILON)]
Delta = Annotated[float, Field(ge=1e-20, le=MAX_DELTA)]


class Budget(Section):
    """The dataset's lifetime cap. The first release fixes it in the ledger."""

    epsilon: Epsilon
    """The ε that all releases together stay within."""
    delta: Delta
    """The δ that all releases together stay within."""


class Person(Section):
    """A privacy unit that may have many records."""

    column: Name
    """The column that identifies a person. It never reaches the release."""
    max_records: Annotated[int, Field(ge=1, le=1000)]
    """How many of a person's records are used. Noise grows in proportion."""


class Privacy(Section):
    """The guarantee of one release, and the cap on all of them."""

    epsilon: Epsilon
    """The ε of one release. Smaller is more private and less accurate."""
    delta: Delta
    """The δ of one release. Keep it well below one over the number of records."""
    unit: Literal["record"] | Person
    """Who is protected: `record`, or `{column, max_records}` for people with many rows."""
    budget: Budget
    """The dataset's lifetime cap."""

    @property
    def person(self) -> Person | None:
        return self.unit if isinstance(self.unit, Person) else None

    @property
    def max_records(self) -> int:
        return self.person.max_records if self.person else 1


class Geometry(Section):
    """How locations are protected."""

    method: Literal["synthesize", "displace", "public"] = "synthesize"
    """`synthesize` draws new points, `displace` moves each vertex, `public` keeps the geometry."""
    radius_m: Annotated[float, Field(ge=1e-3, le=1e6)] | None = None
    """For `displace`: the distance in metres within which a position is hidden."""
    protect: Literal["feature", "vertex"] = "feature"
    """For `displace`: hide a move of a whole feature, or only of one vertex."""
    topology: Literal["independent", "disjoint", "coverage", "network"] = "independent"
    """What repair must restore and the gate checks."""

    @property
    def may_drop_records(self) -> bool:
        """Whether the method allows `time` and a cap for each person, which both leave records out."""
        return self.method == "synthesize"

    @model_validator(mode="after")
    def _keys_suit_method(self) -> Self:
        if self.method == "displace" and self.radius_m is None:
            raise ValueError("add `radius_m`, the distance in metres within which a position is hidden")
        if self.method != "displace" and (self.radius_m is not None or self.protect != "feature"):
            raise ValueError("remove `radius_m` and `protect`, or write method: displace")
        if self.method == "synthesize" and self.topology != "independent":
            raise ValueError("remove `topology`, or write method: displace or method: public")
        return self


class Time(Section):
    """The column that puts each record in one window. Its value must never change for a record."""

    column: Name
    """The column of dates or times. If it is also released, its values are held to the window."""
    timezone: Timezone
    """The zone of windows, of the schedule, and of times that have no offset."""
    settle: Annotated[timedelta, Field(ge=timedelta(0), le=timedelta(days=3660))] = timedelta(0)
    """How long after a window's end to wait for late records, such as `3 days` or `12h`."""

    @field_validator("settle", mode="before", json_schema_input_type=str)
    @classmethod
    def _plain_duration(cls, duration: Any) -> Any:
        if isinstance(duration, timedelta) or str(duration).startswith("P"):
            return duration
        for unit in ("weeks", "days", "hours", "minutes", "seconds"):
            if match := re.fullmatch(rf"(\d{{1,6}}) ?(?:{unit[0]}|{unit}?)", str(duration)):
                return timedelta(**{unit: int(match[1])})
        raise ValueError("write a duration such as 3 days, 12h or 30 minutes")


class Contract(Section):
    """One dataset: where it is, what may be released, and under which guarantee."""

    dataset: str
    """The name of the account in the ledger. All contracts over the same records must share it."""
    source: Source
    """Where and how the records are stored."""
    extent: tuple[float, float, float, float] | None = None
    """West, south, east, north in degrees, from public knowledge. A west beyond the east crosses the antimeridian."""
    boundary: LocalPath | None = None
    """A public polygon file that holds every released point, in place of `extent` or within it."""
    place_on: PlaceOn | None = None
    """A public layer of lines, points or polygons on which every released point lies."""
    crs: str | None = None
    """The working CRS, in metres. Left out, one is chosen from the extent."""
    privacy: Privacy
    """The guarantee of one release, and the cap on all of them."""
    geometry: Geometry = Geometry()
    """How locations are protected."""
    columns: dict[Name, Column] = Field(default={}, max_length=MAX_COLUMNS)
    """The columns to release, by their name in the source."""
    areas: dict[Name, Area] = Field(default={}, max_length=MAX_COLUMNS)
    """Columns that are looked up from public polygons, by their name in the release."""
    rules: tuple[str, ...] = Field(default=(), max_length=MAX_RULES)
    """Conditions that hold in every released row, such as `total == part + rest` or `age >= 15 or spouse is None`."""
    tables: tuple[TableKeys, ...] = Field(default=(), max_length=MAX_TABLES)
    """Tables of counts to publish with 95% margins, each as a list of areas and columns, such as `[[tract, sex]]`."""
    keep: tuple[tuple[Name, ...], ...] = ()
    """Groups of two to four columns whose links must be measured, and are gated. One of each may be an area."""
    target: Name | None = None
    """The column that users will predict or explain. Its links get the most budget, and are gated."""
    independent: tuple[Name, ...] = ()
    """Columns that the release must not link to place or to any other column."""
    time: Time | None = None
    """Release by window. With `unit: record`, each window draws on the cap separately; with a person, all add up."""
    schedule: str | None = None
    """When Airflow releases: a cron expression, or a preset such as `@monthly`."""
    expected_rows: Annotated[int, Field(ge=1, le=10**12)] | None = None
    """About how many records a release has, from public knowledge. A likely block is then refused before spending."""
    accept: Accept = Accept()
    """Situations that would be refused, and are intended."""
    gate: Gate = Gate()
    """Thresholds for promotion."""
    output: Output = Output()
    """Copies of the release in other formats."""

    _destination: Destination | None = None
    _area_count: int = 1

    @property
    def destination(self) -> Destination | None:
        """The column of type `point`, if the records are trips. It is never among `columns`, which are attributes."""
        return self._destination

    @property
    def trip_numbers(self) -> dict[str, Column]:
        """The numbers that stand for the destination in `Records`, of which there are none unless it has one."""
        return self.destination.numbers if self.destination else {}

    @property
    def area_count(self) -> int:
        """How many areas the layer of `source.area` has, which the budget plan follows. `Frame.sized` sets it."""
        return self._area_count

    def with_area_count(self, count: int) -> Self:
        copy = self.model_copy()
        copy._area_count = count
        return copy

    @property
    def tabled_areas(self) -> list[str]:
        """The areas that some table counts by."""
        return [name for name in self.areas if any(name in keys for keys in self.tables)]

    @property
    def counted_areas(self) -> list[str]:
        """The areas that the snapshot holds a code of: those of `source.area` and of `tables`."""
        return [name for name in self.areas if name == self.source.area or name in self.tabled_areas]

    @property
    def kept_areas(self) -> list[str]:
        """The areas that some group under `keep` names."""
        return [name for name in self.areas if any(name in group for group in self.keep)]

    @property
    def timezone(self) -> str:
        return self.time.timezone if self.time else "UTC"

    @property
    def windows_are_disjoint(self) -> bool:
        """Whether a privacy unit lies in one window only, so that windows compose in parallel."""
        return self.time is not None and self.privacy.person is None

    @property
    def windows_are_snapshots(self) -> bool:
        """Whether a window only dates the release, which holds every record that the source had when it was read."""
        return self.time is None and not self.source.is_dated

    @property
    def released_time(self) -> str | None:
        """The name under `columns` of the time column, if it is released as a date or a datetime."""
        wanted = self.time and self.time.column.strip().casefold()
        dated = (name for name, column in self.columns.items() if column.type in TIME_STEPS)
        return next((name for name in dated if name.strip().casefold() == wanted), None)

    @property
    def time_source(self) -> Source:
        """The source as the time column is read: with that column's own keys, if it is released."""
        return self.source.for_column(self.columns[self.released_time]) if self.released_time else self.source

    def released_timezone(self, name: str) -> str:
        """The zone on whose clock the time column is released. Its dates are always those that windows count in."""
        column = self.columns[name]
        return column.timezone if column.timezone and column.type == "datetime" else self.timezone

    def check_window(self, window: Window | None) -> None:
        """Refuse a window that would not describe its release."""
        if window and self.windows_are_snapshots and not self.schedule:
            raise InputError(
                "This contract has neither `time` nor date fields in source.path, so a window would release every "
                "record, whatever its date. Add one of them, or give --label in place of the window. "
                "For regular snapshots of the whole source, add `schedule`."
            )
        if window and (name := self.released_time):
            first, last = self.window_bounds(name, window)
            if first > last:
                raise InputError(f"columns.{name}: the window lies outside its `bounds`. Widen them, or remove them.")

    def within(self, window: Window | None) -> Self:
        """The contract with the window as the bounds of its time column. It is for measuring, and never for terms."""
        if not (window and (name := self.released_time)):
            return self
        first, last = self.window_bounds(name, window)
        # Bounds must differ. Where the window is one day, stage 5 moves any row on the next day back into it.
        column = self.columns[name].model_copy(update={"bounds": (first, max(last, first + 1))})
        return self.model_copy(update={"columns": self.columns | {name: column}})

    def window_bounds(self, name: str, window: Window) -> tuple[float, float]:
        """The first and last value of the time column that lie both in the window and in its bounds."""
        column = self.columns[name]
        clock_times = window.clock_range(self.released_timezone(name))
        first, last = (float((clock - EPOCH) // TIME_STEPS[column.type]) for clock in clock_times)
        low, high = column.bounds or (first, last)
        return max(first, low), min(last, high)

    def declared(self) -> dict[str, Any]:
        """As it could be written, with absolute paths."""
        declared = self.model_dump(mode="json", exclude_defaults=True)
        if end := self.destination:
            declared.setdefault("columns", {})[end.name] = end.declared.model_dump(exclude_defaults=True)
        return declared

    def terms(self) -> dict[str, Any]:
        """What a label is bound to. Public files count by their content, which ingestion adds."""
        terms = self.model_dump(
            mode="json",
            exclude_defaults=True,  # a key that a later version adds must not unbind old labels
            exclude={
                **dict.fromkeys(("source", "boundary", "accept", "gate", "output", "schedule", "expected_rows"), True),
                "privacy": {"budget"},
                "time": {"settle"},
                "place_on": {"path", "layer"},
                "areas": {"__all__": {"path", "layer"}},
            },
        )
        terms |= {"destination": self.destination.name} if self.destination else {}
        terms |= {"source.area": self.source.area} if self.source.area else {}
        return terms | {"columns": list(terms.get("columns", {}).items())}

    def neighbours(self) -> dict[str, Any]:
        """Which inputs the guarantee cannot tell apart. An account keeps one such relation for life."""
        missing = self.time_source.missing
        relation = {
            "geometry.method": self.geometry.method,
            "geometry.radius_m": self.geometry.radius_m,
            "geometry.protect": self.geometry.protect if self.geometry.method == "displace" else None,
            "privacy.unit": self.privacy.model_dump()["unit"],
            "time": self.time and self.time.model_dump(exclude={"settle"}),
            # These decide which window a record is in, and whose it is.
            "source.date_order": self.source.date_order if self.time else None,
            "source.date_format": self.time_source.date_format if self.time else None,
            "source.missing": sorted(set(missing)) if missing and (self.time or self.privacy.person) else None,
        }
        return {key: value for key, value in relation.items() if value is not None}

    @field_validator("dataset")
    @classmethod
    def _plain_name(cls, name: str) -> str:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,62}", name):
            raise ValueError("write up to 63 lower-case letters, digits, - and _, such as house-sales")
        return name

    @field_validator("extent")
    @classmethod
    def _in_degrees(cls, extent: tuple[float, float, float, float] | None) -> tuple[float, ...] | None:
        if extent:
            west, south, east, north = extent
            if not (-180 <= west < 180 and -180 < east <= 180 and west != east and -90 <= south < north <= 90):
                raise ValueError("write [west, south, east, north] in degrees, such as [-122.55, 47.1, -121.3, 47.8]")
        return extent

    @field_validator("schedule")
    @classmethod
    def _is_cron(cls, schedule: str | None) -> str | None:
        try:
            return schedule and cron_expression(schedule)
        except CronSimError:
            raise ValueError("write five cron fields, such as '0 0 1 * *', or a preset such as '@monthly'") from None

    @model_validator(mode="after")
    def _set_destination_apart(self) -> Self:
        for name in [name for name, column in self.columns.items() if column.type == "point"]:
            if self.destination:
                raise ValueError(f"columns.{name}: remove it; a record has at most one column of type point")
            if self.geometry.method != "synthesize":
                raise ValueError(f"columns.{name}: only geometry.method: synthesize can release a second location")
            self._destination = Destination(name, self.columns.pop(name))
        return self

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if self.extent is None and self.boundary is None and self.source.area is None:
            raise ValueError("extent: missing; write [west, south, east, north] in degrees, or name a `boundary` file")
        if not self.geometry.may_drop_records and (self.time or self.privacy.person):
            key = "time" if self.time else "privacy.unit"
            raise ValueError(f"{key}: method {self.geometry.method} releases every feature, so it cannot drop any")
        if self.place_on and self.geometry.method != "synthesize":
            raise ValueError("place_on: remove it; only geometry.method: synthesize draws new points")
        self._check_released_names()
        self._check_links()
        check_rules(self.rules, self.columns, self.independent)
        self._check_areas()
        return self

    def _check_areas(self) -> None:
        area, method = self.source.area, self.geometry.method
        if (area or self.tables) and method != "synthesize":
            raise ValueError(f"{'source.area' if area else 'tables'}: remove it, or remove geometry.method: {method}")
        if area and area not in self.areas:
            raise ValueError(f"source.area: name the public layer of its codes, as areas: {{{area}: {{path, field}}}}")
        others = {"boundary": self.boundary, "place_on": self.place_on, "columns (type point)": self.destination}
        if area and (key := next(filter(others.get, others), None)):
            raise ValueError(f"{key}: remove it, since the layer of source.area says where every row lies")
        check_tables(self.tables, self.columns, self.areas)
        for name in self.independent:
            if any(name in keys and len(keys) > 1 for keys in self.tables):
                raise ValueError(f"tables: {name!r} is listed under `independent`; remove it from one of them")

    def _check_released_names(self) -> None:
        person = self.privacy.person
        taken = {
            "geometry": "is the name of the release's geometry",
            self.source.x or "": "is a coordinate, which is released as geometry",
            self.source.y or "": "is a coordinate, which is released as geometry",
            person.column if person else "": "identifies people, so it is never released",
        }
        taken = {name.strip().casefold(): reason for name, reason in taken.items()}
        if end := self.destination:
            for name in (end.name, *end.source_columns):
                if reason := taken.get(name.strip().casefold()):
                    raise ValueError(f"columns.{end.name}: write another name than {name!r}, which {reason}")
            taken |= {name.strip().casefold(): reason for name, reason in end.reserved_names().items()}
        for section, names in (("columns", self.columns), ("areas", self.areas)):
            for name in names:
                if reason := taken.get(name.strip().casefold()):
                    raise ValueError(f"{section}.{name}: remove it; this name {reason}")
                taken[name.strip().casefold()] = "is already in the release"

    def _check_links(self) -> None:
        kept = [name for group in self.keep for name in group if name not in self.areas]
        asked = {"keep": kept, "target": [self.target] if self.target else []}
        accepted = {"accept.clamped": self.accept.clamped, "accept.lost": self.accept.lost}
        for key, names in {**asked, "independent": self.independent, **accepted}.items():
            if self.destination and self.destination.name in names:
                raise ValueError(f"{key}: remove {self.destination.name!r}, which is a location and no attribute")
            if unknown := [name for name in names if name not in self.columns]:
                raise ValueError(f"{key}: found {unknown[0]!r}; write names that are listed under `columns`")
        for group in self.keep:
            if not 2 <= len(set(group)) == len(group) <= 4 or len(self.areas.keys() & group) > 1:
                raise ValueError("keep: write two different columns in each group, or up to four, and at most one area")
        if self.kept_areas and self.geometry.method != "synthesize":
            raise ValueError(f"keep: remove {self.kept_areas[0]!r}; only method: synthesize can keep a link to an area")
        for key, names in asked.items():
            if both := [name for name in names if name in self.independent]:
                raise ValueError(f"{key}: {both[0]!r} is also listed under `independent`; remove it from one of them")
