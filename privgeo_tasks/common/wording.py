"""Numbers as people read them, for pages and for the terminal."""

import math


def about(number: float, digits: int = 2) -> str:
    """A number to a few significant digits, with no exponent at everyday sizes."""
    rounded = float(f"{number:.{digits}g}") + 0.0
    if rounded and not 1e-4 <= abs(rounded) < 1e15:
        return f"{rounded:.{digits}g}"
    return f"{rounded:,.15g}"


def percent(share: float) -> str:
    """A share as a percentage. Only none reads as 0, and only all as 100."""
    if 0 < share < 0.0005 or 0.9995 <= share < 1 - 1e-9:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.{1 if abs(share) < 0.0995 or 0.99 < share < 0.9995 else 0}%}"


def length(metres: float) -> str:
    return f"{about(metres / 1000)} km" if metres >= 995 else f"{about(metres)} m"


def best_guesses(epsilon: float, delta: float) -> int:
    """How often in 100, at most, anyone picks the true one of two neighbouring inputs that were equally likely.

    The two errors of any test sum to at least 2(1 − δ)/(1 + e^ε) (Kairouz, Oh and Viswanath 2015, Theorem 2.1).
    """
    return math.ceil(100 * (1 - (1 - delta) / (1 + math.exp(epsilon))))
