"""What a release holds besides its GeoParquet."""

from typing import Any, Literal

from pydantic import field_validator

from privgeo_tasks.contract.base import Section

Format = Literal["geojson", "gpkg", "shapefile", "flatgeobuf", "csv"]

_OTHER_NAMES = {"geopackage": "gpkg", "shp": "shapefile", "fgb": "flatgeobuf"}
_ALWAYS_WRITTEN = ("parquet", "geoparquet")


class Output(Section):
    """Copies of the release in other formats. They cost no budget, and can be added to a finished release."""

    formats: tuple[Format, ...] = ()
    """The formats to add: geojson, gpkg, shapefile, flatgeobuf or csv."""
    crs: str | None = None
    """The CRS of the copies. Left out, it is the source's. GeoJSON is always in longitude and latitude."""

    @field_validator("formats", mode="before")
    @classmethod
    def _usual_names(cls, formats: Any) -> Any:
        listed = formats.split(",") if isinstance(formats, str) else formats
        if not isinstance(listed, list | tuple):
            return formats
        names = (str(name).strip().lower() for name in listed)
        return sorted({_OTHER_NAMES.get(name, name) for name in names if name not in _ALWAYS_WRITTEN})
