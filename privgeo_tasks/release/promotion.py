"""Publishing a release in one rename, and keeping the index that downstream jobs read."""

import shutil
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from privgeo_tasks.common import files
from privgeo_tasks.errors import InputError
from privgeo_tasks.ledger import Account, Booking, Ledger
from privgeo_tasks.release import exports
from privgeo_tasks.release.boundary import write_boundary
from privgeo_tasks.release.certificate import make_certificate
from privgeo_tasks.release.reading import WrittenRelease
from privgeo_tasks.release.tables import write_tables
from privgeo_tasks.workspace.job import CERTIFICATE_NAME, DATA_NAME, INDEX_NAME, Job, release_digests

REPORT_NAME = "report.html"
INDEX_FORMAT = 1

Render = Callable[[Job, dict[str, Any]], str]  # from a certificate to report.html


def publish(job: Job, account: Account, booking: Booking, render_report: Render) -> dict[str, str]:
    """Write the release's folder, and return the digest of each file."""
    release = WrittenRelease.of(job)
    _refuse_to_replace_another(job, booking, files.digest_file(release.path))
    job.release.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{job.label}~"
    for abandoned in job.release.parent.glob(f"{prefix}*"):
        files.remove_folder(abandoned)
    with tempfile.TemporaryDirectory(dir=job.release.parent, prefix=prefix) as scratch:
        draft = Path(scratch, "draft")
        with files.atomic(draft / DATA_NAME) as copy:
            shutil.copyfile(release.path, copy)
        write_tables(job, release.frame, draft)
        write_boundary(release.frame, draft)
        left_out = exports.write(job.contract, release.frame, draft / DATA_NAME)
        certificate = make_certificate(job, account, booking, release_digests(draft))
        certificate |= {"exports_left_out": left_out} if left_out else {}
        files.write_text(draft / REPORT_NAME, render_report(job, certificate))
        files.write_json(draft / CERTIFICATE_NAME, certificate | {"sha256": release_digests(draft)})
        digests = release_digests(draft)
        if job.release.exists():
            # Whatever someone else has saved beside the release stays there.
            ours = partial(_among, {job.release / name for name in (*digests, *booking.promoted_files)})
            shutil.copytree(job.release, draft, symlinks=True, ignore=ours, dirs_exist_ok=True)
            job.release.rename(Path(scratch, "replaced"))
        draft.rename(job.release)
    return digests


def record(job: Job, ledger: Ledger, digests: Mapping[str, str]) -> None:
    """Enter the promotion in the ledger, and rewrite the dataset's index."""
    ledger.promote(job, digests, partial(write_index, job.release.parent))


def _among(paths: set[Path], folder: str, names: list[str]) -> list[str]:
    return [name for name in names if Path(folder, name) in paths]


def _refuse_to_replace_another(job: Job, booking: Booking, data_digest: str) -> None:
    """A folder that this label has not yet promoted is ours only if a crash left it, and then its data is the same."""
    existing = job.release / DATA_NAME
    if not booking.promoted_files and existing.exists() and files.digest_file(existing) != data_digest:
        raise InputError(f"{job.release} holds a release that this ledger did not make. Move it away, and run again.")


def write_index(folder: Path, account: Account) -> None:
    """Write index.json, which lists the dataset's current releases and names the others."""
    current = sorted(account.current_releases(), key=lambda booking: booking.window.as_text() if booking.window else [])
    labels = {booking.label for booking in current}
    releases = [
        {
            "label": booking.label,
            "start": booking.window and booking.window.start.isoformat(),
            "end": booking.window and booking.window.end.isoformat(),
            "epsilon": booking.epsilon,
            "delta": booking.delta,
            "data": f"{booking.label}/{DATA_NAME}",
            "sha256": booking.promoted_files[DATA_NAME],
        }
        for booking in current
    ]
    superseded = [
        label for label, booking in account.bookings.items() if booking.status == "promoted" and label not in labels
    ]
    index = {"format": INDEX_FORMAT, "dataset": account.dataset, "releases": releases, "superseded": superseded}
    if withdrawn := [
        label for label, booking in account.bookings.items() if booking.withdrawal and booking.promoted_files
    ]:
        index["withdrawn"] = withdrawn
    files.write_json(folder / INDEX_NAME, index)
