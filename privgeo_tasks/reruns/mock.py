"""Rows that are made up from a contract and its public layers. The source is never opened."""

import numpy as np
import pyarrow as pa

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.temporal import Temporal
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Column, Contract, Window
from privgeo_tasks.contract.rules import Linear, parse_rule, tests_in
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.projection import LONLAT, parse_crs
from privgeo_tasks.pipeline.stages.ingest import build_frame
from privgeo_tasks.release import geoparquet
from privgeo_tasks.reruns.mock_geometry import mock_geometry
from privgeo_tasks.rules.mending import obey, refuse_if_unsatisfiable
from privgeo_tasks.rules.rulebook import Rulebook
from privgeo_tasks.synthesis.attributes.ruling import Ruling

NOTICE = "Mock rows, which privgeo made up from a contract. They say nothing about any real record."

# What is assumed where the contract declares no domain.
CATEGORY_COUNT = 5
STEP_COUNT = 1000  # numbers run from 0 to this many steps, or to this number if that is more
DAYS_SINCE_1970 = (19_723, 20_088)  # the year 2024

NULL_SHARE = 0.1  # of a nullable column
SPECIAL_SHARE = 0.1  # of a column that has special values


def mock_frame(contract: Contract) -> Frame:
    """Return the frame of a contract's mock rows. With no `source.crs` they are in longitude and latitude."""
    return build_frame(contract, parse_crs(contract.source.crs or LONLAT, "source.crs"))


def mock_rows(
    contract: Contract, window: Window | None, frame: Frame, count: int, rng: np.random.Generator
) -> pa.Table:
    """Make up rows in the release's schema, which obey the contract's bounds, steps and rules."""
    refuse_if_unsatisfiable(Rulebook.of(contract, window))
    assumed = {name: _with_domain(name, column, contract) for name, column in contract.within(window).columns.items()}
    ruling = Ruling.of(contract, window, assumed)
    values = obey(ruling.book, {name: _draw(column, count, rng) for name, column in ruling.columns.items()}, rng)
    arrays = {name: geoparquet.declared(values[name], column) for name, column in ruling.columns.items()}
    if (name := contract.released_time) and isinstance(kind := type_of(ruling.columns[name]), Temporal):
        arrays[name] = kind.to_arrow_within(values[name], contract.released_timezone(name), window)

    shapes = mock_geometry(contract, frame, count, rng)
    arrays |= {name: geoparquet.declared(shapes.areas[name], column) for name, column in frame.area_columns.items()}
    arrays[geoparquet.GEOMETRY] = shapes.encoded
    if end := contract.destination:
        arrays[end.name] = mock_geometry(contract, frame, count, rng).encoded
    columns = {**ruling.columns, **frame.area_columns}
    return pa.table(arrays, geoparquet.schema(columns, frame.source_crs, shapes.types, contract.destination))


def _with_domain(name: str, column: Column, contract: Contract) -> Column:
    """Give a column that has no domain one, which reaches past every number that a rule compares it with."""
    if column.has_domain:
        return column
    if not column.is_ordered:
        return column.model_copy(update={"values": tuple(f"{name} {number + 1}" for number in range(CATEGORY_COUNT))})
    if isinstance(kind := type_of(column), Temporal):
        low, high = (float(day * kind.units_per_day) for day in DAYS_SINCE_1970)
    else:
        low, high = 0.0, STEP_COUNT * max(column.step or 1.0, 1.0)
    tests = (test for rule in contract.rules for test in tests_in(parse_rule(rule, contract.columns)))
    compared = (test for test in tests if isinstance(test, Linear) and list(test.weights) == [name])
    limits, margin = [-test.constant // (test.weights[name] or 1) for test in compared], (high - low) // 10
    bounds = (
        min([low, *(limit - margin for limit in limits if limit < low)]),
        max([high, *(limit + margin for limit in limits if limit >= high)]),
    )
    return column.model_copy(update={"bounds": bounds})


def _draw(column: Column, count: int, rng: np.random.Generator) -> Floats:
    """Draw values evenly over the column's domain, with some special values and nulls where it has those."""
    kind = type_of(column)
    low, high = column.bounds or kind.widest_bounds
    values = np.floor(rng.uniform(low, high + 1, count)) if kind.is_whole else rng.uniform(low, high, count)
    if column.special:
        values = np.where(rng.random(count) < SPECIAL_SHARE, rng.choice(column.special, count), values)
    return np.where(rng.random(count) < NULL_SHARE * column.nullable, np.nan, kind.conform(values))
