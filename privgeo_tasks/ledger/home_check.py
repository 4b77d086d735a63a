"""Refusing a ledger that is not the home's own, since it would let budget be spent twice."""

from collections.abc import Sequence
from pathlib import Path

from privgeo_tasks.errors import InputError
from privgeo_tasks.ledger import database, receipts
from privgeo_tasks.ledger.outline import Outline
from privgeo_tasks.ledger.receipts import Receipt
from privgeo_tasks.workspace.home import LEDGER_NAME, Home

REMEDY = "Nothing was spent. Set PRIVGEO_LEDGER_URL to the home's own ledger, or restore that ledger's newest backup."
SQLITE_HEADER = b"SQLite format 3\0"


def refuse_fresh_start(home: Home) -> None:
    """Refuse to create a ledger for a home that has had one."""
    if misplaced := _misplaced_ledger(home):
        raise InputError(
            f"An earlier privgeo misread the ? or % in {home.root}, and kept its ledger at {misplaced}. "
            f"Nothing was spent. Move that file to {home.root / LEDGER_NAME}. "
            "If it belongs to another home, give this home another name."
        )
    if database.holds_ledger(home.ledger_url):
        return
    # The ledger is asked for again, since another process may have made it and its first receipts meanwhile.
    if (held := receipts.gather(home)) and not database.holds_ledger(home.ledger_url):
        raise InputError(
            f"There is no ledger at {database.shown(home.ledger_url)}, but {held[0].path} shows that this home has "
            f"used one, whose spending a new ledger would have no record of. {REMEDY}"
        )


def refuse_another(home: Home, held: Sequence[Receipt], dataset: str, outline: Outline) -> None:
    """Refuse a ledger whose account lacks something that the home has a receipt for."""
    if fault := next(receipts.unmatched(held, dataset, outline), None):
        raise InputError(
            f"The ledger at {database.shown(home.ledger_url)} is not the one that this home has used, "
            f"or is an old copy of it: {fault} {REMEDY}"
        )


def _misplaced_ledger(home: Home) -> Path | None:
    """The file that an earlier version made outside the home, by putting the home's path in a URL unescaped."""
    own = home.root / LEDGER_NAME
    if database.sqlite_file(home.ledger_url) != own or own.exists():
        return None
    path = database.sqlite_file(f"sqlite:///{own}")
    if path is None or path == own or not path.is_file():
        return None
    with path.open("rb") as file:
        return path if file.read(len(SQLITE_HEADER)) == SQLITE_HEADER else None
