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
from privgeo_tasks.readers.formats import reader_for, suffix_of
from privgeo_tasks.readers.layer import SourceLayer, choose_layer
from privgeo_tasks.workspace.raw_records import current_scratch

MAX_UNZIPPED_BYTES = 16 << 30
ZIPPED_SUFFIXES = ((".shp", ".gpkg", ".fgb"), (".geojson", ".kml", ".parquet"), (".csv", ".tsv", ".xlsx"))  # by rank


def open_layer(path: Path, source: Source) -> SourceLayer:
    """Unpack the one file that is wanted, with its other parts if it is a Shapefile, and open it."""
    folder = TemporaryDirectory(prefix="privgeo-", dir=current_scratch.get())  # goes with the last use of the layer
    with ZipFile(path) as zipped:
        members = {
            name: member
            for member in zipped.infolist()
            if not (name := PurePosixPath(member.filename.replace("\\", "/"))).name.startswith(".")
        }
        chosen, source = _choose(list(members), source, path.name)
        suffixes = SHAPEFILE_PARTS if suffix_of(chosen) == ".shp" else [suffix_of(chosen)]
        parts = {
            suffix_of(name): member
            for name, member in members.items()
            if str(name.with_suffix("")).lower() == str(chosen.with_suffix("")).lower() and suffix_of(name) in suffixes
        }
        refuse_oversized(parts.values(), MAX_UNZIPPED_BYTES, path.name)
        for suffix, member in parts.items():
            if member.flag_bits & 1:
                raise InputError(f"{path.name} needs a password. Unzip it, and name the file in it.")
            with zipped.open(member) as packed, Path(folder.name, path.stem + suffix).open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
    unpacked_path = Path(folder.name, path.stem + suffix_of(chosen))
    layer: SourceLayer = reader_for(unpacked_path).open_layer(unpacked_path, source)

    def batches(columns: list[str], keep: object = folder) -> Iterator[pa.RecordBatch]:
        yield from layer.batches(columns)

    return replace(layer, name=path.name, batches=batches, parquet_file=None)


def refuse_oversized(members: Iterable[ZipInfo], limit_bytes: int, name: str) -> None:
    if sum(member.file_size for member in members) > limit_bytes:
        raise InputError(f"{name} unpacks to over {limit_bytes >> 30} GB, the limit. Convert it to Parquet.")


def _choose(names: list[PurePosixPath], source: Source, zip_name: str) -> tuple[PurePosixPath, Source]:
    """The file to read, and the source with what is left of `layer` once it has named that file."""
    ranks = [files for rank in ZIPPED_SUFFIXES if (files := [name for name in names if suffix_of(name) in rank])]
    if not ranks:
        raise InputError(f"{zip_name} holds no Shapefile, nor any other file that privgeo reads.")
    named = [name for files in ranks for name in files if source.layer in (str(name), name.name, name.stem)]
    if len(ranks[0]) == 1 and suffix_of(ranks[0][0]) in (".gpkg", ".kml", ".xlsx") and named in ([], ranks[0]):
        return ranks[0][0], source  # it has layers of its own
    chosen = named[0] if len(named) == 1 else PurePosixPath(choose_layer(list(map(str, ranks[0])), source, zip_name))
    return chosen, source.model_copy(update={"layer": None})
