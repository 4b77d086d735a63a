"""A few bins for a column: equal shares of an ordered one, or the commonest categories and the rest."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from privgeo_tasks.common.arrays import Floats, Integers

BINS = 8
CODES = BINS + 1  # the last is for missing values
TOP_RANK = 32


@dataclass(frozen=True)
class Bins:
    marks: Floats  # where bins end, or the categories that have one to themselves
    is_ordered: bool

    @classmethod
    def of(cls, released: Floats, is_ordered: bool) -> Self:
        present = np.sort(released[~np.isnan(released)])
        if is_ordered and len(present):
            return cls(np.unique(present[np.arange(1, BINS) * len(present) // BINS]), is_ordered)
        values, counts = np.unique(present, return_counts=True)
        return cls(values[np.argsort(-counts, kind="stable")[: BINS - 1]], is_ordered)

    def codes(self, values: Floats) -> Integers:
        codes = np.isnan(values) * np.uint8(BINS)
        for position, mark in enumerate(self.marks, 1):
            codes += values > mark if self.is_ordered else (values == mark) * np.uint8(position)
        return codes.astype(np.int64)

    def ranks(self, released: Floats) -> Integers:
        """Each code's middle rank in the release, from -TOP_RANK to TOP_RANK. A missing value ranks in the middle."""
        counts = np.bincount(self.codes(released), minlength=CODES)[:BINS]
        middles = (np.cumsum(counts) - counts / 2) / max(counts.sum(), 1)
        return np.append(np.rint((2 * middles - 1) * TOP_RANK), 0).astype(np.int64)
