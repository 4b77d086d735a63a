"""The rows of the ledger. An account is a hash chain of entries, all of which are safe to publish."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime, time
from functools import cache
from operator import attrgetter
from typing import Any, Literal

import sqlalchemy as sa

from privgeo_tasks.common import files
from privgeo_tasks.errors import InputError

Kind = Literal[
    "opened", "raised", "reserved", "freed", "charged", "measured", "completed", "judged", "promoted", "withdrawn"
]

WHOLE_ACCOUNT = ""  # the label of entries that belong to no release

_accounts = sa.table("ledger_accounts", sa.column("dataset"))
_entries = sa.table(
    "ledger_entries", *map(sa.column, ("dataset", "number", "recorded_at", "kind", "label", "facts", "hash"))
)
_fingerprints = sa.table("ledger_fingerprints", *map(sa.column, ("dataset", "label", "name", "fingerprint")))


@dataclass(frozen=True)
class Entry:
    """One event in an account's history. Its hash covers its own fields and the hash of the entry before it."""

    dataset: str
    number: int
    recorded_at: str
    kind: Kind
    label: str
    facts: dict[str, Any]
    hash: str

    @property
    def day(self) -> str:
        return self.recorded_at[:10]

    def hash_after(self, previous_hash: str) -> str:
        """Return the hash that this entry must have if it follows `previous_hash`."""
        return files.digest_json(vars(self) | {"hash": previous_hash})


def today() -> str:
    """Return the start of the UTC day. A finer time would show how long a stage took, which depends on the records."""
    return datetime.combine(datetime.now(UTC).date(), time(), UTC).isoformat()


def datasets(connection: sa.Connection) -> list[str]:
    return list(connection.scalars(sa.select(_accounts.c.dataset).order_by(_accounts.c.dataset)))


@dataclass(frozen=True)
class Book:
    """Reads and appends one account's rows, its entries and its fingerprints, inside one transaction."""

    connection: sa.Connection
    dataset: str
    read_only: bool = False
    recorded_at: str = field(default_factory=today)  # of every entry that is appended

    def lock(self) -> None:
        """Hold off every other writer to this account until the transaction ends."""
        create = sa.text("INSERT INTO ledger_accounts (dataset) VALUES (:dataset) ON CONFLICT DO NOTHING")
        self.connection.execute(create, {"dataset": self.dataset})
        self.connection.execute(sa.select(_accounts).filter_by(dataset=self.dataset).with_for_update())

    def entries(self, label: str | None = None) -> list[Entry]:
        """Return the entries, oldest first: all of them, or one label's and those of the whole account."""
        return self._read(*([] if label is None else [_entries.c.label.in_([label, WHOLE_ACCOUNT])]))

    def entries_from(self, number: int, but: Sequence[Kind]) -> list[Entry]:
        """Return the entries from this number on, oldest first, leaving out some kinds."""
        return self._read(_entries.c.number >= number, _entries.c.kind.not_in(but))

    def append(self, kind: Kind, label: str, **facts: Any) -> Entry:
        """Add an entry to the end of the hash chain."""
        newest = sa.select(_entries.c.number, _entries.c.hash).filter_by(dataset=self.dataset)
        number, previous_hash = self.connection.execute(newest.order_by(sa.desc("number")).limit(1)).first() or (0, "")
        text = json.dumps(facts, allow_nan=False)
        entry = Entry(self.dataset, number + 1, self.recorded_at, kind, label, json.loads(text), hash="")
        entry = replace(entry, hash=entry.hash_after(previous_hash))
        self._insert(_entries, [asdict(entry) | {"facts": text}])
        return entry

    def fingerprints(self, label: str) -> dict[str, str]:
        """Return the keyed digests that bind a label to its key, records and measurements. They are not published."""
        query = sa.select(_fingerprints.c.name, _fingerprints.c.fingerprint)
        return dict(self.connection.execute(query.filter_by(dataset=self.dataset, label=label)).all())

    def add_fingerprints(self, label: str, fingerprints: Mapping[str, str]) -> None:
        rows = [
            {"dataset": self.dataset, "label": label, "name": name, "fingerprint": fingerprint}
            for name, fingerprint in fingerprints.items()
        ]
        if rows:
            self._insert(_fingerprints, rows)

    def _read(self, *conditions: sa.ColumnElement[bool]) -> list[Entry]:
        rows = self.connection.execute(sa.select(_entries).filter_by(dataset=self.dataset).where(*conditions))
        parse = cache(json.loads)  # a series repeats the same charges many times
        found = [
            Entry(dataset, number, recorded_at, kind, label, parse(facts), digest)
            for dataset, number, recorded_at, kind, label, facts, digest in rows.all()
        ]
        return sorted(found, key=attrgetter("number"))  # asked to sort, SQLite would pass over the index of labels

    def _insert(self, table: sa.TableClause, rows: Sequence[Mapping[str, Any]]) -> None:
        if self.read_only:
            raise InputError("The replay asked for a measurement that the release did not make.")
        self.connection.execute(sa.insert(table), rows)
