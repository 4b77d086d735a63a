"""What may be asked of a table of counts, and the noisy answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, Self, TypeVar, cast

import numpy as np

from privgeo_tasks.common.arrays import Floats, Integers
from privgeo_tasks.measurements.axes import Axis, Bins, Cells

if TYPE_CHECKING:
    from scipy.sparse import csr_array  # slow to load, and ingestion needs this module

WEIGHT_STEPS = 1024

Choice = TypeVar("Choice")
Table = tuple[Axis, ...]  # the last axis is always `Bins`


@dataclass(frozen=True, eq=False)
class Contrast:
    """Weighted sums of the cells along one axis. A histogram is the case of one weight of 1 for each cell.

    A few smooth, signed sums hold most of what a histogram does, and a record's weight is then not spread over
    sums that hold nothing. The weights are integers, as the noise is.
    """

    weights: "csr_array"  # cells × sums

    @classmethod
    def of_groups(cls, group_of_cell: Integers) -> "Contrast":
        """The contrast that adds up the cells of each group."""
        from scipy.sparse import csr_array

        cells = len(group_of_cell)
        return cls(csr_array((np.ones(cells, np.int64), group_of_cell, np.arange(cells + 1))))

    @classmethod
    def along(cls, directions: "Floats | csr_array", lengths: Floats | float = 1) -> "Contrast":
        """The contrast whose weights for each cell point in the given direction.

        The longest sets the noise, so all are made equally long unless `lengths` shortens some.
        """
        from scipy.sparse import csr_array

        weights = csr_array(directions, dtype=float, copy=True)
        norms = np.repeat(np.sqrt((weights * weights).sum(axis=1)) / lengths, np.diff(weights.indptr))
        weights.data = np.rint(weights.data / norms * WEIGHT_STEPS).astype(np.int64)
        return cls(weights)

    @cached_property
    def reach(self) -> float:
        """The most that one record moves the sums, in L2."""
        return float(np.sqrt((self.weights * self.weights).sum(axis=1).max(initial=1)))

    @cached_property
    def unit_weights(self) -> "csr_array":
        return self.weights / self.reach


@dataclass(frozen=True)
class Query:
    """Asks for weighted sums over a table of counts."""

    table: Table
    contrasts: tuple[Contrast, ...]  # one for each axis
    portion: float  # of the charge


@dataclass(frozen=True)
class NoisySums:
    """Sums that each have Gaussian noise of the same σ."""

    noisy_sums: Floats  # by the contrasts' `unit_weights`
    sigma: float

    def averaged(self, again: "NoisySums") -> Self:
        """Combine two measurements of the same sums, each weighted by its precision."""
        trust = self.sigma**2 / (self.sigma**2 + again.sigma**2)
        noisy_sums = self.noisy_sums + trust * (again.noisy_sums - self.noisy_sums)
        return replace(self, noisy_sums=noisy_sums, sigma=again.sigma * trust**0.5)


@dataclass(frozen=True)
class NoisyTable(NoisySums):
    """The noisy answer to a query."""

    query: Query

    @property
    def bins(self) -> Bins:
        """The table's last axis, which is a histogram's only one."""
        return cast(Bins, self.query.table[-1])

    @property
    def edges(self) -> Floats:
        """The edges of a histogram's spans, each of which is a run of bins."""
        return self.bins.edges[np.flatnonzero(np.diff(self.query.contrasts[0].weights.indices, prepend=-1))]


@dataclass(frozen=True)
class Comparison:
    """Asks for the L1 distance between a table, with its cells grouped, and counts that are already public."""

    table: Table
    groups: tuple[Integers, ...]  # of each cell, along each axis
    expected_counts: Integers


class Oracle(Protocol):
    """Answers queries about the records with noise, from one Gaussian charge."""

    @property
    def sigma(self) -> float:
        """The noise of a query that took the whole charge. For a portion, divide by its square root."""

    @property
    def portion_left(self) -> float: ...

    def choose(self, name: str, proposed: Choice) -> Choice:
        """Return what the label first proposed under this name, so that a retry asks the same queries."""

    def measure(self, name: str, queries: Sequence[Query]) -> list[NoisyTable]:
        """Answers the queries that the label first asked under this name. Each answer holds its own."""

    def compare(self, name: str, comparisons: Sequence[Comparison], portion: float) -> Floats:
        """Answers each comparison with its noisy distance."""


def flat_cells(cells: Sequence[Cells], shape: Sequence[int]) -> Cells:
    """Each row's cell in a flattened table, from its cell along each axis."""
    flat = cells[0]
    for along, size in zip(cells[1:], shape[1:], strict=True):
        flat = flat * size + along
    return flat


def cross(cells: Sequence[Cells], shape: Sequence[int]) -> Integers:
    """Count rows in a table of this shape, from each one's cell along each axis."""
    return np.bincount(flat_cells(cells, shape), minlength=math.prod(shape)).reshape(shape)
