"""An account's windows, laid out for the ledger page. Positions are shares of the whole span."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from privgeo_tasks.contract import Window

MOST_MARKS = 12


@dataclass(frozen=True)
class Span:
    """A bar of the timeline: adjoining windows of one status, or a gap."""

    left: float
    width: float
    lane: int
    status: str
    dates: str


@dataclass(frozen=True)
class Timeline:
    """The bars of an account's windows, with a lane for each overlap, and the marks of their axis."""

    spans: list[Span]  # the gaps come last, so that a thin one is drawn over its neighbours
    marks: dict[str, float]  # months or years, or the first day if no month starts
    lanes: int

    @classmethod
    def of(cls, statuses: Sequence[tuple[Window, str]], timezone: str) -> "Timeline | None":
        """Lay out the windows. Adjoining ones of one status make one span, so that years of days are a few spans."""
        if not statuses:
            return None
        lanes, gaps = list[list[tuple[Window, str]]](), list[tuple[Window, str]]()
        first = covered_until = min(statuses)[0].start
        for window, status in sorted(statuses, key=lambda item: (item[0].start, item[1] != "promoted")):
            if window.start > covered_until:
                gaps.append((Window(covered_until, window.start), "gap"))
            covered_until = max(covered_until, window.end)
            lane = next((lane for lane in lanes if lane[-1][0].end <= window.start), None)
            if lane is None:
                lanes.append([(window, status)])
            elif (lane[-1][0].end, lane[-1][1]) == (window.start, status):
                lane[-1] = Window(lane[-1][0].start, window.end), status
            else:
                lane.append((window, status))
        length = covered_until - first
        spans = [
            Span((w.start - first) / length, (w.end - w.start) / length, number, status, dates(w, timezone))
            for number, lane in [*enumerate(lanes), (0, gaps)]
            for w, status in lane
        ]
        marks = _marks(Window(first, covered_until), timezone)
        return cls(spans, {text: (moment - first) / length for text, moment in marks.items()}, len(lanes))


def dates(window: Window, timezone: str) -> str:
    """Write a window as local dates, with times unless they are midnight."""
    return " to ".join(f"{moment:%Y-%m-%d %H:%M}".removesuffix(" 00:00") for moment in window.local(timezone))


def _marks(whole: Window, timezone: str) -> dict[str, datetime]:
    """Choose the months or years that label the axis."""
    start, end = whole.local(timezone)
    zone, years = ZoneInfo(timezone), range(start.year, end.year + 1)
    months = [datetime(year, month, 1, tzinfo=zone) for year in years for month in range(1, 13)]
    marks = {f"{month:%b %Y}": month for month in months if start <= month < end}
    if len(marks) > 3 * MOST_MARKS:
        marks = {f"{month:%Y}": month for month in marks.values() if month.month == 1}
    step = max(1, math.ceil(len(marks) / MOST_MARKS))
    return dict(list(marks.items())[::step]) or {f"{start:%Y-%m-%d}": start}
