"""Which files a source's path stands for."""

import glob
import re
from pathlib import Path

from privgeo_tasks.contract.model import Contract
from privgeo_tasks.contract.windows import Window
from privgeo_tasks.errors import InputError

FIELD = re.compile(r"\{(start|end)(?::([^{}]*))?\}")


def extract_pattern(contract: Contract, window: Window | None) -> str:
    """The path with its date fields filled in. Without a window, they match every period."""
    if window is None:
        if FIELD.search(contract.source.path) and contract.time is None:
            raise InputError("source.path has date fields, so give a window with --from and --to.")
        return FIELD.sub("*", contract.source.path)
    dates = dict(zip(("start", "end"), window.local(contract.timezone), strict=True))
    return FIELD.sub(lambda field: dates[field[1]].strftime(field[2] or "%Y-%m-%d"), contract.source.path)


def find_extracts(contract: Contract, window: Window | None) -> list[Path]:
    pattern = extract_pattern(contract, window)
    if Path(pattern).exists():
        return [Path(pattern)]
    # Only * and ? are wild: brackets are common in the names of real folders.
    matches = sorted(map(Path, glob.glob(pattern.replace("[", "[[]"))))  # noqa: PTH207
    if not matches:
        raise InputError(f"source.path: no such file: {pattern}")
    return matches
