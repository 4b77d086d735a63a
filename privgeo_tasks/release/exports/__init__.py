"""Copies of a release in other formats. They are made from its GeoParquet alone, and hold no time of day."""

import shutil
import tempfile
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from privgeo_tasks.contract import Contract
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.projection import LONLAT

if TYPE_CHECKING:
    from privgeo_tasks.release.exports.layer import Reprojection

# Each writer is imported only when its format comes up.
WRITERS = {"csv": "delimited", "shapefile": "shapefile", "geojson": "gdal", "gpkg": "gdal", "flatgeobuf": "gdal"}


class CannotHold(Exception):
    """A format would lose part of a release. A release is public, so the reason may be shown anywhere."""


def check(contract: Contract, frame: Frame) -> None:
    """Refuse, before any charge, what cannot be exported, by exporting the extremes that the contract allows."""
    if contract.output.crs:
        from privgeo_tasks.release.exports.layer import Reprojection

        Reprojection.between(frame, contract.output.crs)
    if not contract.output.formats:
        return
    from privgeo_tasks.release.exports.specimen import write_specimen

    with tempfile.TemporaryDirectory() as scratch:
        specimen = write_specimen(contract, frame, Path(scratch))
        for name in contract.output.formats:
            try:
                _export(name, contract, frame, specimen)
            except CannotHold as reason:
                advice = "Use gpkg in its place." if name == "shapefile" else "Remove it, or change the contract."
                raise InputError(f"output.formats: {name} cannot hold this release. {reason}. {advice}") from None


def write(contract: Contract, frame: Frame, data: Path) -> dict[str, str]:
    """Write each copy beside `data`, whole or not at all. Return a sentence for each format that was left out."""
    left_out: dict[str, str] = {}
    for name in contract.output.formats:
        try:
            _export(name, contract, frame, data, contract.geometry.topology)
        except CannotHold as reason:
            left_out[name] = (
                f"The {name} copy was left out, since that format cannot hold this release. {reason}. "
                f"{data.name} holds all of it. Another format in output.formats can be added for free."
            )
    return left_out


def write_copy(name: str, data: Path, title: str, reprojection: "Reprojection", topology: str = "independent") -> None:
    """Write a GeoParquet file's copy in one format beside it, or raise `CannotHold`."""
    from privgeo_tasks.release.exports.layer import ExportLayer

    writer = import_module(f"{__name__}.{WRITERS[name]}")
    with tempfile.TemporaryDirectory(dir=data.parent if _is_plain(data.parent) else None) as scratch:
        layer = ExportLayer(data, Path(scratch), title, reprojection, topology)
        layer.refuse_control_characters()
        getattr(writer, f"write_{name}")(layer)
        for path in layer.folder.iterdir():
            shutil.move(path, data.with_name(path.name))


def _export(name: str, contract: Contract, frame: Frame, data: Path, topology: str = "independent") -> None:
    from privgeo_tasks.release.exports.layer import Reprojection

    crs = LONLAT if name == "geojson" else contract.output.crs or frame.source_crs
    try:
        write_copy(name, data, contract.dataset, Reprojection.between(frame, crs), topology)
    except InputError as error:
        raise CannotHold(error.message.rstrip(".")) from error


def _is_plain(folder: Path) -> bool:
    """Whether GDAL can write in the folder. It is given a path as a URL, in which `!` leads into an archive."""
    path = str(folder.absolute())
    return path.isprintable() and not set(path) & set("!?;")
