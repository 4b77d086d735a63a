"""Tables of noisy counts over every combination of some areas and columns, and their margins of error."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.records import Records
from privgeo_tasks.common.arrays import Counts, Floats, Integers
from privgeo_tasks.contract import Column, Contract
from privgeo_tasks.contract.areas import table_file
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.privacy.accounting import Charge, Mechanism
from privgeo_tasks.privacy.measurement import Measurement, count_sensitivity

MAX_CELLS = 5_000_000  # in all of a release's tables
CONFIDENCE = 0.95
REACH_SCALES = 40  # noise beyond this has a chance under 1e-17


@dataclass(frozen=True)
class CountNoise:
    """The distribution of the noise in one count: discrete Laplace or discrete Gaussian."""

    mechanism: Mechanism
    scale: float  # λ or σ

    @cached_property
    def _chances(self) -> Floats:
        """The chance that the noise is 0, ±1, ±2 and so on."""
        sizes = np.arange(math.ceil(REACH_SCALES * self.scale) + 1) / self.scale
        weights = np.exp(-sizes if self.mechanism == "laplace" else -(sizes**2) / 2)
        weights[1:] *= 2
        return np.asarray(weights / weights.sum())

    @property
    def margin(self) -> int:
        """The least whole number that the noise stays within, with a chance of at least `CONFIDENCE`."""
        return int(np.searchsorted(self._chances.cumsum(), CONFIDENCE))

    @property
    def coverage(self) -> float:
        """The chance that the noise stays within `margin`."""
        return float(self._chances[: self.margin + 1].sum())

    @property
    def variance(self) -> float:
        return float((self._chances * np.arange(len(self._chances)) ** 2.0).sum())


@dataclass(frozen=True)
class CountTable:
    """What one table counts, and at what cost. Each key is an axis, with a cell for each value and then any null."""

    columns: Mapping[str, Column]
    measurement: Measurement
    noise: CountNoise

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(self.columns)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self.values(key)) for key in self.columns)

    def values(self, key: str) -> Floats:
        """The value of each cell along one axis, in the units of `Records`."""
        column = self.columns[key]
        return np.append(_domain(column), [np.nan] * column.nullable)

    def positions(self, key: str, values: Floats) -> Integers:
        """The cell of each value along one axis. A missing value has the last."""
        column, last = self.columns[key], self.shape[self.keys.index(key)] - 1
        found = np.searchsorted(_domain(column), values) if column.is_ordered else values
        return np.asarray(np.fmin(found, last), np.int64)

    def count(self, records: Records) -> Counts:
        """Count each record in at most one cell. One that lacks a value which is not nullable is in none."""
        cells, is_counted = np.zeros(len(records), np.int64), np.ones(len(records), bool)
        for (key, column), size in zip(self.columns.items(), self.shape, strict=True):
            values = records.values[key]
            is_counted &= column.nullable | ~np.isnan(values)
            cells = cells * size + self.positions(key, values)
        return np.bincount(cells[is_counted], minlength=math.prod(self.shape)).reshape(self.shape)


@dataclass(frozen=True)
class NoisyCounts:
    """A table's counts, as they were measured."""

    table: CountTable
    noisy_counts: Integers

    @property
    def high(self) -> Integers:
        """The upper end of each cell's interval."""
        return np.maximum(self.noisy_counts + self.table.noise.margin, 0)

    def low(self, estimates: Integers) -> Integers:
        """The lower end. It reaches down to an estimate that takes a noisy count for noise, and so only covers more."""
        return np.clip(self.noisy_counts - self.table.noise.margin, 0, estimates)


def published_tables(contract: Contract, frame: Frame, charges: Mapping[str, Charge]) -> list[CountTable]:
    """The contract's `tables`, which share their charge equally."""
    columns, portion = {**contract.columns, **frame.area_columns}, 1 / max(len(contract.tables), 1)
    return [
        _table(contract, {key: columns[key] for key in keys}, table_file(keys), charges["tables"], portion)
        for keys in contract.tables
    ]


def measured_tables(contract: Contract, frame: Frame, charges: Mapping[str, Charge]) -> list[CountTable]:
    """The published tables, and then a table by `source.area` if none of them has that key."""
    tables, area = published_tables(contract, frame, charges), contract.source.area
    if area and area not in contract.tabled_areas:
        tables.append(_table(contract, {area: frame.area_columns[area]}, "areas", charges["areas"], 1))
    return tables


def refuse_if_too_large(contract: Contract, frame: Frame) -> None:
    """Refuse tables that have more than `MAX_CELLS` cells in all."""
    columns = {**contract.columns, **frame.area_columns}
    lengths = {key: type_of(column).value_count + column.nullable for key, column in columns.items()}
    sizes = {keys: math.prod(lengths[key] for key in keys) for keys in contract.tables}
    if (cells := sum(sizes.values())) > MAX_CELLS:
        raise InputError(
            f"tables: they would have {cells:,.0f} cells, and the limit is {MAX_CELLS:,}. Remove a name from "
            f"[{', '.join(max(sizes, key=sizes.__getitem__))}], or give its columns fewer values."
        )


def _table(contract: Contract, columns: dict[str, Column], name: str, charge: Charge, portion: float) -> CountTable:
    measurement = Measurement(name, charge.name, portion, count_sensitivity(contract, charge))
    return CountTable(columns, measurement, CountNoise(charge.mechanism, measurement.scale(charge)))


def _domain(column: Column) -> Floats:
    """Return every value that a column may hold, in ascending order."""
    if not column.bounds:
        return np.arange(column.category_count, dtype=np.float64)
    kind, step = type_of(column), column.step or 1
    low, high = kind.ordinary_bounds
    return np.union1d(kind.conform(low + step * np.arange(round((high - low) / step) + 1.0)), column.special or ())
