"""What is already public when the attribute model is learnt, so that no budget is spent on it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Column


@dataclass(frozen=True)
class CodedAreas:
    """The areas that locate the rows, where a source gives each record's area and no position."""

    name: str  # of the given category that holds each row's area
    centres_m: Floats  # areas × (x, y), in the order of that category's values


@dataclass(frozen=True)
class KnownTable:
    """Published counts that another charge paid for, and that the drawn rows must agree with."""

    names: tuple[str, ...]  # of columns, given or drawn
    keys: tuple[Floats, ...]  # for each name, the value of each cell along its axis, with NaN for nulls
    counts: Floats  # none is negative

    def keys_along(self, axis: int) -> Records:
        """One row for each cell along an axis, which holds its value."""
        return Records(self.keys[axis], self.keys[axis], {self.names[axis]: self.keys[axis]})


@dataclass(frozen=True)
class Constraint:
    """A declared condition on some columns, which every row is to meet."""

    names: tuple[str, ...]
    holds: Callable[[Mapping[str, Floats]], NDArray[np.bool_]]  # for each row, from values in the units of `Records`


@dataclass(frozen=True)
class Known:
    """All that the model is told besides the columns that it draws.

    A `given` column is never drawn, but others link to it. The released rows and the records both hold it.
    """

    given: Mapping[str, Column] = field(default_factory=dict)  # numbers and categories, each with a domain
    areas: CodedAreas | None = None
    tables: Sequence[KnownTable] = ()
    constraints: Sequence[Constraint] = ()
