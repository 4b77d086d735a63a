"""Each label's part of an account, and the indexes by which one release finds the others that concern it."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from fractions import Fraction
from operator import mul
from typing import Any, Literal

from privgeo_tasks.contract.windows import Window
from privgeo_tasks.ledger.entries import Entry
from privgeo_tasks.privacy import accounting
from privgeo_tasks.privacy.accounting import Charge, TrainingCharge
from privgeo_tasks.privacy.filters import Load, Spend

Part = Literal["spent", "held"]  # of a booking's budget


@dataclass
class Booking:
    """One label's part of an account: what it reserved, and what it has since been charged, measured and promoted."""

    label: str
    reserved_at: str
    epsilon: float
    delta: float
    window: Window | None
    terms: dict[str, str]
    plan: list[Charge]
    charges: list[Charge] = field(default_factory=list)
    measurements: list[dict[str, Any]] = field(default_factory=list)
    outputs: dict[str, str] = field(default_factory=dict)  # the digest of each completed stage
    judgements: list[Entry] = field(default_factory=list)
    promoted_files: dict[str, str] = field(default_factory=dict)  # with their digests; none until promotion
    freed: bool = False
    withdrawal: Entry | None = None

    @classmethod
    def reserved_by(cls, entry: Entry) -> "Booking":
        """Return the booking that a label's first entry makes."""
        facts = entry.facts
        return cls(
            label=entry.label,
            reserved_at=entry.recorded_at,
            epsilon=facts["epsilon"],
            delta=facts["delta"],
            window=facts["window"] and Window.parse(*facts["window"]),
            terms=facts["terms"],
            plan=list(map(accounting.load_charge, facts["plan"])),
        )

    @property
    def planned(self) -> Spend:
        return Spend(self.epsilon, self.delta, self.plan)

    @property
    def spent(self) -> Spend:
        return Spend(self.epsilon, self.delta, self.charges)

    @property
    def held(self) -> Spend:
        """What counts against the cap: the whole plan or, once the label is freed, only what it spent."""
        return self.spent if self.freed else self.planned

    @property
    def status(self) -> str:
        if self.withdrawal:
            return "withdrawn"
        if self.promoted_files:
            return "promoted"
        if any(isinstance(charge, TrainingCharge) for charge in self.plan):
            return "training"
        if self.judgements and not self.judgements[-1].facts["passed"]:
            return "blocked"
        return "abandoned" if self.freed else "in progress"

    def apply(self, entry: Entry) -> None:
        """Bring the booking up to date with one more of its entries."""
        match entry.kind:
            case "reserved" | "freed":
                self.freed = entry.kind == "freed"
            case "charged":
                self.charges += map(accounting.load_charge, entry.facts["charges"])
            case "measured":
                self.measurements += entry.facts["measurements"]
            case "completed":
                self.outputs[entry.facts["stage"]] = entry.facts["digest"]
            case "judged":
                self.judgements.append(entry)
            case "promoted":
                self.promoted_files = entry.facts["files"]
            case "withdrawn":
                self.withdrawal = entry


class Bookings(Mapping[str, Booking]):
    """An account's bookings by label, in the order of their reservation. Change one only through `apply`."""

    def __init__(self, bookings: Iterable[Booking] = ()) -> None:
        self._by_label: dict[str, Booking] = {}
        self._by_lower_label: dict[str, str] = {}
        self._positions: dict[str, int] = {}
        self._of_all_time: list[Booking] = []
        self._by_start: list[tuple[datetime, datetime, str]] = []
        self._longest = timedelta()
        self._loads: dict[tuple[Part, float], Counter[Load]] = {}  # kept up to date once they have been asked for
        for booking in bookings:
            self.add(booking)

    def __getitem__(self, label: str) -> Booking:
        return self._by_label[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_label)

    def __len__(self) -> int:
        return len(self._by_label)

    def add(self, booking: Booking) -> None:
        """Add the booking of a new label."""
        label, window = booking.label, booking.window
        self._by_label[label], self._positions[label] = booking, len(self._positions)
        self._by_lower_label.setdefault(label.lower(), label)
        if window:
            insort(self._by_start, (window.start, window.end, label))
            self._longest = max(self._longest, window.end - window.start)
        else:
            self._of_all_time.append(booking)
        self._count(booking, 1)

    def apply(self, entry: Entry) -> None:
        """Bring the bookings up to date with one more entry of a label."""
        if booking := self._by_label.get(entry.label):
            self._count(booking, -1)
            booking.apply(entry)
            self._count(booking, 1)
        else:
            self.add(Booking.reserved_by(entry))

    def position(self, label: str) -> int:
        """Return a label's place in the order of reservation. A new label comes last."""
        return self._positions.get(label, len(self))

    def in_order(self, bookings: Iterable[Booking]) -> list[Booking]:
        """Return some of the bookings in the order of their reservation."""
        return sorted(bookings, key=lambda booking: self.position(booking.label))

    def spelling_of(self, label: str) -> str:
        """Return the label that differs from this one at most in case, or else this one."""
        return self._by_lower_label.get(label.lower(), label)

    def overlapping(self, window: Window | None) -> Iterator[Booking]:
        """Yield the bookings that share an instant with `window`. None is all time."""
        if window is None:
            yield from reversed(self._by_label.values())  # newest first, where `is_superseded` finds its answer
            return
        yield from self._of_all_time
        for place in reversed(range(bisect_left(self._by_start, (window.end,)))):
            start, end, label = self._by_start[place]
            if end > window.start:
                yield self[label]
            elif window.start - start > self._longest:
                return

    def is_superseded(self, booking: Booking) -> bool:
        """Whether a promoted release that was reserved later overlaps this one. Its withdrawal changes nothing."""
        position = self.position(booking.label)
        others = self.overlapping(booking.window)
        return any(other.promoted_files and self.position(other.label) > position for other in others)

    def total(self, part: Part, order: float) -> Load:
        """Return what all the bookings have spent, or hold, at a Rényi order."""
        if (part, order) not in self._loads:
            self._loads[part, order] = Counter(Load.of(getattr(each, part), order) for each in self.values())
        loads = self._loads[part, order]
        # Exact and then rounded once, so it is the very number that `Load.total` gives.
        amounts = zip(*loads, strict=True)
        return Load(*(float(sum(map(mul, map(Fraction, amount), loads.values()))) for amount in amounts))

    def _count(self, booking: Booking, times: int) -> None:
        for (part, order), loads in self._loads.items():
            loads[Load.of(getattr(booking, part), order)] += times
