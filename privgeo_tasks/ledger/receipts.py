"""Receipts: the files of a home that show what its ledger must hold.

An entry's hash covers every entry before it. So a ledger that holds the entries that a home names is that home's
ledger, or a copy of it that is new enough, wherever either has been moved and whatever its address.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from privgeo_tasks.common import files
from privgeo_tasks.ledger.accounts import Account
from privgeo_tasks.ledger.bookings import Booking, Bookings
from privgeo_tasks.ledger.entries import Entry
from privgeo_tasks.ledger.outline import Outline
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import CERTIFICATE_NAME, INDEX_NAME

CERTIFICATE_END_BYTES = 2048  # which hold its ledger entry, unless the release has very many files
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


def gather(home: Home, known: Mapping[str, Account | None] | None = None) -> list[Receipt]:
    """Find the home's receipts, passing quickly over those that the `known` accounts are seen to bear out.

    Read the ledger after this call, since a file is written after its entry.
    """
    bookings = defaultdict(Bookings, {name: account.bookings for name, account in (known or {}).items() if account})
    found: list[Receipt] = []
    certificates = [
        home.releases / dataset / label / CERTIFICATE_NAME
        for dataset, label in files.folders_below(home.releases, depth=2)
        if not _names_judgement(home.releases, dataset, bookings[dataset].get(label))
    ]
    for path in sorted([*certificates, *home.receipts.glob("*.json")]):
        with suppress(*UNREADABLE):  # a damaged release is mended by running its label again
            found.append(read_entry_receipt(path))
    for path in sorted(home.releases.glob(f"[!.]*/{INDEX_NAME}")):
        with suppress(*UNREADABLE):
            index = files.read_json(path)
            dataset, labels = index["dataset"], [release["label"] for release in index["releases"]]
            found += [LabelReceipt(dataset, path, label) for label in labels if label not in bookings[dataset]]
    for dataset, label in files.folders_below(home.root / "work", depth=2):
        booking = bookings[dataset].get(label)
        if booking and set(booking.plan) <= set(booking.charges):  # whatever its folder holds is paid for
            continue
        work = home.root / "work" / dataset / label
        with suppress(FileNotFoundError, PermissionError):  # a running stage is replacing its folder
            if (work / "allocate" / "plan.json").exists():
                stages = frozenset(file.parent.name for file in work.glob("*/[!.]*") if file.is_file())
                found.append(LabelReceipt(dataset, work, label, stages))
    return found


def _names_judgement(releases: Path, dataset: str, booking: Booking | None) -> bool:
    """Whether a label's certificate names its last judgement, as we write it. Parsing it takes ten times as long."""
    if not (booking and booking.judgements):
        return False
    entry = booking.judgements[-1]
    named = f'"ledger_entry": {{\n    "number": {entry.number},\n    "hash": "{entry.hash}"'
    with suppress(OSError), open(f"{releases}/{dataset}/{booking.label}/{CERTIFICATE_NAME}", "rb", 0) as file:  # noqa: PTH123
        file.seek(-CERTIFICATE_END_BYTES, os.SEEK_END)
        return named.encode() in file.read(CERTIFICATE_END_BYTES)
    return False


def read_entry_receipt(path: Path) -> EntryReceipt:
    saved = files.read_json(path)
    return EntryReceipt(saved["dataset"], path, saved["ledger_entry"]["number"], saved["ledger_entry"]["hash"])


def unmatched(receipts: Sequence[Receipt], dataset: str, outline: Outline) -> Iterator[str]:
    """Yield a sentence for each receipt of `dataset` that its outline does not bear out."""
    hashes, account = {entry.number: entry.hash for entry in outline.entries}, outline.account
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
