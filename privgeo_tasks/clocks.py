"""Between instants and local clock times, both as arrays of seconds since 1970 with NaN for none."""

from collections.abc import Callable
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np

from privgeo_tasks.measurements.records import Floats

OFFSET_STEP_S = 900  # clocks change on quarter hours


def to_instants(clock_s: Floats, timezone: str) -> Floats:
    """A clock time that occurs twice, or never, takes the offset from before the change."""
    zone = ZoneInfo(timezone)
    return clock_s if timezone == "UTC" else clock_s - _offsets(clock_s, lambda clock: clock.replace(tzinfo=zone))


def to_clock(instants_s: Floats, timezone: str) -> Floats:
    zone = ZoneInfo(timezone)
    return instants_s if timezone == "UTC" else instants_s + _offsets(instants_s, lambda utc: utc.astimezone(zone))


def _offsets(seconds: Floats, in_zone: Callable[[datetime], datetime]) -> Floats:
    steps, positions = np.unique(np.nan_to_num(seconds) // OFFSET_STEP_S, return_inverse=True)
    epoch = datetime.fromtimestamp(0, UTC)
    offsets = [in_zone(epoch + step).utcoffset() for step in (steps * OFFSET_STEP_S).astype("timedelta64[s]").tolist()]
    return np.array(offsets, "timedelta64[s]").astype(np.float64)[positions]
