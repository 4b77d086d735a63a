"""How far the number of synthetic points in an area is from the real number.

Cells adapt to the records, so no closed form gives this. The error is taken to be
ERROR_FACTOR × √λ × records^GROWTH. The constants were fitted to the errors of real releases, but the fit itself is
not on record. `python -m benchmarks.pages CONTRACT` checks that they are within a factor of two.
They change no release.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from privgeo_tasks.contract import Contract
from privgeo_tasks.forecast.areas import area_error
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.privacy.measurement import Measurement, count_sensitivity

USEFUL_ERROR = 0.1  # the relative error at which a count is called useful: a choice, not a fit

ERROR_FACTOR = 1.35  # the law's error for one record, at λ = 1
GROWTH = 0.4  # slower than a square root, since large areas are also counted whole
BLURRED_ERROR = 0.7  # the relative error in an area too small to be told from its surroundings
CLUSTERING = 3  # the density around a typical record, over the extent's average
AXIS_FACTOR = 0.8  # the typical KS distance along an axis, over √(λ / rows)


@dataclass(frozen=True)
class CountErrors:
    """The typical errors of counts in a release of synthetic points."""

    cell_scale: float  # λ of a cell's noise

    @classmethod
    def of(cls, contract: Contract, charges: Sequence[Charge]) -> "CountErrors":
        if contract.source.area:
            return AreaErrors(area_error(contract, charges))
        cells = next(charge for charge in charges if charge.name == "cells")
        return cls(Measurement(cells.name, cells.name, 1, count_sensitivity(contract, cells)).scale(cells))

    def typical(self, records: float) -> float:
        """The mean absolute error for an area that holds so many records."""
        return min(self._error_of_one * math.pow(records, GROWTH), BLURRED_ERROR * records)

    @property
    def useful_records(self) -> float:
        """The number of records above which a count is typically within `USEFUL_ERROR`."""
        return math.pow(self._error_of_one / USEFUL_ERROR, 1 / (1 - GROWTH))

    def useful_side_m(self, rows: int, area_m2: float) -> float:
        """The cell size of the finest square grid whose counts are, all told, within `USEFUL_ERROR`."""
        return math.sqrt(self.useful_records * area_m2 / (CLUSTERING * rows))

    def axis_ks(self, rows: int) -> float:
        """The typical KS distance along x or y."""
        return AXIS_FACTOR * math.sqrt(self.cell_scale / rows)

    @property
    def _error_of_one(self) -> float:
        return ERROR_FACTOR * math.sqrt(self.cell_scale)


class AreaErrors(CountErrors):
    """The same where a code locates the records. Each area is one cell, and `cell_scale` is its typical error."""

    def typical(self, records: float) -> float:
        return self.cell_scale

    @property
    def useful_records(self) -> float:
        return max(self.cell_scale / USEFUL_ERROR, 1)
