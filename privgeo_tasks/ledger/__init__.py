"""The budget ledger, on Postgres or SQLite. All SQL is in this package.

`entries` stores an account's history, `accounts` and `bookings` add it up, and `operations.Ledger` appends to it.
`admission` holds the rules for a new release, with `cap_check` and `window_check`, which need only an `outline`.
`home_check` and `integrity` hold the ledger to the home's `receipts`.
"""

from privgeo_tasks.ledger.accounts import Account
from privgeo_tasks.ledger.bookings import Booking
from privgeo_tasks.ledger.entries import Entry
from privgeo_tasks.ledger.operations import Ledger

__all__ = ["Account", "Booking", "Entry", "Ledger"]
