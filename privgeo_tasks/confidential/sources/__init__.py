"""Opening a source, whatever its format. Only schemas are read until batches are asked for."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path

import pyarrow as pa
from pyproj import CRS

from privgeo_tasks.confidential.sources.layer import Layer
from privgeo_tasks.contract.extracts import find_extracts
from privgeo_tasks.contract.projection import parse_crs
from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError
from privgeo_tasks.job import Job

# Each reader is imported only when its format comes up.
READERS = {
    **dict.fromkeys((".parquet", ".geoparquet"), "parquet"),
    ".csv": "delimited",
    **dict.fromkeys((".geojson", ".json", ".shp", ".gpkg"), "gdal"),
}
X, Y, WKB = "x", "y", "wkb"


@dataclass(frozen=True)
class OpenSource:
    source: Source
    layers: Sequence[Layer]
    crs: CRS

    def batches(self, wanted: Mapping[str, str]) -> Iterator[dict[str, pa.Array]]:
        """`wanted` maps our names to the source's. Each batch also has X and Y, or WKB."""
        headers = [self._headers(layer, wanted) for layer in self.layers]
        for layer, header in zip(self.layers, headers, strict=True):
            with _reading(layer.name):
                for batch in layer.batches(list(dict.fromkeys(header.values()))):
                    yield {ours: batch.column(theirs) for ours, theirs in header.items()}

    def _headers(self, layer: Layer, wanted: Mapping[str, str]) -> dict[str, str]:
        if self.source.x and self.source.y:
            location = {X: _header(layer, self.source.x), Y: _header(layer, self.source.y)}
        elif layer.geometry:
            location = {WKB: layer.geometry}
        else:
            raise InputError(f"{layer.name} has no geometry. Name its coordinates with source.x and source.y.")
        return location | {ours: _header(layer, theirs) for ours, theirs in wanted.items()}


def open_source(job: Job) -> OpenSource:
    source = job.contract.source
    layers = [open_layer(path, source) for path in find_extracts(job.contract, job.window)]
    first, *others = (_crs(layer, source) for layer in layers)
    if any(crs != first for crs in others):
        raise InputError(f"The files that match {source.path} do not share one CRS.")
    return OpenSource(source, layers, first)


def open_layer(path: Path, source: Source) -> Layer:
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"source.path: {path.name} is in no format that privgeo reads: {', '.join(READERS)}.")
    with _reading(path.name):
        layer: Layer = import_module(f"{__name__}.{reader}").open_layer(path, source)
    return layer


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RuntimeError, pa.ArrowException) as error:
        # Readers quote the line that they stumble on, so their words are for the custodian only.
        raise InputError(f"{name} cannot be read: it is damaged, or not what its name says.", str(error)) from error


def _crs(layer: Layer, source: Source) -> CRS:
    declared = parse_crs(source.crs, "source.crs") if source.crs else None
    if source.x or layer.crs is None:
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


def _header(layer: Layer, name: str) -> str:
    matches = [header for header in layer.columns if header == name] or [
        header for header in layer.columns if header.strip().casefold() == name.strip().casefold()
    ]
    if len(matches) > 1:
        raise InputError(f"{layer.name} has more than one column {name!r}. Rename all but one.")
    if not matches:
        # A file with no header would have a record here, so its names are for the custodian only.
        close = get_close_matches(name, layer.columns, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Its columns are: {', '.join(layer.columns[:60])}."
        raise InputError(f"{layer.name} has no column {name!r}.", hint)
    return matches[0]
