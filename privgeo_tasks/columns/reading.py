"""Reading a source's values as a declared column's type. Each depends on the contract and on that value alone."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import get_args

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Column, clocks
from privgeo_tasks.contract.source import DateOrder, DecimalMark, Source
from privgeo_tasks.readers import spellings
from privgeo_tasks.readers.problems import CLAMPED, MAX_EXAMPLES, MISSING, NEEDS_DATE_ORDER, NEEDS_DECIMAL, Problems
from privgeo_tasks.readers.values import DAY_S, by_distinct_value, identifiers, instants, numbers, texts


def read_coordinates(x: pa.Array, y: pa.Array, source: Source) -> tuple[Floats, Floats, Problems]:
    """With the problems of the rows in which either is not a number."""
    east, north = numbers(x, source), numbers(y, source)
    problems = _problems(x, np.isnan(east), "number", source)
    problems.add(_problems(y, np.isnan(north) & ~np.isnan(east), "number", source))
    return east, north, problems


def read_column(array: pa.Array, column: Column, source: Source) -> tuple[Floats | pa.Array, Problems]:
    """The column as `Records` holds it (or as text, until its categories are known), and what was wrong with it."""
    if column.type == "category" and column.values is None:
        text = identifiers(array)
        return text, Problems.at({MISSING: np.flatnonzero(text.is_null().to_numpy(zero_copy_only=False))})
    values = _read(array, column, source)
    problems = _problems(array, np.isnan(values), column.type, source)
    if column.bounds:
        clamped = np.flatnonzero((values < column.bounds[0]) | (values > column.bounds[1]))
        problems = Problems.at(problems.positions | {CLAMPED: clamped}, problems.examples)
        values = np.clip(values, *column.bounds)
    return values + 0.0, problems  # -0.0 and 0.0 are one value


def _read(array: pa.Array, column: Column, source: Source) -> Floats:
    match column.type:
        case "number":
            return numbers(array, source)
        case "integer":
            return np.rint(numbers(array, source))
        case "boolean":
            return by_distinct_value(array, lambda text: spellings.BOOLEANS.get(spellings.loosened(text))).ravel()
        case "category":
            return by_distinct_value(array, _category_finder(column.values or ())).ravel()
        case "date" | "datetime":
            timezone = column.timezone or "UTC"
            clock_s = clocks.to_clock(instants(array, timezone, source), timezone)
            return clock_s // DAY_S if column.type == "date" else clock_s


def _problems(array: pa.Array, is_unusable: NDArray[np.bool_], kind: str, source: Source) -> Problems:
    encoded = texts(array.filter(is_unusable)).fill_null("").dictionary_encode()
    distinct = encoded.dictionary.to_pylist()
    causes = np.array([_cause(text, kind, source) if text else MISSING for text in distinct], object)
    rows, codes = np.flatnonzero(is_unusable), encoded.indices.to_numpy()
    positions = {cause: rows[(causes == cause)[codes]] for cause in dict.fromkeys(causes)}
    examples = [text for text, cause in zip(distinct, causes, strict=True) if cause != MISSING]
    return Problems.at(positions, examples[:MAX_EXAMPLES])


def _cause(text: str, kind: str, source: Source) -> str:
    if spellings.folded(text) in spellings.BLANKS:
        return MISSING
    if kind in ("number", "integer") and spellings.number(text, source.decimal) is None:
        if any(spellings.number(text, mark) is not None for mark in get_args(DecimalMark)):
            return NEEDS_DECIMAL
    elif kind in ("date", "datetime") and spellings.moment(text, source.date_order) is None:  # noqa: SIM102
        if any(spellings.moment(text, order) for order in get_args(DateOrder)):
            return NEEDS_DATE_ORDER
    return "unreadable"


def _category_finder(declared: Sequence[str]) -> Callable[[str], int | None]:
    """An exact match wins. Failing that, spaces, case and a trailing .0 are overlooked, where that is unambiguous."""
    exact = {value: code for code, value in enumerate(declared)}
    loose = [spellings.loosened(value) for value in declared]
    repeats = Counter(loose)
    near = {value: code for code, value in enumerate(loose) if repeats[value] == 1}
    return lambda text: exact.get(text, exact.get(text.strip(), near.get(spellings.loosened(text))))
