"""The contract's `areas` and `tables`: public layers, and the counts that are published beside the rows."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import Field

from privgeo_tasks.contract.base import LocalPath, Name, Section
from privgeo_tasks.contract.columns import Column

MAX_AREAS = 250_000
MAX_TABLES = 100
MAX_TABLE_KEYS = 4
LONGEST_TABLE_NAME = 100  # bytes
TABLES_FOLDER = "tables"
TABLE_FIGURES = ("count", "low", "high", "population", "rate", "rate_low", "rate_high")
TABLE_KEY_TYPES = ("category", "boolean", "integer", "date")

TableKeys = Annotated[tuple[Name, ...], Field(min_length=1, max_length=MAX_TABLE_KEYS)]


class Area(Section):
    """A public layer of areas. The release has a column of their names, which always agrees with its geometry."""

    path: LocalPath
    """The public file of polygons. For `source.area`, it may hold points."""
    field: Name
    """Its column that names each area."""
    layer: Name | None = None
    """The layer, where the file has several."""
    population: Name | None = None
    """Its column of public populations. Tables by this area then also have rates."""


class AreaColumn(Column):
    """The released column of a public layer's names, which may be more than a declared category can have."""

    values: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_AREAS)]


def table_file(keys: Sequence[str]) -> str:
    """Return a table's path within its release, such as `tables/tract-sex.csv`."""
    name = "-".join(re.sub(r"\W", "_", key) for key in keys)
    return f"{TABLES_FOLDER}/{name}.csv"


def check_tables(tables: Sequence[Sequence[str]], columns: Mapping[str, Column], areas: Mapping[str, Area]) -> None:
    """Raise `ValueError` unless each table has a file of its own, and all its combinations are known beforehand."""
    for position, keys in enumerate(tables):
        shown, file = f"[{', '.join(keys)}]", table_file(keys)
        if len(set(keys)) < len(keys) or any(set(keys) == set(earlier) for earlier in tables[:position]):
            raise ValueError(f"tables: list {shown} only once, and each of its names only once")
        if file.casefold() in (table_file(earlier).casefold() for earlier in tables[:position]):
            raise ValueError(f"tables: two of them would be written to {file}; reorder the names in {shown}")
        if len(file.encode()) > LONGEST_TABLE_NAME:
            raise ValueError(f"tables: the names in {shown} are too long for the name of a file")
        for key in keys:
            _check_key(key, columns, areas)


def _check_key(key: str, columns: Mapping[str, Column], areas: Mapping[str, Area]) -> None:
    if key.strip().casefold() in TABLE_FIGURES:
        raise ValueError(f"tables: every table has a figure named {key!r}; rename that column in the source")
    if key in areas:
        return
    if key not in columns:
        raise ValueError(f"tables: found {key!r}; write names that are listed under `areas` or `columns`")
    if (column := columns[key]).type not in TABLE_KEY_TYPES and not column.step:
        advice = "give it a `step`" if column.type == "number" else "write type: date"
        raise ValueError(f"tables: {key!r} is of type {column.type}, whose values cannot be listed; {advice}")
    if not column.has_domain:
        missing = "bounds" if column.is_ordered else "values"
        raise ValueError(f"tables: a table lists every value of {key!r}, so add `{missing}` to columns.{key}")
