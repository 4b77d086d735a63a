"""Which module reads which file. Each is imported only when its format comes up."""

from importlib import import_module
from pathlib import PurePath
from types import ModuleType

from privgeo_tasks.contract.extracts import PARQUET_SUFFIXES
from privgeo_tasks.errors import InputError

READERS = {
    **{suffix + packing: "delimited" for suffix in (".csv", ".tsv", ".tab", ".txt") for packing in ("", ".gz")},
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "spreadsheet"),
    **dict.fromkeys(PARQUET_SUFFIXES, "parquet"),
    **dict.fromkeys((".geojson", ".json", ".geojsonl", ".geojsons", ".jsonl", ".ndjson"), "geojson"),
    **dict.fromkeys((".shp", ".gpkg", ".fgb", ".gdb"), "gdal"),
    **dict.fromkeys((".feather", ".arrow", ".orc", ".dta", ".sas7bdat"), "tables"),
    ".topojson": "topojson",
    ".kml": "kml",
    ".gpx": "gpx",
    **dict.fromkeys((".zip", ".kmz"), "archive"),
}
BY_GDAL = "Convert it with `ogr2ogr records.gpkg FILE`, or export it from QGIS as a GeoPackage."
NOT_READ = {
    **dict.fromkeys((".gml", ".xml"), f"GML or other XML. {BY_GDAL}"),
    **dict.fromkeys((".mif", ".mid"), f"a MapInfo file. {BY_GDAL}"),
    **dict.fromkeys((".sqlite", ".db", ".geodatabase"), f"an SQLite database. {BY_GDAL}"),
    **dict.fromkeys((".mdb", ".accdb"), "an Access database. Export the table as a workbook or CSV."),
    **dict.fromkeys((".dbf", ".shx", ".prj"), "a dBASE table or part of a Shapefile. Name the .shp, or save a CSV."),
    **dict.fromkeys((".sav", ".zsav"), "an SPSS file. Save it from SPSS as CSV or in Stata's format."),
    **dict.fromkeys((".rds", ".rda", ".rdata"), "an R file. Save it with write.csv or sf::st_write."),
    **dict.fromkeys((".7z", ".rar", ".tar", ".tar.gz", ".tgz", ".bz2", ".xz", ".zst"), "an archive. Unpack it."),
    ".dxf": f"a CAD drawing. {BY_GDAL}",
}


def suffix_of(path: PurePath) -> str:
    """Return the suffix in lower case, with the one before it if the file is gzipped."""
    return "".join(path.suffixes[-2:] if path.suffix.lower() == ".gz" else path.suffixes[-1:]).lower()


def reader_for(path: PurePath) -> ModuleType:
    """Return the module whose `open_layer` reads the file's format."""
    if suffix_of(path) in NOT_READ:
        raise InputError(f"{path.name} is not read, since it is {NOT_READ[suffix_of(path)]}")
    if suffix_of(path) not in READERS:
        known = ", ".join(suffix for suffix in READERS if not suffix.endswith(".gz"))
        raise InputError(f"{path.name} is in no format that privgeo reads: {known}, or gzipped CSV. {BY_GDAL}")
    return import_module(f"{__package__}.{READERS[suffix_of(path)]}")
