"""Finding an entry that was edited or removed, and a ledger that is older than the releases on disk."""

from collections.abc import Iterator, Sequence

from privgeo_tasks.errors import InputError
from privgeo_tasks.ledger import home_check, receipts
from privgeo_tasks.ledger.accounts import Account
from privgeo_tasks.ledger.entries import Entry
from privgeo_tasks.ledger.operations import Ledger
from privgeo_tasks.ledger.outline import Outline
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import CERTIFICATE_NAME

FROM_BACKUP = "The ledger may be an old backup, and would then let that budget be spent twice."


def home_faults(home: Home) -> list[str]:
    """Return the faults of the home's ledger. A missing ledger is one."""
    try:
        home_check.refuse_fresh_start(home)
    except InputError as missing:
        return [missing.message]
    with Ledger(home.ledger_url) as ledger:  # `Ledger.of` would stop at the first fault
        return list(faults(ledger, home))


def faults(ledger: Ledger, home: Home) -> Iterator[str]:
    """Yield a sentence for each way in which an account's history is broken or disagrees with the home."""
    held = receipts.gather(home)
    for dataset in sorted({receipt.dataset for receipt in held} | set(ledger.datasets())):
        history = ledger.history(dataset)
        found = list(_chain_faults(history)) or _disk_faults(history, held, home, dataset)
        yield from (f"{dataset}: {fault}" for fault in found)


def _chain_faults(history: Sequence[Entry]) -> Iterator[str]:
    """Yield a sentence for each entry that the hash chain shows to be missing or edited."""
    number, previous_hash = 0, ""
    for entry in history:
        if entry.number != number + 1:
            yield f"entry {number + 1} is missing."
        elif entry.hash != entry.hash_after(previous_hash):
            yield f"entry {entry.number} was edited."
        number, previous_hash = entry.number, entry.hash


def _disk_faults(history: Sequence[Entry], held: Sequence[receipts.Receipt], home: Home, dataset: str) -> Iterator[str]:
    """Yield where the home's files disagree with a history, as they do if its chain was cut short or rewritten."""
    account = Account.from_entries(history)
    outline = Outline(account, list(history))
    yield from (f"{fault} {FROM_BACKUP}" for fault in receipts.unmatched(held, dataset, outline))
    for path in sorted((home.releases / dataset).glob(f"[!.]*/{CERTIFICATE_NAME}")):
        try:
            receipts.read_entry_receipt(path)
        except receipts.UNREADABLE:
            yield f"{path} is damaged."
    for label, booking in account.bookings.items() if account else ():
        copies = [home.releases / dataset / label / CERTIFICATE_NAME, *home.root.glob(f"work/{dataset}/{label}/*/")]
        if booking.withdrawal and any(path.exists() for path in copies):
            yield f"{label!r} is withdrawn, but some of it is still on disk. Run `privgeo withdraw` again."
    if account and account.share_held() > 1:
        yield "the account is over its cap."
