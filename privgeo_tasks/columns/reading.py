"""Reading a source's values as a declared column's type. Each depends on the contract and on that value alone."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from privgeo_tasks.columns import type_of
from privgeo_tasks.columns.column_type import ColumnType
from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Column
from privgeo_tasks.contract.source import Source
from privgeo_tasks.readers import spellings
from privgeo_tasks.readers.problems import CLAMPED, MAX_EXAMPLES, MISSING, Problems
from privgeo_tasks.readers.values import identifiers, texts

COORDINATE = type_of(Column(type="number"))


def read_coordinates(x: pa.Array, y: pa.Array, source: Source) -> tuple[Floats, Floats, Problems]:
    """Read x and y as numbers, and return them with the problems of the rows in which either is not a number."""
    east, north = COORDINATE.read(x, source), COORDINATE.read(y, source)
    problems = _problems(x, np.isnan(east), COORDINATE, source)
    problems.add(_problems(y, np.isnan(north) & ~np.isnan(east), COORDINATE, source))
    return east, north, problems


def read_column(array: pa.Array, column: Column, source: Source) -> tuple[Floats | pa.Array, Problems]:
    """Read and clamp a column, and say what was wrong with it. It stays text until its categories are known."""
    if not (column.is_ordered or column.has_domain):
        text = identifiers(array)
        return text, Problems.at({MISSING: np.flatnonzero(text.is_null().to_numpy(zero_copy_only=False))})
    kind = type_of(column)
    values = kind.read(array, source)
    problems = _problems(array, np.isnan(values), kind, source)
    if column.bounds:
        clamped = np.flatnonzero((values < column.bounds[0]) | (values > column.bounds[1]))
        problems = Problems.at(problems.positions | {CLAMPED: clamped}, problems.examples)
        values = np.clip(values, *column.bounds)
    return values + 0.0, problems  # -0.0 and 0.0 are one value


def _problems(array: pa.Array, is_unusable: NDArray[np.bool_], kind: ColumnType, source: Source) -> Problems:
    """Sort the values that were not read by their cause."""
    encoded = texts(array.filter(is_unusable)).fill_null("").dictionary_encode()
    distinct = encoded.dictionary.to_pylist()
    causes = np.array([_cause(text, kind, source) for text in distinct], object)
    rows, codes = np.flatnonzero(is_unusable), encoded.indices.to_numpy()
    positions = {cause: rows[(causes == cause)[codes]] for cause in dict.fromkeys(causes)}
    examples = [text for text, cause in zip(distinct, causes, strict=True) if cause != MISSING]
    return Problems.at(positions, examples[:MAX_EXAMPLES])


def _cause(text: str, kind: ColumnType, source: Source) -> str:
    if spellings.folded(text) in spellings.BLANKS:
        return MISSING
    return kind.ambiguity(text, source) or "unreadable"
