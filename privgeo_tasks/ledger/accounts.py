"""What an account's entries add up to."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from privgeo_tasks.contract.windows import Window, overlap
from privgeo_tasks.ledger.entries import Entry
from privgeo_tasks.privacy import accounting
from privgeo_tasks.privacy.accounting import Charge, TrainingCharge


@dataclass
class Booking:
    """One label's history."""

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

    @property
    def held(self) -> list[Charge]:
        return self.charges if self.freed else self.plan

    @property
    def status(self) -> str:
        if self.promoted_files:
            return "promoted"
        if any(isinstance(charge, TrainingCharge) for charge in self.plan):
            return "training"
        if self.judgements and not self.judgements[-1].facts["passed"]:
            return "blocked"
        return "abandoned" if self.freed else "in progress"

    def apply(self, entry: Entry) -> None:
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


@dataclass(frozen=True)
class Usage:
    """Shares of the cap, at the instant where most is held."""

    spent: float
    reserved: float

    @property
    def left(self) -> float:
        return max(0.0, 1 - self.spent - self.reserved)


@dataclass
class Account:
    dataset: str
    epsilon: float
    delta: float
    order: float
    neighbours: dict[str, Any]
    parallel_windows: bool
    bookings: dict[str, Booking] = field(default_factory=dict)  # in the order of their reservation

    @classmethod
    def from_entries(cls, entries: Sequence[Entry]) -> "Account | None":
        if not entries:
            return None
        account = cls(entries[0].dataset, **entries[0].facts)
        for entry in entries[1:]:
            facts = entry.facts
            if entry.kind == "raised":
                account.epsilon, account.delta = facts["epsilon"], facts["delta"]
            elif entry.label in account.bookings:
                account.bookings[entry.label].apply(entry)
            else:
                account.bookings[entry.label] = Booking(
                    label=entry.label,
                    reserved_at=entry.recorded_at,
                    epsilon=facts["epsilon"],
                    delta=facts["delta"],
                    window=facts["window"] and Window.parse(*facts["window"]),
                    terms=facts["terms"],
                    plan=list(map(accounting.load_charge, facts["plan"])),
                )
        return account

    def share_of(self, charges: Sequence[Charge]) -> float:
        """How much of the cap one release's charges take."""
        return max(self._shares(charges))

    def usage(self, window: Window | None = None) -> Usage:
        spent = self._peak(lambda booking: booking.charges, window)
        return Usage(spent, self._peak(lambda booking: booking.held, window) - spent)

    def held_with(self, plan: Sequence[Charge], window: Window | None, label: str | None = None) -> float:
        """The share of the cap that would be held if `label` reserved `plan`. Over 1, it does not fit."""
        return self._peak(lambda booking: [] if booking.label == label else booking.held, window, plan)

    def room_for(self, plan: Sequence[Charge], window: Window | None = None) -> int:
        """How many more releases with this plan would fit."""
        loads = self._loads(lambda booking: booking.held, window)
        needs = self._shares(plan)
        fits = [(1 - held) / need for load in loads for held, need in zip(load, needs, strict=True) if need > 0]
        return max(0, math.floor(min(fits, default=0)))

    def current_releases(self) -> list[Booking]:
        """Promoted releases that no later one overlaps."""
        promoted = [booking for booking in self.bookings.values() if booking.promoted_files]
        return [
            booking
            for position, booking in enumerate(promoted)
            if not any(overlap(booking.window, later.window) for later in promoted[position + 1 :])
        ]

    def _shares(self, charges: Sequence[Charge]) -> tuple[float, float]:
        """Of the cap's RDP capacity, and of its additive δ."""
        if not charges:
            return 0.0, 0.0
        capacity = max(accounting.capacity(self.epsilon, self.delta, self.order), 1e-12)
        additive_capacity = self.delta * accounting.ADDITIVE_SHARE
        return accounting.total_cost(charges, self.order) / capacity, accounting.total_delta(
            charges
        ) / additive_capacity

    def _peak(
        self, charges_of: Callable[[Booking], list[Charge]], window: Window | None, more: Sequence[Charge] = ()
    ) -> float:
        added = self._shares(more)
        return max(max(_add([load, added])) for load in self._loads(charges_of, window))

    def _loads(self, charges_of: Callable[[Booking], list[Charge]], window: Window | None) -> list[tuple[float, ...]]:
        """The summed shares at each instant of `window` where they may peak: outside all windows, and at each start."""
        shares = [
            (booking.window if self.parallel_windows else None, self._shares(charges_of(booking)))
            for booking in self.bookings.values()
        ]
        always = [share for covered, share in shares if covered is None]
        timed = [(covered, share) for covered, share in shares if covered and overlap(covered, window)]
        instants = {max(covered.start, (window or covered).start) for covered, _ in timed}
        return [_add(always)] + [
            _add([*always, *(share for covered, share in timed if covered.start <= instant < covered.end)])
            for instant in instants
        ]


def _add(shares: Iterable[tuple[float, ...]]) -> tuple[float, ...]:
    return tuple(math.fsum(column) for column in zip((0.0, 0.0), *shares, strict=True))
