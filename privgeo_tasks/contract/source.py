"""Where and how the records are stored."""

import codecs
import re
from collections.abc import Mapping
from typing import Literal, Self

from pydantic import field_validator, model_validator

from privgeo_tasks.contract.base import LocalPath, Name, Section
from privgeo_tasks.contract.columns import Column, DecimalMark, MissingValues
from privgeo_tasks.contract.date_formats import DateFormat

DATABASE_VARIABLE = "PRIVGEO_SOURCE_URL"
DATE_FIELD = re.compile(r"\{(start|end)(?::([^{}]*))?\}")

DateOrder = Literal["day-first", "month-first"]


class Source(Section):
    """Where and how the records are stored. Only keys that decide an area, window or person bind a label."""

    path: LocalPath | None = None
    """The file or folder, relative to the contract. It may be a glob, or hold fields such as `{start:%Y-%m}`."""
    table: Name | None = None
    """In place of `path`: a PostGIS table or view, as `name` or `schema.name`, in the database PRIVGEO_SOURCE_URL."""
    x: Name | None = None
    """The column of longitudes or eastings, where the file has no geometry."""
    y: Name | None = None
    """The column of latitudes or northings."""
    area: Name | None = None
    """In place of coordinates: the column of area codes, such as tracts. `areas` names their layer, under this name."""
    geometry: Name | None = None
    """The column of WKT, WKB or GeoJSON, unless the file marks it or it has a usual name such as `geometry`."""
    axis_order: Literal["lat-lon", "lon-lat"] | None = None
    """Where the `geometry` column holds pairs such as `(42.31, -71.05)`: which of the two comes first."""
    crs: str | None = None
    """The CRS of the coordinates, such as `EPSG:4326`, where the file names none."""
    layer: Name | None = None
    """The layer, sheet, KML folder or zipped file, where there are several."""
    encoding: str | None = None
    """The encoding of a text file or a Shapefile. Left out, it is UTF-8, or what the Shapefile says."""
    decimal: DecimalMark | None = None
    """The decimal mark in text. Left out, it is the point; in a file of semicolons, the comma too."""
    date_order: DateOrder | None = None
    """How to read dates such as 03/04/2021. Left out, they are not read."""
    date_format: DateFormat | None = None
    """The `format` of the time column, and of every date column that has none of its own."""
    missing: MissingValues | None = None
    """Values that mean missing in every field, such as `[-999, "?"]`, besides the usual ones such as `NA`."""

    _keeps_arcs: bool = False  # the geometry method decides this, so it is no key
    _columns: Mapping[str, Column] = {}

    def with_columns(self, columns: Mapping[str, Column]) -> Self:
        """Return a copy that knows the contract's columns, for readers that have only a column's name."""
        copy = self.model_copy()
        copy._columns = {name.strip().casefold(): column for name, column in columns.items()}
        return copy

    def for_column(self, column: Column) -> Self:
        """Return the source as one column is read, whose own `decimal` and `format` win and whose `missing` adds."""
        own = {"decimal": column.decimal, "date_format": column.format}
        missing = (*(self.missing or ()), *(column.missing or ()))
        return self.model_copy(
            update={key: value for key, value in own.items() if value} | {"missing": missing or None}
        )

    def for_column_named(self, name: str) -> Self:
        column = self._columns.get(name.strip().casefold())
        return self.for_column(column) if column else self

    @property
    def keeps_arcs(self) -> bool:
        """Whether readers leave arcs as they are, where they would otherwise cut them into segments by angle."""
        return self._keeps_arcs

    def keeping_arcs(self) -> Self:
        """Return a copy for which `keeps_arcs` is true."""
        copy = self.model_copy()
        copy._keeps_arcs = True
        return copy

    @property
    def is_dated(self) -> bool:
        """Whether the path has date fields, so that a window picks its extracts."""
        return bool(DATE_FIELD.search(self.path or ""))

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "".encode(encoding or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("write an encoding such as utf-8, cp1252 or utf-16") from None
        return encoding and codecs.lookup(encoding).name

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if (self.path is None) == (self.table is None):
            raise ValueError("write either `path`, for a file, or `table`, for PostGIS")
        if (self.x is None) != (self.y is None) or (self.x and self.x == self.y):
            raise ValueError("write both `x` and `y`, naming two different columns")
        if self.x and self.axis_order:
            raise ValueError("remove `axis_order`, which is for two coordinates in one `geometry` column")
        if self.area and (self.x or self.geometry or self.crs):
            raise ValueError("remove `x`, `y`, `geometry` and `crs`, since the layer of `area` gives the locations")
        if self.x and self.geometry:
            raise ValueError("write either `x` and `y`, or `geometry`")
        return self
