"""What an account's entries add up to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from privgeo_tasks.contract.windows import Window
from privgeo_tasks.ledger.bookings import Booking, Bookings, Part
from privgeo_tasks.ledger.entries import Entry
from privgeo_tasks.privacy.filters import Filter, Limit, Load, Spend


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
    bookings: Bookings = field(default_factory=Bookings)

    @classmethod
    def from_entries(cls, entries: Sequence[Entry]) -> "Account | None":
        """Add up an account's history. Return None if there is none."""
        if not entries:
            return None
        account = cls(entries[0].dataset, **entries[0].facts)
        for entry in entries[1:]:
            account.apply(entry)
        return account

    def apply(self, entry: Entry) -> None:
        """Bring the account up to date with one more entry."""
        if entry.kind == "raised":
            self.epsilon, self.delta = entry.facts["epsilon"], entry.facts["delta"]
        else:
            self.bookings.apply(entry)

    def with_only(self, bookings: Iterable[Booking]) -> "Account":
        """Return a copy of the account that has these bookings."""
        return replace(self, bookings=Bookings(bookings))

    @property
    def filter(self) -> Filter:
        """The privacy filter, which decides whether spending fits the cap."""
        return Filter(self.epsilon, self.delta, self.order, self.basic_share)

    def usage(self, window: Window | None = None) -> Usage:
        """Return how much of the cap is taken in `window`, or in any window if that is None."""
        spent = max(map(self.filter.share, self._loads("spent", window)))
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
        return self._loads("held", window, without)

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
        return {label for label, booking in self.bookings.items() if self.bookings.is_superseded(booking)}

    def _loads(self, part: Part, window: Window | None, without: str | None = None) -> list[Load]:
        if not self.parallel_windows and without not in self.bookings:
            return [self.bookings.total(part, self.order)]
        groups = self._composing(window)
        return [self._load(getattr(each, part) for each in group if each.label != without) for group in groups]

    def _composing(self, window: Window | None) -> list[list[Booking]]:
        """The groups of releases that one privacy unit in `window` can be in, all at once."""
        if self.parallel_windows:
            return list(_coinciding(self.bookings.in_order(self.bookings.overlapping(window))))
        return [list(self.bookings.values())]

    def _load(self, spends: Iterable[Spend]) -> Load:
        return Load.total(Load.of(spend, self.order) for spend in spends)


def _coinciding(bookings: Sequence[Booking]) -> Iterator[list[Booking]]:
    """Yield each group of bookings that cover one instant.

    Spending can peak only where a window starts, so there is a group for each start, and one for those of all time.
    """
    always = [booking for booking in bookings if booking.window is None]
    yield always
    begun: list[tuple[Window, Booking]] = []
    for covered, booking in sorted(((held.window, held) for held in bookings if held.window), key=lambda pair: pair[0]):
        begun = [*(pair for pair in begun if pair[0].end > covered.start), (covered, booking)]
        yield [*always, *(held for _, held in begun)]
