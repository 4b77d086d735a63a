"""An account's windows, laid out for the ledger page. Positions are shares of the whole span."""

from dataclasses import dataclass
from datetime import datetime

from privgeo_tasks.ledger import Account


@dataclass(frozen=True)
class Span:
    left: float
    width: float
    lane: int
    dates: str
    budget_left: float


@dataclass(frozen=True)
class Timeline:
    spans: dict[str, Span]  # by label
    lanes: int
    start: str
    end: str
    timezone: str

    @classmethod
    def of(cls, account: Account) -> "Timeline | None":
        windows = {label: booking.window for label, booking in account.bookings.items() if booking.window}
        if not windows:
            return None
        timezone = account.neighbours.get("time", {}).get("timezone", "UTC")
        first, last = min(windows.values()), max(windows.values(), key=lambda window: window.end)
        length = last.end - first.start
        spans, lane_ends = {}, dict[int, datetime]()
        for label, window in sorted(windows.items(), key=lambda item: item[1].start):
            lane = next((lane for lane, end in lane_ends.items() if end <= window.start), len(lane_ends))
            lane_ends[lane] = window.end
            spans[label] = Span(
                left=(window.start - first.start) / length,
                width=(window.end - window.start) / length,
                lane=lane,
                dates=" to ".join(map(_shown, window.local(timezone))),
                budget_left=account.usage(window).left,
            )
        return cls(spans, len(lane_ends), _shown(first.local(timezone)[0]), _shown(last.local(timezone)[1]), timezone)


def _shown(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
