"""A zipped file. It is unpacked into a private folder, so that it meets the same checks as any other."""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from zipfile import ZipFile, ZipInfo

import pyarrow as pa

from privgeo_tasks.contract.layer_files import SHAPEFILE_PARTS
from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError
from privgeo_tasks.readers.formats import READERS, reader_for, suffix_of
from privgeo_tasks.readers.layer import SourceLayer, choose_layer
from privgeo_tasks.workspace.raw_records import current_scratch

MAX_UNZIPPED_BYTES = 16 << 30
LAYERED = (".gpkg", ".gdb", ".kml", ".gpx", ".topojson", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
OFTEN_NOTES = (".txt", ".json")  # beside other files, these are read only if `layer` names them


def open_layer(path: Path, source: Source) -> SourceLayer:
    """Unpack the one file that is wanted, with its other parts if it is a Shapefile or a geodatabase, and open it."""
    folder = TemporaryDirectory(prefix="privgeo-", dir=current_scratch.get())  # goes with the last use of the layer
    with ZipFile(path) as zipped:
        members = {
            name: member
            for member in zipped.infolist()
            if not (name := PurePosixPath(member.filename.replace("\\", "/"))).name.startswith(".")
            and not member.is_dir()
        }
        wholes = dict.fromkeys(name.parent if suffix_of(name.parent) == ".gdb" else name for name in members)
        chosen, source = _choose(list(wholes), source, path.name)
        unpacked_path = Path(folder.name, path.stem + suffix_of(chosen))
        parts = {to: member for name, member in members.items() if (to := _destination(name, chosen, unpacked_path))}
        refuse_oversized(parts.values(), MAX_UNZIPPED_BYTES, path.name)
        for destination, member in parts.items():
            if member.flag_bits & 1:
                raise InputError(f"{path.name} needs a password. Unzip it, and name the file in it.")
            destination.parent.mkdir(exist_ok=True)
            with zipped.open(member) as packed, destination.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
    layer: SourceLayer = reader_for(unpacked_path).open_layer(unpacked_path, source)

    def batches(columns: list[str], keep: object = folder) -> Iterator[pa.RecordBatch]:
        yield from layer.batches(columns)

    return replace(layer, name=path.name, batches=batches, parquet_file=None)


def refuse_oversized(members: Iterable[ZipInfo], limit_bytes: int, name: str) -> None:
    if sum(member.file_size for member in members) > limit_bytes:
        raise InputError(f"{name} unpacks to over {limit_bytes >> 30} GB, the limit. Convert it to Parquet.")


def _destination(name: PurePosixPath, chosen: PurePosixPath, unpacked_path: Path) -> Path | None:
    """Where to unpack a member, if it is the chosen file or a part of it."""
    if name.parent == chosen:
        return unpacked_path / name.name
    is_namesake = str(name.with_suffix("")).lower() == str(chosen.with_suffix("")).lower()
    if suffix_of(chosen) == ".shp" and is_namesake and suffix_of(name) in SHAPEFILE_PARTS:
        return unpacked_path.with_suffix(suffix_of(name))
    return unpacked_path if name == chosen else None


def _choose(names: list[PurePosixPath], source: Source, zip_name: str) -> tuple[PurePosixPath, Source]:
    """The file to read, and the source with what is left of `layer` once it has named that file."""
    readable = [name for name in names if READERS.get(suffix_of(name), "archive") != "archive"]
    if not readable:
        raise InputError(
            f"{zip_name} holds no file that privgeo reads. Unzip it, and name the file that has the records."
        )
    files = [name for name in readable if suffix_of(name) not in OFTEN_NOTES] or readable
    if len(files) == 1 and suffix_of(files[0]) in LAYERED and source.layer != files[0].name:
        return files[0], source
    wanted = source.layer or ""
    outer, _, inner = wanted.rpartition("/")
    for file_name, layer in ((wanted, None), (outer, inner)):
        if len(named := [name for name in readable if file_name in (str(name), name.name, name.stem)]) == 1:
            return named[0], source.model_copy(update={"layer": layer})
    return PurePosixPath(choose_layer(list(map(str, files)), source, zip_name)), source
