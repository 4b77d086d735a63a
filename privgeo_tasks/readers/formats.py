"""Which module reads which file. Each is imported only when its format comes up."""

from importlib import import_module
from pathlib import PurePath
from types import ModuleType

from privgeo_tasks.contract.extracts import PARQUET_SUFFIXES
from privgeo_tasks.errors import InputError

READERS = {
    **{suffix + packing: "delimited" for suffix in (".csv", ".tsv", ".tab", ".txt") for packing in ("", ".gz")},
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "spreadsheet"),
    **dict.fromkeys(PARQUET_SUFFIXES, "parquet"),
    **dict.fromkeys((".geojson", ".json", ".geojsonl", ".geojsons"), "geojson"),
    **dict.fromkeys((".shp", ".gpkg", ".fgb"), "gdal"),
    ".topojson": "topojson",
    ".kml": "kml",
    **dict.fromkeys((".zip", ".kmz"), "archive"),
}


def suffix_of(path: PurePath) -> str:
    """Return the suffix in lower case, with the one before it if the file is gzipped."""
    return "".join(path.suffixes[-2:] if path.suffix.lower() == ".gz" else path.suffixes[-1:]).lower()


def reader_for(path: PurePath) -> ModuleType:
    """Return the module whose `open_layer` reads the file's format."""
    if suffix_of(path) not in READERS:
        known = ", ".join(suffix for suffix in READERS if not suffix.endswith(".gz"))
        raise InputError(f"{path.name} is in no format that privgeo reads: {known}, or gzipped CSV.")
    return import_module(f"{__package__}.{READERS[suffix_of(path)]}")
