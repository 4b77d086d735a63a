"""The errors to expect of counts by area, where a code locates the records, and of published tables."""

import math
from collections.abc import Sequence

from privgeo_tasks.columns import type_of
from privgeo_tasks.contract import Contract
from privgeo_tasks.contract.areas import table_file
from privgeo_tasks.measurements.count_tables import CountNoise
from privgeo_tasks.privacy.accounting import Charge
from privgeo_tasks.privacy.measurement import Measurement, count_sensitivity

MEAN_ERROR_SIGMAS = 0.75  # between Laplace noise's 0.71 and Gaussian noise's 0.80


def expected_area_ks(area_count: int, variance: float, rows: float) -> float:
    """A sound release's KS distance along an axis: the noise of all its areas' counts, as a share of its rows."""
    return math.sqrt(area_count * variance) / max(rows, 1)


def area_variance(contract: Contract, plan: Sequence[Charge]) -> float:
    """The variance of the noise in the count of one area of `source.area`."""
    area, columns = contract.source.area, contract.columns
    cells = [
        math.prod(type_of(columns[key]).value_count + columns[key].nullable for key in keys if key in columns)
        for keys in contract.tables
        if area in keys
    ]
    if not cells:
        return _noise(contract, plan, "areas", 1).variance
    return min(cells) * _noise(contract, plan, "tables", len(contract.tables)).variance


def area_error(contract: Contract, plan: Sequence[Charge]) -> float:
    """The typical error of an area's count, where `source.area` locates the records."""
    return MEAN_ERROR_SIGMAS * math.sqrt(area_variance(contract, plan))


def table_margins(contract: Contract, plan: Sequence[Charge]) -> dict[str, int]:
    """The 95% margin of each published table's counts, by its file."""
    return {table_file(keys): _noise(contract, plan, "tables", len(contract.tables)).margin for keys in contract.tables}


def _noise(contract: Contract, plan: Sequence[Charge], name: str, table_count: int) -> CountNoise:
    charge = next(charge for charge in plan if charge.name == name)
    measurement = Measurement(name, name, 1 / table_count, count_sensitivity(contract, charge))
    return CountNoise(charge.mechanism, measurement.scale(charge))
