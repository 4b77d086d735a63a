"""Between instants and local clock times, both as arrays of seconds since 1970 with NaN for none."""

from collections.abc import Callable
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from privgeo_tasks.common.arrays import Floats
from privgeo_tasks.contract import Window
from privgeo_tasks.contract.columns import EARLIEST_S, LATEST_S

OFFSET_STEP_S = 900  # clocks change on quarter hours


def to_instants(clock_s: Floats, timezone: str, fold: int = 0) -> Floats:
    """Return the instants at which a zone's clock shows these times.

    A time that occurs twice, or never, takes the offset from before the change, or with `fold=1` from after it.
    """
    if timezone == "UTC":
        return clock_s
    zone = ZoneInfo(timezone)
    return clock_s - _offsets(clock_s, lambda clock: clock.replace(tzinfo=zone, fold=fold))


def spread_to_instants(clock_s: Floats, timezone: str) -> Floats:
    """Like `to_instants`, but times in an hour that repeats go to its first and second pass in turn."""
    first, second = _passes(clock_s, timezone)
    repeats = second > first
    return np.where(repeats & (np.cumsum(repeats) % 2 == 0), second, first)


def into_window(instants_s: Floats, timezone: str, window: Window) -> Floats:
    """Move each instant that is outside the window to the other pass of its hour, or else to the nearest end."""
    moved = instants_s.copy()
    outside = ~within(instants_s, window)
    for other in _passes(to_clock(instants_s[outside], timezone), timezone):
        moved[outside] = np.where(within(other, window), other, moved[outside])
    return np.clip(moved, window.start.timestamp(), window.end.timestamp() - 1)


def within(instants_s: Floats, window: Window) -> NDArray[np.bool_]:
    return (instants_s >= window.start.timestamp()) & (instants_s < window.end.timestamp())


def to_clock(instants_s: Floats, timezone: str) -> Floats:
    zone = ZoneInfo(timezone)
    return instants_s if timezone == "UTC" else instants_s + _offsets(instants_s, lambda utc: utc.astimezone(zone))


def _passes(clock_s: Floats, timezone: str) -> tuple[Floats, Floats]:
    return to_instants(clock_s, timezone), to_instants(clock_s, timezone, fold=1)


def _offsets(seconds: Floats, in_zone: Callable[[datetime], datetime]) -> Floats:
    # Python's dates end with the years 1 and 9999.
    steps, positions = np.unique(
        np.nan_to_num(seconds).clip(EARLIEST_S, LATEST_S) // OFFSET_STEP_S, return_inverse=True
    )
    epoch = datetime.fromtimestamp(0, UTC)
    offsets = [in_zone(epoch + step).utcoffset() for step in (steps * OFFSET_STEP_S).astype("timedelta64[s]").tolist()]
    return np.array(offsets, "timedelta64[s]").astype(np.float64)[positions]
