"""Withdrawing a release: it leaves the index and the disk for good, and its charges stay."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from filelock import FileLock

from privgeo_tasks.common import files
from privgeo_tasks.errors import InputError
from privgeo_tasks.ledger import Booking, Ledger, receipts
from privgeo_tasks.release.promotion import write_index
from privgeo_tasks.workspace.home import Home, replicates_folder
from privgeo_tasks.workspace.job import CERTIFICATE_NAME, DATA_NAME, LOCK_NAME, checked_label, pinned_file


def withdraw(home: Home, dataset: str, label: str, reason: str) -> list[Path]:
    """Withdraw a release, and return the files of other people's that were left in its folder.

    The ledger is told first, so after a crash nothing can promote the release again, and a repeat finishes the work.
    """
    contract_copy = pinned_file(home, checked_label(dataset), checked_label(label))
    work, releases = contract_copy.parent, home.releases / dataset
    with Ledger.of(home) as ledger:
        account = ledger.account(dataset)
        if not account or label not in account.bookings or not (work.exists() or releases.exists()):
            raise InputError(f"{home.root} has no release {label!r} of {dataset!r}. `privgeo ledger` lists them.")
        work.mkdir(parents=True, exist_ok=True)
        with FileLock(work / LOCK_NAME):  # a stage that is running finishes first
            booking = ledger.withdraw(dataset, label, reason, partial(write_index, releases))
            _remove_release(releases / label, booking)
            for path in set(work.iterdir()) - {contract_copy, work / LOCK_NAME}:
                files.remove_folder(path) if path.is_dir() else path.unlink()
            for kind in ("snapshots", "diagnostics"):  # the comparison page holds a copy too
                files.remove_folder(home.root / kind / dataset / label)
    return sorted((releases / label).glob("*"))


def _remove_release(folder: Path, booking: Booking) -> None:
    """Remove what privgeo wrote in a release's folder, any draft of it, and this user's replicates of it."""
    if digest := booking.promoted_files.get(DATA_NAME):
        files.remove_folder(replicates_folder(digest))
    for draft in folder.parent.glob(f".{folder.name}~*"):
        files.remove_folder(draft)
    names = set(booking.promoted_files)
    with suppress(*receipts.UNREADABLE):  # a crash can leave files that the ledger has not yet seen promoted
        names |= files.read_json(folder / CERTIFICATE_NAME)["sha256"].keys()
    written = [path for path in folder.rglob("*") if path.relative_to(folder).as_posix() in names - {CERTIFICATE_NAME}]
    for path in [*written, folder / CERTIFICATE_NAME]:
        path.unlink(missing_ok=True)
    for emptied in sorted(folder.glob("**/"), reverse=True):
        with suppress(OSError):
            emptied.rmdir()
