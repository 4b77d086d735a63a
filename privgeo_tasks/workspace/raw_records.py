"""The one rule for records on disk, and their removal.

Records lie under snapshots/ and nowhere else: in a scratch folder, while the process that made it lives; or as the
frozen snapshot of a label that has begun, until it is scored.
"""

import secrets
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from filelock import FileLock

from privgeo_tasks.common import files
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import FROZEN, LOCK_NAME, Job, pinned_file

WAIT_FOR_ALLOCATE_S = 86_400  # on Airflow no process lives between `ingest` and `allocate`
SERIES = "_series"  # which no label can be
FROZE = "froze"  # marks the scratch folder of the process that froze the snapshot beside it

current_scratch: ContextVar[Path | None] = ContextVar("current_scratch", default=None)


@contextmanager
def scratch(job: Job) -> Iterator[Path]:
    """A private folder that is removed at the end of the block, on SIGTERM, or by the next `sweep` after a kill."""
    if outer := current_scratch.get():
        with tempfile.TemporaryDirectory(dir=outer) as inner:
            yield Path(inner)
        return
    sweep(job.home)
    with _own_scratch(job.snapshot) as folder:
        token = current_scratch.set(folder)
        try:
            yield folder
        finally:
            current_scratch.reset(token)


def series_scratch(job: Job) -> AbstractContextManager[Path]:
    """A scratch folder that several labels of the job's dataset share, and that withdrawing one does not remove."""
    return _own_scratch(job.snapshot.with_name(SERIES))


@contextmanager
def _own_scratch(parent: Path) -> Iterator[Path]:
    folder = files.private_folder(parent) / f"scratch-{secrets.token_hex(8)}"
    with _unwinding_on_sigterm(), _claimed(folder):
        try:
            yield files.private_folder(folder)
        finally:
            files.remove_folder(folder)


def own_snapshot() -> None:
    """Have the label's snapshot swept up with this process's scratch folder, should it die before the label begins."""
    if folder := current_scratch.get():
        (folder / FROZE).touch()


def discard_unless_begun(job: Job) -> None:
    """Remove the snapshot of a label that was refused or stopped before its reservation."""
    if not job.has_begun:
        job.discard_snapshot()


def sweep(home: Home) -> None:
    """Remove the records that killed processes have left, under any label."""
    for names in files.folders_below(home.root / "snapshots", depth=3):
        folder = home.root.joinpath("snapshots", *names)
        with suppress(OSError):  # it is claimed by a live process, already gone, or another user's
            if folder.name == FROZEN:
                _discard_if_abandoned(home, folder)
            else:
                with _claimed(folder):
                    if (folder / FROZE).exists():
                        with suppress(OSError):
                            _discard_if_abandoned(home, folder.with_name(FROZEN), after_s=0)
                    shutil.rmtree(folder)


def _discard_if_abandoned(home: Home, frozen: Path, after_s: float = WAIT_FOR_ALLOCATE_S) -> None:
    """Remove a snapshot that has waited so long for its label to begin."""
    pinned = pinned_file(home, *frozen.parts[-3:-1])

    def is_abandoned() -> bool:
        return not pinned.exists() and time.time() - frozen.stat().st_mtime >= after_s

    if is_abandoned():
        with FileLock(pinned.with_name(LOCK_NAME), blocking=False):  # no stage can now freeze anew or begin the label
            if is_abandoned():
                files.remove_folder(frozen)


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    """Hold a folder's lock, which the system frees when its process dies."""
    lock_file = folder.with_suffix(".lock")
    lock = FileLock(lock_file, blocking=False).acquire()
    try:
        with lock:
            yield
    finally:
        lock_file.unlink(missing_ok=True)


class _Terminated(SystemExit):
    """Raised in place of SIGTERM, so that scratch folders are removed on the way out."""


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """Run `finally` blocks before SIGTERM ends the process. A program with its own handler keeps it."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return

    def unwind(number: int, frame: object) -> None:
        raise _Terminated(128 + number)

    signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    except _Terminated:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
        raise
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
