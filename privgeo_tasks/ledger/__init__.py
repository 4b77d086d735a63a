"""The budget ledger, on Postgres or SQLite. All SQL is in this package."""

from privgeo_tasks.ledger.accounts import Account, Booking
from privgeo_tasks.ledger.entries import Entry
from privgeo_tasks.ledger.operations import Ledger

__all__ = ["Account", "Booking", "Entry", "Ledger"]
