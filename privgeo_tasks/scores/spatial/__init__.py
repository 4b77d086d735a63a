"""Scores of more than one dimension. Each is laid out from a sample of the release, so the layout is public."""

from dataclasses import dataclass
from typing import Self

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Integers
from privgeo_tasks.contract import Contract
from privgeo_tasks.methods import method_of
from privgeo_tasks.scores.budget import linked_columns
from privgeo_tasks.scores.spatial.bins import Bins
from privgeo_tasks.scores.spatial.links import Links
from privgeo_tasks.scores.spatial.moran import Lattices
from privgeo_tasks.scores.spatial.pairs import Pairs
from privgeo_tasks.scores.spatial.slices import Slices

Layout = Slices | Lattices | Pairs | Links


@dataclass(frozen=True)
class ScoreLayouts:
    bins: dict[str, Bins]
    each: list[Layout]

    @classmethod
    def of(cls, contract: Contract, sample: Records, rows: int, moran_sigma: float) -> Self:
        """`moran_sigma` is the noise, in records, of one table that has the portion for Moran's I to itself."""
        columns = {name: contract.columns[name] for name in linked_columns(contract)}
        bins = {name: Bins.of(sample.values[name], column.is_ordered) for name, column in columns.items()}
        layouts: list[Layout] = [Pairs.of(list(columns))] if len(columns) > 1 else []
        if columns:
            layouts += [Links.of(contract, sample, bins, rows)]
        if method_of(contract).scores_locations:
            ranks = {name: bins[name].ranks(sample.values[name]) for name in columns if columns[name].is_ordered}
            layouts += [Slices.of(sample), Lattices.of(sample, ranks, rows / moran_sigma)]
        return cls(bins, layouts)

    def count(self, records: Records) -> list[Integers]:
        """One table for each layout. Tables of different rows add up."""
        codes = {name: bins.codes(records.values[name]) for name, bins in self.bins.items()}
        return [layout.count(records, codes) for layout in self.each]
