"""What an account's entries add up to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from privgeo_tasks.contract.windows import Window, overlap
from privgeo_tasks.ledger.entries import Entry
from privgeo_tasks.privacy import accounting
from privgeo_tasks.privacy.accounting import Charge, TrainingCharge
from privgeo_tasks.privacy.filters import Filter, Limit, Load, Spend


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


@dataclass(frozen=True)
class Usage:
    """The shares of the cap that are spent, and reserved but unspent, at the instant where most is held."""

    spent: float
    reserved: float

    @property
    def left(self) -> float:
        return max(0.0, 1 - self.spent - self.reserved)


@dataclass(frozen=True)
class Quote:
    """What a release would take of the cap, and what is held already, as shares of the limit that it comes nearest."""

    limit: Limit
    held: float
    requested: float

    @property
    def left(self) -> float:
        return max(0.0, 1 - self.held)


@dataclass
class Account:
    """One dataset's lifetime cap (ε, δ), and the bookings that count against it."""

    dataset: str
    epsilon: float
    delta: float
    order: float
    neighbours: dict[str, Any]
    parallel_windows: bool
    basic_share: float = 0.0  # accounts that were opened without one have the Rényi rule alone
    bookings: dict[str, Booking] = field(default_factory=dict)  # in the order of their reservation

    @classmethod
    def from_entries(cls, entries: Sequence[Entry]) -> "Account | None":
        """Add up an account's history. Return None if there is none."""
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

    @property
    def filter(self) -> Filter:
        """The privacy filter, which decides whether spending fits the cap."""
        return Filter(self.epsilon, self.delta, self.order, self.basic_share)

    def usage(self, window: Window | None = None) -> Usage:
        """Return how much of the cap is taken in `window`, or in any window if that is None."""
        share, groups = self.filter.share, self._composing(window)
        spent = max(share(self._load(booking.spent for booking in group)) for group in groups)
        return Usage(spent, self.share_held(window) - spent)

    def usage_by_label(self) -> dict[str, Usage]:
        """Return each release's shares. Releases that compose are measured against one limit, so that theirs add up."""
        cap, usages = self.filter, dict[str, Usage]()
        for group in sorted(self._composing(None), key=len):  # so that a release's largest group has the last word
            limit = cap.binding_limit(self._load(booking.held for booking in group))
            for booking in group:
                spent, held = (limit.share(Load.of(spend, self.order)) for spend in (booking.spent, booking.held))
                usages[booking.label] = Usage(spent, held - spent)
        return usages

    def share_held(self, window: Window | None = None) -> float:
        """The share of the cap that is spent or reserved. It is never over 1."""
        return max(map(self.filter.share, self.loads_held(window)))

    def loads_held(self, window: Window | None, without: str | None = None) -> list[Load]:
        """What is spent or reserved at each instant of `window` where that may peak, leaving out one label."""
        groups = self._composing(window)
        return [self._load(booking.held for booking in group if booking.label != without) for group in groups]

    def quote(self, spend: Spend, window: Window | None = None, label: str | None = None) -> Quote:
        """Return what reserving `spend` for `label` would take, at the instant of `window` with least left."""
        cap, more = self.filter, Load.of(spend, self.order)
        held = max(self.loads_held(window, label), key=lambda load: cap.share(Load.total([load, more])))
        limit = cap.binding_limit(Load.total([held, more]))
        return Quote(limit, limit.share(held), limit.share(more))

    def room_for(self, spend: Spend, window: Window | None = None) -> int:
        """Return how many more releases of `spend` would fit."""
        cap, more = self.filter, Load.of(spend, self.order)
        return min(cap.room_for(more, held) for held in self.loads_held(window))

    def current_releases(self) -> list[Booking]:
        """Return the promoted releases that are not withdrawn, and that no later one overlaps."""
        superseded = self.superseded()
        return [held for held in self.bookings.values() if held.status == "promoted" and held.label not in superseded]

    def superseded(self) -> set[str]:
        """The labels, promoted or not, that overlap a promoted release which was reserved after them.

        Withdrawing that release does not bring them back.
        """
        position, labels = {label: number for number, label in enumerate(self.bookings)}, set[str]()
        for group in _coinciding(self.bookings.values(), None):
            newest = max((position[booking.label] for booking in group if booking.promoted_files), default=0)
            labels.update(booking.label for booking in group if position[booking.label] < newest)
        return labels

    def _composing(self, window: Window | None) -> list[list[Booking]]:
        """The groups of releases that one privacy unit in `window` can be in, all at once."""
        bookings = list(self.bookings.values())
        return list(_coinciding(bookings, window)) if self.parallel_windows else [bookings]

    def _load(self, spends: Iterable[Spend]) -> Load:
        return Load.total(Load.of(spend, self.order) for spend in spends)


def _coinciding(bookings: Iterable[Booking], window: Window | None) -> Iterator[list[Booking]]:
    """Yield each group of bookings that cover one instant, among those that overlap `window`.

    Spending can peak only where a window starts, so there is a group for each start, and one for those of all time.
    """
    relevant = [booking for booking in bookings if overlap(booking.window, window)]
    always = [booking for booking in relevant if booking.window is None]
    yield always
    begun: list[tuple[Window, Booking]] = []
    for covered, booking in sorted(((held.window, held) for held in relevant if held.window), key=lambda pair: pair[0]):
        begun = [*(pair for pair in begun if pair[0].end > covered.start), (covered, booking)]
        yield [*always, *(held for _, held in begun)]
