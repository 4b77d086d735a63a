"""A release's replicates: tables that differ from it in the ways that it may differ from the real records.

Each is the release put through the stages once more, and then roughened. They are made once, and kept in a cache.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from filelock import FileLock

from privgeo_tasks import __version__
from privgeo_tasks.common import files
from privgeo_tasks.reruns import saving, tuning
from privgeo_tasks.reruns.published import Published
from privgeo_tasks.reruns.roughening import roughened
from privgeo_tasks.workspace.home import replicates_folder
from privgeo_tasks.workspace.job import LOCK_NAME

NOTICE = "A replicate of a differentially private release, made by privgeo for error bars. It is not the release."


def replicates_of(release: Published) -> list[Path]:
    """Return the replicates' GeoParquet files. Any that are missing are made first, with progress shown."""
    folder = replicates_folder(release.digest) / f"{__version__}-{tuning.REVISION}"
    paths = [folder / f"replicate-{number + 1:02}.parquet" for number in range(tuning.REPLICATES)]
    if not all(path.exists() for path in paths):
        with FileLock(files.private_folder(folder) / LOCK_NAME):  # a second caller waits, and finds the work done
            _make(release, {number: path for number, path in enumerate(paths) if not path.exists()})
    return paths


def write_replicates(release: Published, folder: Path, suffix: str) -> list[Path]:
    """Write the replicates to a folder, in the format that the suffix names, and return their paths."""
    saving.check_folder(folder)
    copies = {path: folder / path.with_suffix(suffix).name for path in replicates_of(release)}
    folder.mkdir(exist_ok=True)
    for path, copy in copies.items():
        saving.save(pq.read_table(path), NOTICE, release.frame, copy)
    return list(copies.values())


def _make(release: Published, paths: dict[int, Path]) -> None:
    with release.as_source() as contract:
        for number, path in paths.items():
            print(f"[{number + 1}/{tuning.REPLICATES}] making replicates, once for this release", file=sys.stderr)
            rng = np.random.default_rng([int(release.digest, 16), number])
            saving.save(roughened(release.rerun(contract, rng), release, contract, rng), NOTICE, release.frame, path)
