"""Where and how the records are stored."""

import codecs
from typing import Self

from pydantic import field_validator, model_validator

from privgeo_tasks.contract.base import LocalPath, Name, Section


class Source(Section):
    """Where and how the records are stored. Changing this does not change a release's terms."""

    path: LocalPath
    """The file, relative to the contract. It may be a glob, or hold fields such as `{start:%Y-%m}` or `{end:%d}`."""
    x: Name | None = None
    """The column of longitudes or eastings, where the file has no geometry."""
    y: Name | None = None
    """The column of latitudes or northings."""
    crs: str | None = None
    """The CRS of the coordinates, such as `EPSG:4326`, where the file names none."""
    layer: Name | None = None
    """The layer, where the file has several."""
    encoding: str = "utf-8"
    """The encoding of a text file."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            return codecs.lookup(encoding).name
        except LookupError:
            raise ValueError("write an encoding such as utf-8, cp1252 or utf-16") from None

    @model_validator(mode="after")
    def _both_coordinates(self) -> Self:
        if (self.x is None) != (self.y is None) or (self.x and self.x == self.y):
            raise ValueError("write both `x` and `y`, naming two different columns")
        return self
