"""A range of a column's values, as people read it."""

from privgeo_tasks.columns import type_of
from privgeo_tasks.contract import Column


def format_span(low: float, high: float, column: Column) -> str:
    """Write "low to high" briefly, or only one of them if they look alike."""
    return " to ".join(dict.fromkeys(map(type_of(column).format_value, (low, high))))


def format_bounds(column: Column) -> str:
    """Write a column's bounds, with no rounding, and its step and special values."""
    kind = type_of(column)
    low, high = map(kind.format_exactly, kind.bounds)
    step = f", in steps of {kind.format_exactly(column.step)}" if column.step else ""
    special = f", apart from {' and '.join(map(kind.format_exactly, column.special))}" if column.special else ""
    return f"between {low} and {high}{step}{special}"
