"""Copies of a release in other formats. They are made from its GeoParquet alone, and hold no time of day."""

from importlib import import_module
from pathlib import Path

from privgeo_tasks.contract import Contract
from privgeo_tasks.contract.frame import Frame
from privgeo_tasks.contract.projection import LONLAT

# Each writer is imported only when its format comes up.
WRITERS = {"csv": "delimited", "shapefile": "shapefile", "geojson": "gdal", "gpkg": "gdal", "flatgeobuf": "gdal"}


def check(contract: Contract, frame: Frame) -> None:
    """Refuses, before any charge, what the contract already shows cannot be written."""
    if contract.output.crs:
        from privgeo_tasks.release.exports.layer import Reprojection

        Reprojection.between(frame, contract.output.crs)
    if "shapefile" in contract.output.formats:
        from privgeo_tasks.release.exports import shapefile

        shapefile.check(contract)


def write(contract: Contract, frame: Frame, data: Path) -> None:
    """Beside `data`, and under its name."""
    for name in contract.output.formats:
        from privgeo_tasks.release.exports.layer import Layer, Reprojection

        crs = LONLAT if name == "geojson" else contract.output.crs or frame.source_crs
        layer = Layer(data, contract.dataset, Reprojection.between(frame, crs))
        getattr(import_module(f"{__name__}.{WRITERS[name]}"), f"write_{name}")(layer)
