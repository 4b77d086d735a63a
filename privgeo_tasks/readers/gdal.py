"""Shapefile, GeoPackage, FlatGeobuf and File Geodatabase.

GDAL picks a driver by content, and some of its drivers fetch whatever a file names. So it is given only
local files that begin as their name says. Each signature has an early NUL, which ends GDAL's search for
the text that marks a VRT or a web service. A geodatabase is a folder, which may hold nothing that another driver
would open.
"""

import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyogrio
from pyogrio.util import vsi_path

from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo import arcs
from privgeo_tasks.readers.layer import BATCH_ROWS, SourceLayer, choose_layer

SIGNATURES = {
    ".shp": rb"\x00\x00\x27\x0a",
    ".gpkg": rb"SQLite format 3\x00.{52}GP(KG|1\d)",
    ".fgb": rb"fgb\x03fgb.{1,4}\x00",
    ".gdb": rb"[\x03\x04]\x00\x00\x00",
}
GEODATABASE_CATALOGUE = "a00000001.gdbtable"
GEODATABASE_PARTS = r"gdb|timestamps|\.DS_Store|.*\.(gdbtabl[ex]|gdbindexes|atx|spx|freelist|horizon|lock)"
ANSI_MARK = b"\x57"  # at byte 29 of a .dbf


def open_layer(path: Path, source: Source) -> SourceLayer:
    path = _checked(path)
    is_shapefile = path.suffix.lower() == ".shp"
    with _quietly():
        layers = dict(pyogrio.list_layers(path).tolist())
        spatial = [name for name, kind in layers.items() if kind]
        layer = choose_layer(list(layers) if source.layer or source.x or not spatial else spatial, source, path.name)
        encoding = (source.encoding or _ansi_encoding(path)) if is_shapefile else None
        info = pyogrio.read_info(path, layer=layer, encoding=encoding)
    geometry = (info["geometry_name"] or "wkb_geometry") if info["geometry_type"] else None
    row_id = [info["fid_column"]] if info["fid_column"] and info["fid_column"] not in info["fields"] else []
    cuts_arcs = not is_shapefile and info["geometry_type"] != "Point" and not source.keeps_arcs

    def straightened(batch: pa.RecordBatch) -> pa.RecordBatch:
        """Cut arcs into segments, by reading their features again one by one: only then does GDAL do it."""
        is_curved = arcs.is_curved(batch[geometry])
        if not is_curved.true_count:
            return batch
        fids = batch.column(0).filter(is_curved).to_numpy()
        straight = pa.array(pyogrio.raw.read(path, layer=layer, fids=fids, columns=[])[2], pa.binary())
        wkb = pc.replace_with_mask(batch[geometry], is_curved, straight)
        return batch.set_column(batch.column_names.index(geometry), geometry, wkb)

    def batches(columns: list[str]) -> Iterator[pa.RecordBatch]:
        with ExitStack() as stack:
            options = {
                "columns": [name for name in columns if name not in (geometry, *row_id)],
                "read_geometry": geometry in columns,
                "return_fids": cuts_arcs or bool(set(row_id) & set(columns)),
                "datetime_as_string": True,  # else one zone is chosen for the whole column
            }
            with _quietly():
                _, reader = stack.enter_context(
                    pyogrio.open_arrow(path, layer, encoding, batch_size=BATCH_ROWS, use_pyarrow=True, **options)
                )
            for batch in reader:
                if is_shapefile:
                    _check_text(batch)
                yield straightened(batch) if cuts_arcs and geometry in columns else batch

    return SourceLayer(path.name, [*row_id, *info["fields"].tolist()], batches, geometry, info["crs"], has_types=True)


def _checked(path: Path) -> Path:
    """Return the absolute path, if it is a plain local file that begins as its suffix says."""
    path = path.absolute()
    if str(path).startswith("/vsi") or vsi_path(path) != str(path):
        raise InputError(f"GDAL would not take {path} for a plain local file. Move it to a path with no `!` or /vsi.")
    is_geodatabase = path.suffix.lower() == ".gdb"
    for part in path.iterdir() if is_geodatabase else ():
        if not (re.fullmatch(GEODATABASE_PARTS, part.name) and part.is_file()):
            raise InputError(f"{path.name} holds {part.name!r}, which is no part of a File Geodatabase. Move it out.")
    with (path / GEODATABASE_CATALOGUE if is_geodatabase else path).open("rb") as file:
        if not re.match(SIGNATURES[path.suffix.lower()], file.read(100), re.DOTALL):
            raise ValueError(f"It does not begin as a {path.suffix} file does.")
    if path.suffix.lower() == ".shp":
        _check_parts(path)
    return path


def _part(shapefile: Path, suffix: str) -> Path | None:
    return next(filter(Path.is_file, map(shapefile.with_suffix, (suffix, suffix.upper()))), None)


def _ansi_encoding(shapefile: Path) -> str | None:
    """Return Windows-1252 for a Shapefile that says only "ANSI", which GDAL would take for Latin-1."""
    with (_part(shapefile, ".dbf") or shapefile).open("rb") as file:
        return "cp1252" if file.read(30)[29:] == ANSI_MARK and not _part(shapefile, ".cpg") else None


def _check_parts(shapefile: Path) -> None:
    """Refuse a Shapefile with a part that is missing or cut short, for which GDAL would give nulls."""
    for suffix in (".shp", ".shx", ".dbf"):
        part = _part(shapefile, suffix)
        if part is None:
            raise InputError(f"{shapefile.name} is one part of a Shapefile, and its {suffix} file is not beside it.")
        with part.open("rb") as file:
            start = file.read(28).ljust(28, b"\xff")
        records, header_bytes, record_bytes = struct.unpack_from("<IHH", start, 4)
        promised = header_bytes + records * record_bytes if suffix == ".dbf" else 2 * int.from_bytes(start[24:])
        if part.stat().st_size < promised:
            raise ValueError(f"Its {suffix} file is cut short.")


def _check_text(batch: pa.RecordBatch) -> None:
    """Refuse text that is not UTF-8, which GDAL passes on from a Shapefile that names no encoding."""
    try:
        batch.validate(full=True)
    except pa.ArrowInvalid as error:
        raise UnicodeError(str(error)) from error


@contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Measured .M. geometry")  # only x and y are used
        yield
