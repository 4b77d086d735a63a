"""Where and how the records are stored."""

import codecs
import re
from typing import Literal, Self

from pydantic import field_validator, model_validator

from privgeo_tasks.contract.base import LocalPath, Name, Section

DATABASE_VARIABLE = "PRIVGEO_SOURCE_URL"
DATE_FIELD = re.compile(r"\{(start|end)(?::([^{}]*))?\}")

DateOrder = Literal["day-first", "month-first"]
DecimalMark = Literal["point", "comma"]


class Source(Section):
    """Where and how the records are stored. Changing this does not change a release's terms."""

    path: LocalPath | None = None
    """The file or folder, relative to the contract. It may be a glob, or hold fields such as `{start:%Y-%m}`."""
    table: Name | None = None
    """In place of `path`: a PostGIS table or view, as `name` or `schema.name`, in the database PRIVGEO_SOURCE_URL."""
    x: Name | None = None
    """The column of longitudes or eastings, where the file has no geometry."""
    y: Name | None = None
    """The column of latitudes or northings."""
    geometry: Name | None = None
    """The column of WKT or WKB, unless the file marks it or it has a usual name such as `geometry` or `wkt`."""
    crs: str | None = None
    """The CRS of the coordinates, such as `EPSG:4326`, where the file names none."""
    layer: Name | None = None
    """The layer, sheet or zipped file, where there are several."""
    encoding: str | None = None
    """The encoding of a text file or a Shapefile. Left out, it is UTF-8, or what the Shapefile says."""
    decimal: DecimalMark | None = None
    """The decimal mark in text. Left out, it is the point; in a file of semicolons, the comma too."""
    date_order: DateOrder | None = None
    """How to read dates such as 03/04/2021. Left out, they are not read."""

    _keeps_arcs: bool = False  # the geometry method decides this, so it is no key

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

    @field_validator("decimal", mode="before")
    @classmethod
    def _mark_by_name(cls, mark: object) -> object:
        return {".": "point", ",": "comma"}.get(str(mark), mark)

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if (self.path is None) == (self.table is None):
            raise ValueError("write either `path`, for a file, or `table`, for PostGIS")
        if (self.x is None) != (self.y is None) or (self.x and self.x == self.y):
            raise ValueError("write both `x` and `y`, naming two different columns")
        if self.x and self.geometry:
            raise ValueError("write either `x` and `y`, or `geometry`")
        return self
