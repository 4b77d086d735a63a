"""An open source, which gives its records in batches under our own names for their columns."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
from pyproj import CRS

from privgeo_tasks.contract import clocks
from privgeo_tasks.contract.extracts import Extract
from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo.projection import parse_crs
from privgeo_tasks.readers import cells, headers, semicolons, shapes, values
from privgeo_tasks.readers.crs import defined_crs
from privgeo_tasks.readers.layer import SourceLayer

X, Y, WKB, AREA, TIME = "x", "y", "wkb", "area", "time"
TO_WKB = "to wkb"  # a second geometry, which `wanted` may name
IN_PERIOD = "in period"  # of a batch: false where a record is dated in the period of another extract


@dataclass(frozen=True)
class OpenSource:
    """The layers of a source, which share one CRS."""

    source: Source
    layers: Sequence[SourceLayer]
    crs: CRS
    numeric: Collection[str] = ()  # the contract's names of columns that hold numbers
    extracts: Sequence[Extract] = ()  # whose files the layers are, in turn
    timezone: str = "UTC"
    time_source: Source | None = None  # as the time column is read

    def batches(self, wanted: Mapping[str, str]) -> Iterator[dict[str, pa.Array]]:
        """Yield the records in batches. `wanted` maps our names for columns to the source's.

        Each batch also has X and Y, WKB or AREA, and may have IN_PERIOD.
        """
        readers = iter([self._batches_of(layer, wanted) for layer in self.layers])
        if TIME not in wanted or not self.extracts:
            yield from chain.from_iterable(readers)
            return
        for extract in self.extracts:
            yield from self._dated(extract, chain.from_iterable(islice(readers, len(extract.files))))

    def _batches_of(self, layer: SourceLayer, wanted: Mapping[str, str]) -> Iterator[dict[str, pa.Array]]:
        """Return one layer's batches. A missing column is refused at once, before any layer is read."""
        names = self._location(layer) | _find_columns(layer, wanted)
        batches = _renamed_batches(self._with_wkb(layer, names[TO_WKB]) if TO_WKB in names else layer, names)
        if not layer.has_semicolons or self.source.decimal is not None:
            return batches
        numeric = {ours: name for ours, name in wanted.items() if name in self.numeric}
        numeric |= {X: self.source.x, Y: self.source.y} if self.source.x and self.source.y else {}
        return semicolons.with_decimal_points(batches, numeric)

    def _with_wkb(self, layer: SourceLayer, column: str) -> SourceLayer:
        """Return the layer with a second geometry column as WKB. An SRID in it must be that of the first."""
        source = self.source.model_copy(update={"crs": self.crs.to_string()})
        return replace(
            layer, batches=lambda names: shapes.with_wkb(layer.batches(names), column, layer.name, source, None)
        )

    def _dated(self, extract: Extract, batches: Iterator[dict[str, pa.Array]]) -> Iterator[dict[str, pa.Array]]:
        """Mark the records of the extract's own period. Periods do not overlap, so no record is marked twice."""
        required = extract.required_record
        for batch in batches:
            if extract.period or required:
                seconds = values.instants(batch[TIME], self.timezone, self.time_source or self.source)
                if required and (clocks.within(seconds, required.stretch).any() or np.isnan(seconds).all()):
                    required = None  # times that cannot be read have a refusal of their own
                if extract.period:
                    batch[IN_PERIOD] = pa.array(clocks.within(seconds, extract.period) | np.isnan(seconds))
            yield batch
        if required:
            raise InputError(required.refusal)

    def _location(self, layer: SourceLayer) -> dict[str, str]:
        if self.source.area:
            return _find_columns(layer, {AREA: self.source.area})
        if self.source.x and self.source.y:
            return _find_columns(layer, {X: self.source.x, Y: self.source.y})
        return {WKB: _geometry(layer)}


def _renamed_batches(layer: SourceLayer, names: Mapping[str, str]) -> Iterator[dict[str, pa.Array]]:
    for batch in filter(len, layer.batches(list(dict.fromkeys(names.values())))):
        arrays = {
            ours: batch[theirs] if ours in (WKB, TO_WKB) else cells.plain(batch[theirs])
            for ours, theirs in names.items()
        }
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
            "or its column of WKT or WKB with source.geometry. If it has area codes, name them with source.area."
        )
    return layer.geometry


def layer_crs(layer: SourceLayer, source: Source) -> CRS:
    """Return the CRS of a layer's coordinates: its own, or else the contract's. It is never guessed."""
    declared = parse_crs(source.crs, "source.crs") if source.crs else None
    stored = None if source.x or not _geometry(layer) else defined_crs(layer.crs)
    if stored is None:
        if declared is None:
            raise InputError(
                f"{layer.name} does not say which CRS its coordinates are in, and privgeo never guesses. "
                "Add source.crs: for longitude and latitude, EPSG:4326."
            )
        return declared
    if declared is not None and declared != stored:
        raise InputError(f"source.crs is {declared.name!r}, but {layer.name} says {stored.name!r}. Remove source.crs.")
    return stored
