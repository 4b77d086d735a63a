"""Reading a source's values as a declared column's type. Each depends on the contract and on that value alone."""

from collections.abc import Callable
from typing import get_args

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from privgeo_tasks.columns import type_of
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Column
from privgeo_tasks.contract.source import DateOrder, Source
from privgeo_tasks.readers import spellings, values
from privgeo_tasks.readers.problems import (
    AGAINST_DATE_ORDER,
    AGAINST_DECIMAL,
    CLAMPED,
    MAX_EXAMPLES,
    MISSING,
    NEEDS_DATE_ORDER,
    NEEDS_DECIMAL,
    Problems,
)


def read_coordinates(x: pa.Array, y: pa.Array, source: Source) -> tuple[Floats, Floats, Problems]:
    """Read x and y as numbers, and return them with the problems of the rows in which either is not a number."""
    east, north = values.coordinates(x, source), values.coordinates(y, source)
    problems = problems_of(x, np.isnan(east), values.coordinates, source)
    problems.add(problems_of(y, np.isnan(north) & ~np.isnan(east), values.coordinates, source))
    return east, north, problems


def is_placeholder(x: Floats, y: Floats) -> NDArray[np.bool_]:
    """Which positions are exactly 0, 0, where geocoders put what they cannot place."""
    return np.asarray((x == 0) & (y == 0))


def read_column(array: pa.Array, column: Column, source: Source) -> tuple[Floats | pa.Array, Problems]:
    """Read and clamp a column, and say what was wrong with it. It stays text until its categories are known."""
    source = source.for_column(column)
    if not (column.is_ordered or column.has_domain):
        # NA is also Namibia, so it stays a category in a column that is declared to have no nulls.
        text = values.categories(array, source, spellings.BLANKS if column.nullable else ())
        return text, Problems.at({MISSING: np.flatnonzero(text.is_null().to_numpy(zero_copy_only=False))})
    kind = type_of(column)
    typed = kind.read(array, source)
    problems = problems_of(array, np.isnan(typed), kind.read, source)
    if column.bounds:
        is_beyond = (typed < column.bounds[0]) | (typed > column.bounds[1])
        clamped = np.flatnonzero(is_beyond & ~np.isin(typed, column.special or ()))
        problems = Problems.at(problems.positions | {CLAMPED: clamped}, problems.examples)
    return kind.conform(typed) + 0.0, problems  # -0.0 and 0.0 are one value


def problems_of(
    array: pa.Array, is_unread: NDArray[np.bool_], read: Callable[[pa.Array, Source], Floats], source: Source
) -> Problems:
    """Sort the values that were not read by their cause, which is the key that would have had them read, if any."""
    rows = np.flatnonzero(is_unread)
    if not len(rows):
        return Problems()
    encoded = values.texts(array.take(rows)).dictionary_encode(null_encoding="encode")
    _, firsts, codes = np.unique(encoded.indices.to_numpy(), return_index=True, return_inverse=True)
    distinct, text = array.take(rows[firsts]), encoded.take(firsts).dictionary_decode()

    def is_read_with(key: str, *settings: str | None) -> NDArray[np.bool_]:
        readings = [read(distinct, source.model_copy(update={key: each})) for each in settings]
        return np.asarray(np.isfinite(readings).any(axis=0))

    tests = {
        MISSING: values.is_missing(text, source).to_numpy(zero_copy_only=False) | is_read_with("missing", None),
        AGAINST_DECIMAL if source.decimal else NEEDS_DECIMAL: is_read_with("decimal", "point", "comma"),
        AGAINST_DATE_ORDER if source.date_order else NEEDS_DATE_ORDER: is_read_with("date_order", *get_args(DateOrder)),
    }
    causes = np.select(list(tests.values()), list(tests), "unreadable")
    positions = {cause: rows[(causes == cause)[codes]] for cause in dict.fromkeys(causes.tolist())}
    return Problems.at(positions, text.filter(causes != MISSING)[:MAX_EXAMPLES].to_pylist())
