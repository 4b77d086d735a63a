"""Which paths each stage may read and write. A stage's container is given these, and nothing else."""

from contextlib import suppress
from pathlib import Path

from privgeo_tasks.common import files
from privgeo_tasks.contract.extracts import find_extracts
from privgeo_tasks.contract.layer_files import layer_files
from privgeo_tasks.errors import InputError
from privgeo_tasks.methods import method_of
from privgeo_tasks.privacy.keys import Key
from privgeo_tasks.workspace.job import Job
from privgeo_tasks.workspace.stages import READ_RECORDS


def prepare_paths(job: Job, stage: str) -> tuple[list[Path], list[Path]]:
    """Return the paths that a stage reads, and the folders that it writes. Missing folders and the key are made."""
    readable: list[Path] = []
    writable = [job.work, files.private_folder(job.diagnostics / stage)]
    if stage in READ_RECORDS:
        if not job.home.key_file.exists():
            Key.load(job.home)
        readable.append(job.home.key_file)
        # `ingest` makes the snapshot, `perturb` adds where each record's feature went, and `score` discards it.
        changes_it = stage in ("ingest", "score") or (stage == "perturb" and method_of(job.contract).keeps_features)
        (writable if changes_it else readable).append(files.private_folder(job.snapshot))
    if stage == "ingest":
        readable += [file for layer in _layers(job) for file in layer_files(layer)]
    if stage == "gate":
        writable.append(job.release.parent)
    for folder in writable:
        folder.mkdir(parents=True, exist_ok=True)
    return readable, writable


def _layers(job: Job) -> list[Path]:
    """Return the public layers and the source's extracts. One that is missing is left for `ingest` to name."""
    public = [job.contract.boundary, *(area.path for area in job.contract.areas.values())]
    public += [job.contract.place_on.path] if job.contract.place_on else []
    layers = [Path(path) for path in public if path]
    with suppress(InputError):  # it may quote what a glob matched, and `ingest` refuses if it needs the source
        layers += find_extracts(job.contract, job.window, or_by_name=job.has_begun)
    return layers
