"""What each stage's container can see. Every path is the same inside the container as outside it."""

import glob
import os
from contextlib import suppress
from pathlib import Path

from docker.types import Mount

from privgeo_tasks.common import files
from privgeo_tasks.contract.extracts import find_extracts
from privgeo_tasks.errors import InputError
from privgeo_tasks.privacy.keys import Key
from privgeo_tasks.workspace.job import Job
from privgeo_tasks.workspace.stages import READ_RECORDS

# Where a format keeps part of a layer beside the file that names it.
SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")
SQLITE_PARTS = ("-wal", "-shm", "-journal")


def prepare(job: Job, stage: str, contract_file: Path, home_volume: str | None) -> list[Mount]:
    """Also makes what is missing, since an engine mounts only what exists."""
    readable, writable = [contract_file], [job.work, files.private_folder(job.diagnostics / stage)]
    if stage in READ_RECORDS:
        if not job.home.key_file.exists():
            Key.load(job.home)
        readable.append(job.home.key_file)
        # `ingest` makes the snapshot and `score` discards it.
        (writable if stage in ("ingest", "score") else readable).append(files.private_folder(job.snapshot))
    if stage == "ingest":
        readable += [part for path in _layers(job) for part in _parts(path)]
    if stage == "gate":
        writable.append(job.release.parent)
    for folder in writable:
        folder.mkdir(parents=True, exist_ok=True)
    read_only = dict.fromkeys(readable, True) | dict.fromkeys(writable, False)
    return [_mount(path, is_read_only, job.home.root, home_volume) for path, is_read_only in read_only.items()]


def _layers(job: Job) -> list[Path]:
    public = [job.contract.boundary, *(area.path for area in job.contract.areas.values())]
    layers = [Path(path) for path in public if path]
    with suppress(InputError):  # it may quote what a glob matched, and `ingest` refuses if it needs the source
        layers += find_extracts(job.contract, job.window, lenient=job.has_begun)
    return layers


def _parts(layer: Path) -> list[Path]:
    """A file that is missing is left for `ingest` to name."""
    parts = [layer, *(Path(f"{layer}{ending}") for ending in SQLITE_PARTS)]
    if layer.suffix.lower() == ".shp":
        namesakes = sorted(layer.parent.glob(f"{glob.escape(layer.stem)}.*"))
        parts += [path for path in namesakes if path.suffix.lower() in SHAPEFILE_PARTS]
    return [path for path in parts if path.exists()]


def _mount(path: Path, read_only: bool, home: Path, home_volume: str | None) -> Mount:
    """A source is a path on the engine's host. A home in a named volume has none, so it goes by subpath."""
    target = Path(os.path.normpath(path))
    if home_volume and target.is_relative_to(home):
        return Mount(str(target), home_volume, read_only=read_only, no_copy=True, subpath=str(target.relative_to(home)))
    return Mount(str(target), str(path.resolve()), type="bind", read_only=read_only)
