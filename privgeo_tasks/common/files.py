"""Files that appear whole or not at all, and their digests."""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from privgeo_tasks.common import parallel

WORTH_THREADS_BYTES = 1 << 24


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write to; it takes the place of `path` only once it is on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}")
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as draft:
        draft.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def private_folder(path: Path) -> Path:
    """Make a folder that only its owner can enter, and return it."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def remove_folder(path: Path) -> None:
    if path.exists():
        shutil.rmtree(path)


def folders_below(folder: Path | str, depth: int) -> list[tuple[str, ...]]:
    """Return the names on the way to each visible folder that is `depth` levels down, sorted.

    Over years of labels this takes a fifth of the time of `Path.glob`.
    """
    try:
        with os.scandir(folder) as entries:
            found = sorted((entry.name, entry.path) for entry in entries if entry.name[0] != "." and entry.is_dir())
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []
    return [(name, *rest) for name, path in found for rest in (folders_below(path, depth - 1) if depth > 1 else [()])]


def digest_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def digest_file(path: Path) -> str:
    """Return a file's SHA-256. It is read again only if it has changed."""
    return _digest_version(path, version_of(path))


def version_of(path: Path) -> tuple[int, ...]:
    """Return numbers that change when the file is written or replaced."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=4096)
def _digest_version(path: Path, version: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_folder(folder: Path) -> dict[str, str]:
    """The SHA-256 of each file, by name. Hidden files, such as drafts and a file manager's own, do not count."""
    paths = [path for path in sorted(folder.glob("[!.]*")) if path.is_file()]
    if sum(path.stat().st_size for path in paths) < WORTH_THREADS_BYTES:
        return {path.name: digest_file(path) for path in paths}
    with ThreadPoolExecutor(parallel.thread_count()) as threads:  # in this process, which caches the digests
        return dict(zip((path.name for path in paths), threads.map(digest_file, paths), strict=True))
