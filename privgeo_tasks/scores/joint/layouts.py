"""Which joint scores a release gets. Each is laid out from a sample of the release, so its layout is public.

Every layout has the same four methods. `count` makes a table from some rows. `statistic` compares the real table with
the released one, in integers. `sensitivity` bounds one record's effect on that, and `scores` reads the noisy answer.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Integers
from privgeo_tasks.contract import Contract
from privgeo_tasks.measurements.axes import Bins
from privgeo_tasks.methods import method_of
from privgeo_tasks.scores.budget import linked_columns
from privgeo_tasks.scores.joint.asked import AskedLinks
from privgeo_tasks.scores.joint.coarse_bins import coarse_bins, middle_ranks
from privgeo_tasks.scores.joint.links import Links
from privgeo_tasks.scores.joint.moran import Lattices
from privgeo_tasks.scores.joint.pairs import Pairs
from privgeo_tasks.scores.joint.slices import Slices

Layout = Slices | Lattices | Pairs | Links | AskedLinks


@dataclass(frozen=True)
class ScoreLayouts:
    """The layouts of a release's joint scores, and the coarse bins of the columns, which they share."""

    bins: dict[str, Bins]
    each: list[Layout]

    @classmethod
    def of(cls, contract: Contract, sample: Records, rows: int, moran_sigma: float) -> Self:
        """Lay out every score that applies.

        `moran_sigma` is the noise, in records, of one table that has the portion for Moran's I to itself.
        """
        columns = {name: contract.columns[name] for name in linked_columns(contract)}
        bins = {name: coarse_bins(sample, name, column.is_ordered) for name, column in columns.items()}
        layouts: list[Layout] = [Pairs.of(list(columns))] if len(columns) > 1 else []
        if columns:
            links = Links.of(contract, sample, bins, rows)
            layouts += [links, AskedLinks.of(contract, links)] if contract.keep or contract.target else [links]
        if method_of(contract).scores_locations:
            ranks = {name: middle_ranks(bins[name], sample) for name in columns if columns[name].is_ordered}
            layouts += [Slices.of(sample), Lattices.of(sample, ranks, rows / moran_sigma)]
        return cls(bins, layouts)

    def count(self, records: Records) -> list[Integers]:
        """One table for each layout. Tables of different rows add up."""
        codes = {name: bins.cells(records, np.int64) for name, bins in self.bins.items()}
        return [layout.count(records, codes) for layout in self.each]
