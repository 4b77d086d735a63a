"""Whether a release has lost most of the dependence between its columns, or between them and place.

Each column is split in two, in a few ways, and so is the map. A link is the covariance of two splits. Take the mean of
the k largest links in absolute value, which is a norm. If the norm of the release's errors exceeds that of its own
links, then by the triangle inequality the errors are over half the norm of the records' links: most of the dependence
is gone. The score is the largest such excess, for any k, so it sees a few strong links and many weak ones alike.

Chance gives links to records that have no dependence, and a release need not keep those. They are independent of the
release's own, so the errors are allowed the root sum of squares of the two.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Floats, Integers, blocks
from privgeo_tasks.contract import Contract
from privgeo_tasks.measurements.axes import Bins, Cells
from privgeo_tasks.scores.budget import LINKS, link_sensitivity
from privgeo_tasks.scores.joint.coarse_bins import BINS, CODES, coarse_bins
from privgeo_tasks.scores.results import LINK_LOSS, JointScore

TOP_WEIGHT = 32
NEGLIGIBLE = 0.03  # of a link, which is at most 1: about a correlation of 0.05
EXACT_ROWS = (1 << 24) // TOP_WEIGHT**2  # a 32-bit float holds any sum of so many products of weights


@dataclass(frozen=True)
class Links:
    """The layout of the link score: how place and each column are split in two."""

    name: ClassVar = LINKS
    centre_m: tuple[float, float]
    place_bins: list[Bins]
    place_weights: list[Floats]  # of each split, by code
    column_weights: list[tuple[str, Floats]]
    rows: int  # of the release
    chance: float  # the standard deviation of a link between splits that are independent
    record_sensitivity: int

    @classmethod
    def of(cls, contract: Contract, sample: Records, bins: Mapping[str, Bins], rows: int) -> Self:
        centre_m = float(np.median(sample.x_m)), float(np.median(sample.y_m))
        places = _places(sample, centre_m)
        place_bins = [coarse_bins(places, name, is_ordered=True) for name in places.values]
        return cls(
            centre_m,
            place_bins,
            [next(_split_weights(each, places)) for each in place_bins],
            [(name, weights) for name, each in bins.items() for weights in _split_weights(each, sample)],
            rows,
            math.sqrt(contract.privacy.max_records / rows),  # one person's records may all be alike
            link_sensitivity(contract),
        )

    def count(self, records: Records, codes: Mapping[str, Cells]) -> Integers:
        """The sum of products of weights, for each split of a column (a row) with each split of place or a column."""
        sums = np.zeros((len(self.column_weights), len(self.place_bins) + len(self.column_weights)), np.int64)
        for block in self.split_weights(records, codes):
            sums += (block[len(self.place_bins) :] @ block.T).astype(np.int64)  # small whole numbers, so exact
        return sums

    def split_weights(self, records: Records, codes: Mapping[str, Cells]) -> Iterator[NDArray[np.float32]]:
        """Each record's weight in each split, those of place first, in blocks of splits × records."""
        places = _places(records, self.centre_m)
        splits = [*zip(self.place_weights, (bins.cells(places, np.int64) for bins in self.place_bins), strict=True)]
        splits += [(weights, codes[name]) for name, weights in self.column_weights]
        for rows in blocks(len(records), EXACT_ROWS):
            yield np.array([weights.astype(np.float32).take(coded[rows]) for weights, coded in splits])

    def statistic(self, real: Integers, released: Integers) -> Integers:
        """The largest excess, in records."""
        groups = zip(self._groups(real), self._groups(released), strict=True)
        return np.array(
            [max(self.excess(theirs, ours, TOP_WEIGHT**2) for theirs, ours in groups if len(ours))], np.int64
        )

    def excess(self, real: Integers, released: Integers, record_weight: int) -> int:
        """By how many records, at most, the errors of some links exceed the release's own links and chance."""
        allowed = np.hypot(_largest_means(released, record_weight), self.rows * self._by_chance(len(released)))
        return int((_largest_means(real - released, record_weight) - np.ceil(allowed).astype(np.int64)).max())

    def sensitivity(self, released: Integers) -> float:
        """A record that comes or goes moves each sum by at most TOP_WEIGHT², which is one record; one that changes,
        by two. A mean of the largest sums moves no more than they do, and nor does the greatest of such means.
        """
        return self.record_sensitivity

    def scores(
        self, noisy: Integers, sigma: float, released: Integers, expected: Mapping[str, float]
    ) -> list[JointScore]:
        doubt = math.hypot(sigma / self.rows, self.chance)
        return [JointScore("links", LINK_LOSS, float(noisy[0] / self.rows), doubt, expected=0, largest=1)]

    def _groups(self, sums: Integers) -> list[Integers]:
        """The links to place, and those between two different columns."""
        names = np.array([name for name, _ in self.column_weights])
        to_place, between = np.split(sums, [len(self.place_bins)], axis=1)
        return [to_place.ravel(), between[names[:, None] < names]]

    def _by_chance(self, links: int) -> Floats:
        """For each k, the mean of the k largest of so many links that are mere chance, or too weak to matter."""
        normal_scores = [NormalDist().inv_cdf(1 - (rank + 0.5) / (2 * links)) for rank in range(links)]
        means: Floats = np.cumsum(normal_scores) / np.arange(1, links + 1)
        return np.maximum(self.chance * means, NEGLIGIBLE)


def _places(records: Records, centre_m: tuple[float, float]) -> Records:
    """What the map is split by: west from east, south from north, and the middle from the outskirts."""
    from_centre_m2 = (records.x_m - centre_m[0]) ** 2 + (records.y_m - centre_m[1]) ** 2
    return Records(records.x_m, records.y_m, {"east": records.x_m, "north": records.y_m, "out": from_centre_m2})


def _split_weights(bins: Bins, sample: Records) -> Iterator[Floats]:
    """Each code's weight in each split: low from high, or some categories from the rest; and missing from present."""
    counts, codes = bins.count(sample), np.arange(BINS)
    present = counts[:BINS]
    if bins.variable.is_ordered:
        sides = [codes > np.abs(2 * present.cumsum() - present.sum()).argmin()]
    else:  # by each binary digit of a category's rank, so that any two of them are parted by some split
        digits = max(int(bins.cell_of_bin[:-1].max()) - 1, 1).bit_length()
        sides = [(codes - 1) & (1 << digit) > 0 for digit in range(digits)]
    for side in sides:
        yield np.append(_centred(side, present), 0)
    if counts[BINS]:
        yield _centred(np.arange(CODES) == BINS, counts)


def _centred(side: NDArray[np.bool_], counts: Integers) -> Floats:
    """Whole weights within ±TOP_WEIGHT, whose mean over the release is about zero."""
    share = counts[side].sum() / max(counts.sum(), 1)
    return np.asarray(np.rint(TOP_WEIGHT * (side - share) / max(share, 1 - share)) * (0 < share < 1))


def _largest_means(sums: Integers, record_weight: int) -> Integers:
    """For each k, the mean of the k largest absolute sums, in records, floored."""
    totals: Integers = np.sort(np.abs(sums))[::-1].cumsum()
    return totals // (np.arange(1, len(sums) + 1) * record_weight)
