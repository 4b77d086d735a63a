"""An account as far as other releases are concerned, kept up to date by reading only its new entries."""

from dataclasses import dataclass, field

from privgeo_tasks.errors import InputError
from privgeo_tasks.ledger.accounts import Account
from privgeo_tasks.ledger.entries import Book, Entry, Kind

DETAILS: tuple[Kind, ...] = ("measured", "completed")  # most entries, which concern only their own label


@dataclass
class Outline:
    """An account whose bookings lack their measurements and outputs, with the entries that it is made of."""

    account: Account | None = None
    entries: list[Entry] = field(default_factory=list)

    def catch_up(self, book: Book) -> None:
        """Add the entries that are new."""
        known = self.entries[-1:]
        found = book.entries_from(known[0].number if known else 0, but=DETAILS)
        if found[: len(known)] != known:
            raise InputError(f"The ledger's account {book.dataset!r} was replaced while in use. Run this again.")
        new = found[len(known) :]
        self.entries += new
        if self.account is None:
            self.account = Account.from_entries(new)
            return
        for entry in new:
            self.account.apply(entry)
