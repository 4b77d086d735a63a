"""Numbers as people read them, for pages and for the terminal."""

import math
from datetime import timedelta

from privgeo_tasks.contract import Column
from privgeo_tasks.contract.columns import EPOCH, TIME_STEPS

LONGEST_LABEL = 80


def about(number: float, digits: int = 2) -> str:
    """To a few significant digits, with no exponent at everyday sizes."""
    rounded = float(f"{number:.{digits}g}") + 0.0
    if rounded and not 1e-4 <= abs(rounded) < 1e15:
        return f"{rounded:.{digits}g}"
    return f"{rounded:,.15g}"


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.{1 if abs(share) < 0.0995 else 0}%}"


def length(metres: float) -> str:
    return f"{about(metres / 1000)} km" if metres >= 995 else f"{about(metres)} m"


def best_guesses(epsilon: float, delta: float) -> int:
    """How often in 100, at most, anyone picks the true one of two neighbouring inputs that were equally likely.

    The two errors of any test sum to at least 2(1 − δ)/(1 + e^ε) (Kairouz, Oh and Viswanath 2015, Theorem 2.1).
    """
    return math.ceil(100 * (1 - (1 - delta) / (1 + math.exp(epsilon))))


def value(number: float, column: Column, digits: int = 4) -> str:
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


def span(low: float, high: float, column: Column) -> str:
    return " to ".join(dict.fromkeys([value(low, column), value(high, column)]))


def bounds(column: Column) -> str:
    """A column's bounds, with no rounding."""
    assert column.bounds
    if column.type in TIME_STEPS:
        moments = (EPOCH + bound * TIME_STEPS[column.type] for bound in column.bounds)
        low, high = (str(moment if column.type == "datetime" else moment.date()) for moment in moments)
    else:  # years take no comma
        low, high = (f"{bound:{',' * (abs(bound) >= 1e4)}}".removesuffix(".0") for bound in column.bounds)
    return f"between {low} and {high}"


def is_whole(column: Column) -> bool:
    return column.type != "number"
