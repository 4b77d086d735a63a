"""Opening a source, whatever its format."""

import csv
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
from pyproj import CRS

from privgeo_tasks.contract import clocks
from privgeo_tasks.contract.extracts import Extract
from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo.projection import parse_crs
from privgeo_tasks.readers import cells, headers, semicolons, shapes, values
from privgeo_tasks.readers.formats import reader_for
from privgeo_tasks.readers.layer import SourceLayer

X, Y, WKB, TIME = "x", "y", "wkb", "time"
IN_PERIOD = "in period"  # of a batch: false where a record is dated in the period of another extract
DAMAGE = (
    *(OSError, EOFError, RuntimeError, BadZipFile, csv.Error, zlib.error, pa.ArrowException),
    *(ValueError, LookupError, TypeError, AttributeError),  # JSON of another shape than its format's
)


@dataclass(frozen=True)
class OpenSource:
    source: Source
    layers: Sequence[SourceLayer]
    crs: CRS
    numeric: Collection[str] = ()  # the contract's names of columns that hold numbers
    extracts: Sequence[Extract] = ()  # whose files the layers are, in turn
    timezone: str = "UTC"

    def batches(self, wanted: Mapping[str, str]) -> Iterator[dict[str, pa.Array]]:
        """`wanted` maps our names to the source's. Each batch also has X and Y, or WKB, and may have IN_PERIOD."""
        readers = iter([self._batches_of(layer, wanted) for layer in self.layers])
        if TIME not in wanted or not self.extracts:
            yield from chain.from_iterable(readers)
            return
        for extract in self.extracts:
            yield from self._dated(extract, chain.from_iterable(islice(readers, len(extract.files))))

    def _batches_of(self, layer: SourceLayer, wanted: Mapping[str, str]) -> Iterator[dict[str, pa.Array]]:
        """A missing column is refused at once, before any layer is read."""
        batches = _renamed_batches(layer, self._location(layer) | _find_columns(layer, wanted))
        if not layer.has_semicolons or self.source.decimal is not None:
            return batches
        numeric = {ours: name for ours, name in wanted.items() if name in self.numeric}
        numeric |= {X: self.source.x, Y: self.source.y} if self.source.x and self.source.y else {}
        return semicolons.with_decimal_points(batches, numeric)

    def _dated(self, extract: Extract, batches: Iterator[dict[str, pa.Array]]) -> Iterator[dict[str, pa.Array]]:
        """Mark the records of the extract's own period. Periods do not overlap, so no record is marked twice."""
        proof = extract.proof
        for batch in batches:
            if extract.period or proof:
                seconds = values.instants(batch[TIME], self.timezone, self.source)
                if proof and (clocks.within(seconds, proof.stretch).any() or np.isnan(seconds).all()):
                    proof = None  # times that cannot be read have a refusal of their own
                if extract.period:
                    batch[IN_PERIOD] = pa.array(clocks.within(seconds, extract.period) | np.isnan(seconds))
            yield batch
        if proof:
            raise InputError(proof.otherwise)

    def _location(self, layer: SourceLayer) -> dict[str, str]:
        if self.source.x and self.source.y:
            return _find_columns(layer, {X: self.source.x, Y: self.source.y})
        return {WKB: _geometry(layer)}


def open_layers(source: Source, paths: Sequence[Path]) -> list[SourceLayer]:
    if source.table:
        from privgeo_tasks.readers.postgis import open_table

        return [completed(open_table(source.table, source), source)]
    return [open_layer(path, source) for path in paths]


def open_layer(path: Path, source: Source) -> SourceLayer:
    reader = reader_for(path)
    with _reading(path.name, source):
        if not path.stat().st_size:
            raise InputError(f"{path.name} is empty.")
        return completed(reader.open_layer(path, source), source)


def completed(layer: SourceLayer, source: Source) -> SourceLayer:
    """With its geometry found and given as WKB, and with a reader's failure turned into a refusal."""
    geometry, crs = layer.geometry, layer.crs
    # Many formats give their geometry no name.
    own_names = [geometry, *([] if headers.matching(layer.columns, "geometry") else ["geometry"])] if geometry else []
    if source.geometry and not headers.matching(own_names, source.geometry):
        geometry, crs = headers.find_column(layer.columns, source.geometry, layer.name), None
    elif not (geometry or source.x):
        geometry = headers.usual_geometry(layer.columns)

    def batches(columns: list[str]) -> Iterator[pa.RecordBatch]:
        with _reading(layer.name, source):
            read = layer.batches(columns)
            yield from shapes.with_wkb(read, geometry, layer.name) if geometry else read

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
            advice = "Set source.encoding: Excel on Windows saves cp1252, or utf-16 as `Unicode Text`."
            raise InputError(f"{name} is not text in {source.encoding or 'UTF-8'}. {advice}", str(error)) from error
        raise InputError(f"{name} cannot be read: it is damaged, or not what its name says.", str(error)) from error


def _renamed_batches(layer: SourceLayer, names: Mapping[str, str]) -> Iterator[dict[str, pa.Array]]:
    for batch in filter(len, layer.batches(list(dict.fromkeys(names.values())))):
        arrays = {ours: batch[theirs] if ours == WKB else cells.plain(batch[theirs]) for ours, theirs in names.items()}
        if unusable := [names[ours] for ours, array in arrays.items() if array is None]:
            raise InputError(f"{layer.name}: the column {unusable[0]!r} holds lists, objects or bytes. Leave it out.")
        yield arrays


def _find_columns(layer: SourceLayer, wanted: Mapping[str, str]) -> dict[str, str]:
    if not layer.has_header and not layer.columns and wanted:
        raise InputError(f"{layer.name} holds no records with properties.")
    return {
        ours: name
        if not layer.has_header and headers.matching(layer.columns, name)
        else headers.find_column(layer.columns, name, layer.name)
        for ours, name in wanted.items()
    }


def _geometry(layer: SourceLayer) -> str:
    if layer.geometry is None:
        raise InputError(
            f"{layer.name} has no geometry. Name its coordinates with source.x and source.y, "
            "or its column of WKT or WKB with source.geometry."
        )
    return layer.geometry


def layer_crs(layer: SourceLayer, source: Source) -> CRS:
    declared = parse_crs(source.crs, "source.crs") if source.crs else None
    if source.x or (_geometry(layer) and layer.crs is None):
        if declared is None:
            raise InputError(
                f"{layer.name} does not say which CRS its coordinates are in, and privgeo never guesses. "
                "Add source.crs: for longitude and latitude, EPSG:4326."
            )
        return declared
    stored = parse_crs(layer.crs, f"The CRS of {layer.name}")
    if declared is not None and declared != stored:
        raise InputError(f"source.crs is {declared.name!r}, but {layer.name} says {stored.name!r}. Remove source.crs.")
    return stored
