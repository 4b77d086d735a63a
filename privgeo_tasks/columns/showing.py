"""A column's values as people read them."""

import math
from datetime import timedelta

from privgeo_tasks.common.wording import about
from privgeo_tasks.contract import Column
from privgeo_tasks.contract.columns import EPOCH, TIME_STEPS

LONGEST_LABEL = 80


def format_value(number: float, column: Column, digits: int = 4) -> str:
    """One of a column's values, from its number in `Records`."""
    if column.type == "boolean":
        return "true" if number else "false"
    if column.values:
        text = column.values[int(number)]
        return text if len(text) <= LONGEST_LABEL else f"{text[: LONGEST_LABEL - 1]}…"
    assert column.bounds
    low, high = column.bounds
    if step := TIME_STEPS.get(column.type):
        moment = EPOCH + math.floor(min(max(number, low), high)) * step
        shows_time = column.type == "datetime" and (high - low) * step < timedelta(days=30)
        return moment.isoformat(" ", "minutes") if shows_time else str(moment.date())
    if column.type == "integer" and abs(number) < 1e4:
        return str(round(number))  # years take no comma
    shared_digits = max(0, round(math.log10(max(-low, high) / (high - low))))
    return about(number, digits + shared_digits)


def format_span(low: float, high: float, column: Column) -> str:
    return " to ".join(dict.fromkeys([format_value(low, column), format_value(high, column)]))


def format_bounds(column: Column) -> str:
    """A column's bounds, with no rounding."""
    assert column.bounds
    if column.type in TIME_STEPS:
        moments = (EPOCH + bound * TIME_STEPS[column.type] for bound in column.bounds)
        low, high = (str(moment if column.type == "datetime" else moment.date()) for moment in moments)
    else:  # years take no comma
        low, high = (f"{bound:{',' * (abs(bound) >= 1e4)}}".removesuffix(".0") for bound in column.bounds)
    return f"between {low} and {high}"


def holds_whole_numbers(column: Column) -> bool:
    return column.type != "number"
