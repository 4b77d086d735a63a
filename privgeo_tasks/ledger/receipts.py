"""Receipts: the files of a home that show what its ledger must hold.

An entry's hash covers every entry before it. So a ledger that holds the entries that a home names is that home's
ledger, or a copy of it that is new enough, wherever either has been moved and whatever its address.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from privgeo_tasks.common import files
from privgeo_tasks.ledger.accounts import Account
from privgeo_tasks.ledger.entries import Entry
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import CERTIFICATE_NAME, INDEX_NAME

UNREADABLE = (OSError, ValueError, KeyError, TypeError)


@dataclass(frozen=True)
class EntryReceipt:
    """A file that names one entry: a certificate, or the home's note of an account's last charge."""

    dataset: str
    path: Path
    number: int
    hash: str


@dataclass(frozen=True)
class LabelReceipt:
    """A file that shows that a label was reserved, and that the `stages` which have checkpoints were paid for."""

    dataset: str
    path: Path
    label: str
    stages: frozenset[str] = frozenset()


Receipt = EntryReceipt | LabelReceipt


def gather(home: Home) -> list[Receipt]:
    """Find the home's receipts. Call this before reading the ledger, since a file is written after its entry."""
    found: list[Receipt] = []
    for path in sorted([*home.releases.glob(f"[!.]*/[!.]*/{CERTIFICATE_NAME}"), *home.receipts.glob("*.json")]):
        with suppress(*UNREADABLE):  # a damaged release is mended by running its label again
            found.append(read_entry_receipt(path))
    for path in sorted(home.releases.glob(f"[!.]*/{INDEX_NAME}")):
        with suppress(*UNREADABLE):
            index = files.read_json(path)
            found += [LabelReceipt(index["dataset"], path, release["label"]) for release in index["releases"]]
    for path in sorted(home.root.glob("work/*/*/allocate/plan.json")):
        work = path.parents[1]
        with suppress(FileNotFoundError):  # a running stage is replacing its folder
            stages = frozenset(file.parent.name for file in work.glob("*/[!.]*") if file.is_file())
            found.append(LabelReceipt(work.parent.name, work, work.name, stages))
    return found


def read_entry_receipt(path: Path) -> EntryReceipt:
    saved = files.read_json(path)
    return EntryReceipt(saved["dataset"], path, saved["ledger_entry"]["number"], saved["ledger_entry"]["hash"])


def unmatched(receipts: Sequence[Receipt], dataset: str, history: Sequence[Entry]) -> Iterator[str]:
    """Yield a sentence for each receipt of `dataset` that its history does not bear out."""
    hashes, account = {entry.number: entry.hash for entry in history}, Account.from_entries(history)
    for receipt in (receipt for receipt in receipts if receipt.dataset == dataset):
        if isinstance(receipt, LabelReceipt):
            if not _is_paid(receipt, account):
                yield f"{receipt.path} holds work that the ledger has no record of."
        elif hashes.get(receipt.number) != receipt.hash:
            yield f"the ledger has no record of entry {receipt.number}, which {receipt.path} names."


def note_last_charge(home: Home, history: Sequence[Entry]) -> None:
    """Leave a receipt that outlasts the account's releases and checkpoints. Training leaves no other.

    A withdrawal counts as a charge does, since a ledger from before it would promote the release again.
    """
    last = next((entry for entry in reversed(history) if entry.kind in ("charged", "withdrawn")), None)
    if last is None:
        return
    path = home.receipts / f"{last.dataset}.json"
    with suppress(*UNREADABLE):
        if read_entry_receipt(path).number >= last.number:
            return
    with suppress(OSError):  # a container cannot write here, so its worker does, before the next stage
        files.write_json(path, {"dataset": last.dataset, "ledger_entry": {"number": last.number, "hash": last.hash}})


def _is_paid(receipt: LabelReceipt, account: Account | None) -> bool:
    booking = account.bookings.get(receipt.label) if account else None
    return booking is not None and all(due in booking.charges for due in booking.plan if due.stage in receipt.stages)
