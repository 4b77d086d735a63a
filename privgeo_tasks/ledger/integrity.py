"""Finding an entry that was edited or removed, and a ledger that is older than the releases on disk."""

from collections.abc import Iterator, Sequence

from privgeo_tasks import files
from privgeo_tasks.home import Home
from privgeo_tasks.ledger.accounts import Account
from privgeo_tasks.ledger.entries import Entry
from privgeo_tasks.ledger.operations import Ledger

FROM_BACKUP = "The ledger may be an old backup, and would then let that budget be spent twice."


def faults(ledger: Ledger, home: Home) -> Iterator[str]:
    on_disk = {folder.name for kind in ("releases", "work") for folder in (home.root / kind).glob("[!.]*/")}
    for dataset in sorted(on_disk | set(ledger.datasets())):
        history = ledger.history(dataset)
        found = list(_chain_faults(history)) or _disk_faults(history, home, dataset)
        yield from (f"{dataset}: {fault}" for fault in found)


def _chain_faults(history: Sequence[Entry]) -> Iterator[str]:
    number, previous_hash = 0, ""
    for entry in history:
        if entry.number != number + 1:
            yield f"entry {number + 1} is missing."
        elif entry.hash != entry.hash_after(previous_hash):
            yield f"entry {entry.number} was edited."
        number, previous_hash = entry.number, entry.hash


def _disk_faults(history: Sequence[Entry], home: Home, dataset: str) -> Iterator[str]:
    """A chain that is cut short, or rewritten to its end, is still a chain. Certificates and checkpoints show it."""
    hashes = {entry.number: entry.hash for entry in history}
    for path in sorted((home.releases / dataset).glob("[!.]*/certificate.json")):
        try:
            named = files.read_json(path)["ledger_entry"]
            if hashes.get(named["number"]) != named["hash"]:
                yield f"the ledger lacks entry {named['number']}, which {path} names. {FROM_BACKUP}"
        except (ValueError, KeyError, TypeError):
            yield f"{path} is damaged."
    account = Account.from_entries(history)
    for plan_file in sorted((home.root / "work" / dataset).glob("*/allocate/plan.json")):
        work = plan_file.parents[1]
        booking = account and account.bookings.get(work.name)
        unpaid = [charge for charge in booking.plan if charge not in booking.charges] if booking else []
        if not booking or any(files.digest_folder(work / charge.stage) for charge in unpaid):
            yield f"{work} holds work that the ledger has no record of. {FROM_BACKUP}"
    if account and account.held_with([], None) > 1:
        yield "the account is over its cap."
