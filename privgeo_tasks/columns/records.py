"""The one shape in which rows travel, real or synthetic, and evenly spaced samples of them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import TypeVar

import numpy as np

from privgeo_tasks.common import parallel
from privgeo_tasks.common.arrays import Floats, blocks

Part = TypeVar("Part")


@dataclass(frozen=True)
class Records:
    """Positions in the working CRS, and columns as numbers with NaN for a missing value.

    A category is its position in `values`, a boolean 0 or 1, a date its days since 1970, and a datetime its
    seconds since 1970 on the local clock.
    """

    x_m: Floats
    y_m: Floats
    values: Mapping[str, Floats]
    size: Floats | None = None  # of lines and polygons: the released length or area

    def __len__(self) -> int:
        return len(self.x_m)

    @classmethod
    def joined(cls, parts: Sequence["Records"]) -> "Records":
        """The rows of all the parts, in order."""
        x_m, y_m = np.concatenate([[part.x_m, part.y_m] for part in parts], axis=1)
        values = {name: np.concatenate([part.values[name] for part in parts]) for name in parts[0].values}
        sizes = [part.size for part in parts if part.size is not None]
        return cls(x_m, y_m, values, np.concatenate(sizes) if sizes else None)

    def blocks(self) -> Iterator["Records"]:
        """The rows in blocks that fit the processor's cache. Nothing is copied."""
        return (self._with_each(itemgetter(block)) for block in blocks(len(self)))

    def every(self, stride: int) -> "Records":
        """Every `stride`th row, copied so that the other rows can be freed."""
        return self._with_each(lambda column: column[::stride].copy())

    def _with_each(self, pick: Callable[[Floats], Floats]) -> "Records":
        values = {name: pick(column) for name, column in self.values.items()}
        return Records(pick(self.x_m), pick(self.y_m), values, None if self.size is None else pick(self.size))


def stride_for(rows: int, at_most: int) -> int:
    """The smallest step through so many rows that takes no more than `at_most` of them."""
    return max(1, -(-rows // at_most))


def sample_rows(read: Callable[[int, Part], Records], parts: Iterable[Part], rows: int, at_most: int) -> Records:
    """About `at_most` evenly spaced rows of a table that is stored in parts, which are read in parallel.

    `read(stride, part)` gives every `stride`th row of one part, so it need not decode the others.
    """
    return Records.joined(list(parallel.each(partial(read, stride_for(rows, at_most)), parts)))
