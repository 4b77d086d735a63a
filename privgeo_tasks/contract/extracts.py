"""Which files a source's path stands for."""

import glob
import re
from pathlib import Path

from privgeo_tasks.contract.model import Contract
from privgeo_tasks.contract.windows import Window
from privgeo_tasks.errors import InputError

FIELD = re.compile(r"\{(start|end)(?::([^{}]*))?\}")
PARQUET_SUFFIXES = (".parquet", ".geoparquet", ".parq", ".pq")


def extract_pattern(contract: Contract, window: Window | None) -> str:
    """The path with its date fields filled in."""
    path = contract.source.path or ""
    if window is None:
        if FIELD.search(path):  # extracts may overlap, and with no window a record would count once for each
            raise InputError(
                "source.path has date fields, so give a window with --from and --to. "
                "For all time, write a glob in their place, over extracts that share no record."
            )
        return path
    dates = dict(zip(("start", "end"), window.local(contract.timezone), strict=True))
    return FIELD.sub(lambda field: dates[field[1]].strftime(field[2] or "%Y-%m-%d"), path)


def find_extracts(contract: Contract, window: Window | None) -> list[Path]:
    return [] if contract.source.table else find_files(extract_pattern(contract, window))


def find_files(pattern: str) -> list[Path]:
    # Only * and ? are wild: brackets are common in the names of real folders.
    matches = glob.glob(glob.escape(pattern)) or sorted(glob.glob(pattern.replace("[", "[[]")))  # noqa: PTH207
    if not matches:
        raise InputError(f"source.path: no such file: {pattern}")
    return [file for path in map(Path, matches) for file in (_parquet_files(path) if path.is_dir() else [path])]


def _parquet_files(folder: Path) -> list[Path]:
    if (folder / "_delta_log").exists():
        raise InputError(f"source.path: {folder} is a Delta table, whose files include deleted rows. Export it first.")
    found = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in PARQUET_SUFFIXES
        and path.is_file()
        # Spark and its like keep unfinished work under such names.
        and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    ]
    if not found:
        raise InputError(f"source.path: {folder} is a folder with no Parquet files. Name the file itself.")
    return found
