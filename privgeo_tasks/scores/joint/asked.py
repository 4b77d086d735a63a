"""Whether a release has lost a link that its contract asks for, under `keep` or `target`.

Each is scored as links.py scores all links together, on the splits of its own columns alone, so that other links
cannot hide its loss. Place stands for an area. Three columns' link is the mean product of three splits.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Integers
from privgeo_tasks.contract import Contract
from privgeo_tasks.measurements.axes import Cells
from privgeo_tasks.scores.budget import ASKED_LINKS
from privgeo_tasks.scores.joint.links import TOP_WEIGHT, Links
from privgeo_tasks.scores.results import LINK_LOSS, JointScore

Term = tuple[list[int], ...]  # two or three sets of splits, by their rows in `Links.split_weights`


@dataclass(frozen=True)
class AskedLinks:
    """The layout of the asked links' scores. A subject's score is that of its worst term."""

    name: ClassVar = ASKED_LINKS
    links: Links
    terms: dict[str, list[Term]]  # by subject

    @classmethod
    def of(cls, contract: Contract, links: Links) -> Self:
        owners = [None] * len(links.place_bins) + [name for name, _ in links.column_weights]

        def splits(name: str) -> list[int]:
            return [row for row, owner in enumerate(owners) if owner == (None if name in contract.areas else name)]

        terms: dict[str, list[Term]] = {}
        for group in contract.keep:
            sides = [*map(splits, group)]
            terms[", ".join(group)] = [*itertools.combinations(sides, 2), *itertools.combinations(sides, 3)]
        if contract.target:
            others = [row for row, owner in enumerate(owners) if owner != contract.target]
            terms[contract.target] = [(splits(contract.target), others)]
        return cls(links, terms)

    def count(self, records: Records, codes: Mapping[str, Cells]) -> Integers:
        """The sums of products of weights, of every term in turn."""
        no_records = np.empty((len(self.links.place_bins) + len(self.links.column_weights), 0))
        weights, sums = np.hstack([no_records, *self.links.split_weights(records, codes)], dtype=float), []
        for first, *middle, last in itertools.chain.from_iterable(self.terms.values()):
            left = weights[first][:, None] * weights[middle[0]] if middle else weights[first]
            sums.append((left @ weights[last].T).ravel())
        return np.concatenate(sums).astype(np.int64)  # whole numbers far under 2^53, so exact

    def statistic(self, real: Integers, released: Integers) -> Integers:
        """Each subject's largest excess, in records."""
        ends = np.cumsum([math.prod(map(len, term)) for terms in self.terms.values() for term in terms])
        pieces = zip(np.split(real, ends), np.split(released, ends), strict=True)
        return np.array(
            [
                max(self.links.excess(*next(pieces), TOP_WEIGHT ** len(term)) for term in terms)
                for terms in self.terms.values()
            ],
            np.int64,
        )

    def sensitivity(self, released: Integers) -> float:
        """Each subject's score moves no more than the link score does, and the scores add in squares."""
        return self.links.record_sensitivity * math.sqrt(len(self.terms))

    def scores(
        self, noisy: Integers, sigma: float, released: Integers, expected: Mapping[str, float]
    ) -> list[JointScore]:
        doubt = math.hypot(sigma / self.links.rows, self.links.chance)
        return [
            JointScore(subject, LINK_LOSS, float(excess / self.links.rows), doubt, expected=0, largest=1)
            for subject, excess in zip(self.terms, noisy, strict=True)
        ]
