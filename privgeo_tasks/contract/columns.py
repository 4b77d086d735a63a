"""Declared columns. Inside privgeo every value is a number: a code, a count of days or of seconds, or itself."""

import math
from collections import Counter
from datetime import date, datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NaiveDatetime,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)
from pydantic.type_adapter import TypeAdapter

from privgeo_tasks.contract.base import Name, Section, Timezone
from privgeo_tasks.contract.date_formats import DateFormat

MAX_CATEGORIES = 20_000
MAX_SPECIAL = 20
LARGEST_EXACT_INTEGER = 2**53
LARGEST_NUMBER = 1e100
EARLIEST_S = -62_104_060_800  # the year 2
LATEST_S = 253_370_764_800  # the year 9999
LAST_SHORT_YEAR = 2068  # years of two digits run from 1969, as in POSIX
EPOCH = datetime(1970, 1, 1)
TIME_STEPS = {"date": timedelta(days=1), "datetime": timedelta(seconds=1)}

DecimalMark = Annotated[
    Literal["point", "comma"], BeforeValidator(lambda mark: {".": "point", ",": "comma"}.get(str(mark), mark))
]
MissingValues = Annotated[tuple[Name, ...], Field(min_length=1, max_length=100)]

# The types, with the keys that each takes besides `nullable`. What a type does is described in the package `columns`.
# A point is no attribute: `Contract` sets it apart as its `destination`.
TypeName = Literal["integer", "number", "category", "boolean", "date", "datetime", "point"]
KEYS_OF_TYPE: dict[TypeName, set[str]] = {
    "integer": {"missing", "decimal", "bounds", "step", "special"},
    "number": {"missing", "decimal", "bounds", "step", "special"},
    "category": {"missing", "values"},
    "boolean": {"missing"},
    "date": {"missing", "format", "bounds", "timezone"},
    "datetime": {"missing", "format", "bounds", "timezone"},
    "point": {"x", "y"},
}


class Column(Section):
    """A column to release. Anything that is not listed never leaves ingestion."""

    type: TypeName
    """The type of the released column. A `point` is a second location, where a trip ends."""
    bounds: tuple[float, float] | None = None
    """Lowest and highest value, for numbers and dates. Values beyond are clamped. Left out, they cost some budget."""
    step: Annotated[float, Field(ge=1e-12, le=1e15)] | None = None
    """For numbers: every value is a multiple of this, such as 0.25. Left out, round numbers are learnt."""
    special: Annotated[tuple[float, ...], Field(min_length=1, max_length=MAX_SPECIAL)] | None = None
    """For numbers: values that stand apart, such as 0 for never. They may lie beyond `bounds`, and are not clamped."""
    values: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_CATEGORIES)] | None = None
    """The categories. Left out, common ones are found with some budget and the rest become `other`."""
    nullable: bool = False
    """Whether missing values are released as nulls."""
    timezone: Timezone | None = None
    """For dates and times: the zone whose days and hours are kept. Left out, each value's own, as written."""
    format: DateFormat | None = None
    """For dates and times: a pattern such as `"%m%d%Y"`, or `epoch-seconds`, `epoch-milliseconds` or `excel`."""
    decimal: DecimalMark | None = None
    """For numbers: this column's decimal mark, where it is not `source.decimal`."""
    missing: MissingValues | None = None
    """Values that mean missing in this column, such as `[-999, "?"]`, besides those of `source.missing`."""
    x: Name | None = None
    """For a point: the column of its longitudes or eastings. Left out, the source has it as a geometry column."""
    y: Name | None = None
    """For a point: the column of its latitudes or northings."""

    @property
    def is_ordered(self) -> bool:
        return "bounds" in KEYS_OF_TYPE[self.type]

    @property
    def category_count(self) -> int:
        return 2 if self.type == "boolean" else len(self.values or ())

    @property
    def reach(self) -> tuple[float, float] | None:
        """The lowest and highest value that may be released: the bounds, or special values beyond them."""
        ends = (*(self.bounds or ()), *(self.special or ()))
        return self.bounds and (min(ends), max(ends))

    @property
    def has_domain(self) -> bool:
        """Whether its bounds or categories are known, so that no budget need go on finding them."""
        return self.bounds is not None or self.category_count > 0

    @field_validator("bounds", mode="before", json_schema_input_type=tuple[float | str, float | str] | None)
    @classmethod
    def _count_from_epoch(cls, bounds: Any, info: ValidationInfo) -> Any:
        step = TIME_STEPS.get(info.data.get("type", ""))
        if step is None or not isinstance(bounds, list | tuple):
            return bounds
        try:
            if not all(isinstance(bound, date) or "-" in str(bound) for bound in bounds):
                raise ValueError
            return [(TypeAdapter(NaiveDatetime).validate_python(bound) - EPOCH) // step for bound in bounds]
        except ValueError:
            raise ValueError("write two dates with no offset, such as [2020-01-01, 2020-12-31]") from None

    @field_serializer("bounds")
    def _as_declared(self, bounds: tuple[float, float] | None) -> list[float | str] | None:
        step = TIME_STEPS.get(self.type)
        return bounds and [(EPOCH + bound * step).isoformat() if step else bound for bound in bounds]

    @model_validator(mode="after")
    def _keys_suit_type(self) -> Self:
        for key in ("x", "y", "bounds", "step", "special", "values", "timezone", "format", "decimal", "missing"):
            if getattr(self, key) is not None and key not in KEYS_OF_TYPE[self.type]:
                raise ValueError(f"remove `{key}`, which a column of type {self.type} does not have")
        if (self.x is None) != (self.y is None) or (self.x and self.x == self.y):
            raise ValueError("write both `x` and `y`, naming two different columns")
        if self.type == "point" and self.nullable:
            raise ValueError("remove `nullable`: a trip needs both ends, and one that lacks either is left out")
        if repeated := [value for value, count in Counter(self.values).items() if count > 1]:
            raise ValueError(f"list {repeated[0]!r} only once in `values`")
        if self.bounds:
            low, high = self.bounds
            limit = LARGEST_EXACT_INTEGER if self.type == "integer" else LARGEST_NUMBER
            if low >= high:
                raise ValueError("write `bounds` as [lowest, highest], with the lowest below the highest")
            if max(-low, high) > limit:
                raise ValueError(f"keep `bounds` within ±{limit:.0e}")
            if self.type == "integer" and (low % 1 or high % 1):
                raise ValueError("write whole numbers in `bounds`, or use type: number")
        return self

    @model_validator(mode="after")
    def _step_and_special_suit_type(self) -> Self:
        limit = LARGEST_EXACT_INTEGER if self.type == "integer" else LARGEST_NUMBER
        for key, numbers in {"step": [self.step or 0], "special": self.special or ()}.items():
            if self.type == "integer" and any(number % 1 for number in numbers):
                raise ValueError(f"write whole numbers in `{key}`, or use type: number")
            if any(abs(number) > limit for number in numbers):
                raise ValueError(f"keep `{key}` within ±{limit:.0e}")
        if self.step and self.bounds:
            low, high = (round(bound / self.step, 6) for bound in self.bounds)
            if math.ceil(low) >= math.floor(high):
                raise ValueError("write a smaller `step`: `bounds` must hold at least two of its multiples")
        return self
