"""Opening a file or a table as a layer, whatever its format."""

import csv
import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pyarrow as pa

from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError
from privgeo_tasks.readers import headers, shapes
from privgeo_tasks.readers.formats import reader_for
from privgeo_tasks.readers.layer import SourceLayer

DAMAGE = (
    *(OSError, EOFError, RuntimeError, BadZipFile, ParseError, struct.error, csv.Error, zlib.error, pa.ArrowException),
    *(ValueError, LookupError, TypeError, AttributeError),  # JSON of another shape than its format's
)


def open_layers(source: Source, paths: Sequence[Path]) -> list[SourceLayer]:
    """Open the source's table, or else each of the files."""
    if source.table:
        from privgeo_tasks.readers.postgis import open_table

        return [completed(open_table(source.table, source), source)]
    return [open_layer(path, source) for path in paths]


def open_layer(path: Path, source: Source) -> SourceLayer:
    """Open one file with the reader that its suffix names."""
    reader = reader_for(path)
    with _reading(path.name, source):
        if path.is_file() and not path.stat().st_size:
            raise InputError(f"{path.name} is empty.")
        return completed(reader.open_layer(path, source), source)


def completed(layer: SourceLayer, source: Source) -> SourceLayer:
    """Return the layer with its geometry found and given as WKB, and a reader's failure turned into a refusal."""
    geometry, crs = layer.geometry, layer.crs
    # Many formats give their geometry no name.
    own_names = [geometry, *([] if headers.matching(layer.columns, "geometry") else ["geometry"])] if geometry else []
    if source.geometry and not headers.matching(own_names, source.geometry):
        geometry, crs = headers.find_column(layer.columns, source.geometry, layer.name), None
    elif not (geometry or source.x or source.area):
        geometry = headers.usual_geometry(layer.columns)

    def batches(columns: list[str]) -> Iterator[pa.RecordBatch]:
        with _reading(layer.name, source):
            read = layer.batches(columns)
            yield from shapes.with_wkb(read, geometry, layer.name, source, crs) if geometry else read

    return replace(layer, batches=batches, geometry=geometry, crs=crs)


@contextmanager
def _reading(name: str, source: Source) -> Iterator[None]:
    # Readers quote the line that they stumble on, so their words are for the custodian only.
    try:
        yield
    except PermissionError as error:
        raise InputError(f"{name} cannot be read: permission denied.") from error
    except DAMAGE as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            verb = "Correct" if source.encoding else "Set"
            advice = f"{verb} source.encoding: Excel on Windows saves cp1252, or utf-16 as `Unicode Text`."
            raise InputError(f"{name} is not text in {source.encoding or 'UTF-8'}. {advice}", str(error)) from error
        raise InputError(f"{name} cannot be read: it is damaged, or not what its name says.", str(error)) from error
