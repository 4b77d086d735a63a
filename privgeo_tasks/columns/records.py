"""The one shape in which rows travel, real or synthetic."""

from collections.abc import Mapping
from dataclasses import dataclass

from privgeo_tasks.common.arrays import Floats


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
