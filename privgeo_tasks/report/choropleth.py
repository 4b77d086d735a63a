"""The map of rows that a code locates: one feature for each area, with its count and a summary of each column."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.parquet as pq

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Counts, Floats, Indices
from privgeo_tasks.contract import Column, Contract
from privgeo_tasks.release import geoparquet, preview
from privgeo_tasks.release.reading import WrittenRelease
from privgeo_tasks.release.tables import RATES_PER
from privgeo_tasks.report.layers import outlines_of
from privgeo_tasks.report.maps import MapLayer
from privgeo_tasks.scores.comparison import largest_gaps

COUNT, RATE = "rows in the area", f"rows for each {RATES_PER:,} of population"


@dataclass(frozen=True)
class Choropleth:
    """Turns a layer of rows into a layer of their areas."""

    release: WrittenRelease
    area: str  # the column of codes
    summarised: Mapping[str, Column]

    @classmethod
    def of(cls, contract: Contract, release: WrittenRelease) -> "Choropleth | None":
        """Return None unless a code locates the rows, and the areas are few enough for a page."""
        area = contract.source.area
        if not area or len(release.frame.anchors) > preview.row_limit(len(release.columns)):
            return None
        return cls(release, area, {name: release.columns[name] for name in contract.columns})

    @property
    def columns(self) -> dict[str, Column]:
        """What the areas can be coloured by, with their counts first."""
        bounds = (0, max(self.release.rows, 1))
        rate = {RATE: Column(type="number", bounds=bounds)} if self.release.frame.coded_layer.populations else {}
        summaries = {_title(name, column): column for name, column in self.summarised.items()}
        return {COUNT: Column(type="integer", bounds=bounds), **rate, **summaries}

    def released_counts(self) -> Counts:
        """The rows in each area, which are counted in the whole release and not in its sample."""
        column, groups = self.release.columns[self.area], range(pq.read_metadata(self.release.path).num_row_groups)
        names = (geoparquet.read_row_group(self.release.path, group, [self.area]) for group in groups)
        codes = (type_of(column).from_arrow(part[self.area]).astype(np.intp) for part in names)
        return np.asarray(sum(np.bincount(part, minlength=column.category_count) for part in codes))

    def layer(self, rows: MapLayer, counts: Counts) -> MapLayer:
        frame, sample = self.release.frame, rows.records.values
        areas, codes, values = frame.coded_layer, sample[self.area].astype(np.intp), {COUNT: counts.astype(float)}
        if areas.populations:
            population = np.array(areas.populations, float)
            values[RATE] = RATES_PER * counts / np.where(population > 0, population, np.nan)
        for name, column in self.summarised.items():
            values[_title(name, column)] = _typical(codes, sample[name], len(counts), column.is_ordered)
        if outlines := outlines_of(areas.shapes_m()):
            outlines = replace(outlines, feature_of_path=np.array(areas.part_codes)[outlines.feature_of_path])
        records = Records(frame.anchors_m[:, 0], frame.anchors_m[:, 1], values)
        return MapLayer(rows.title, records, rows.rows, outlines, dict(zip(areas.values, counts.tolist(), strict=True)))

    def furthest_off(self, real: Counts, released: Counts) -> list[dict[str, float | str]]:
        """The areas whose counts differ most, each with a square to mark it by."""
        frame, codes = self.release.frame, largest_gaps(real, released)
        side_m = max(float(np.ptp(frame.anchors_m, axis=0).max()), 1) / len(real) ** 0.5
        return [
            {"name": frame.coded_layer.values[code], "lon": lon, "lat": lat, "side_m": side_m}
            | {"real": int(real[code]), "released": int(released[code])}
            for code, lon, lat in zip(codes, *frame.to_lonlat(*frame.anchors_m[codes].T), strict=True)
        ]


def _title(name: str, column: Column) -> str:
    return f"{'median' if column.is_ordered else 'commonest'} {name}"


def _typical(codes: Indices, values: Floats, areas: int, is_ordered: bool) -> Floats:
    """Each area's median or commonest value, or NaN where it has none."""
    rows, typical = np.column_stack([codes, values])[~np.isnan(values)], np.full(areas, np.nan)
    if is_ordered:
        rows = rows[np.lexsort(rows.T[::-1])]
    else:
        rows, counts = np.unique(rows, axis=0, return_counts=True)
        rows = rows[np.lexsort((-counts, rows[:, 0]))]
    held, firsts, sizes = np.unique(rows[:, 0].astype(np.intp), return_index=True, return_counts=True)
    typical[held] = rows[firsts + sizes // 2 * is_ordered, 1]
    return typical
