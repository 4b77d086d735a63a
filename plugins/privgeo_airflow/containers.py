"""A stage's container: its mounts, user, network and environment, from the worker's settings."""

import os
import re
from pathlib import Path

from docker.types import Mount

from privgeo_tasks.errors import InputError
from privgeo_tasks.pipeline.access import prepare_paths
from privgeo_tasks.workspace.job import Job

PASSED_ON = ("PRIVGEO_WORKERS", "PRIVGEO_DASK_SCHEDULER")


def mounts(job: Job, stage: str, contract_file: Path) -> list[Mount]:
    """Return the stage's mounts. Every path is the same inside the container as outside it."""
    readable, writable = prepare_paths(job, stage)
    read_only = dict.fromkeys([contract_file, *readable], True) | dict.fromkeys(writable, False)
    return [_mount(path, is_read_only, job.home.root) for path, is_read_only in read_only.items()]


def user() -> str:
    """Return the container's UID:GID, and refuse root."""
    ids = os.environ.get("PRIVGEO_TASK_USER") or f"{os.getuid()}:{os.getgid()}"
    if not re.fullmatch(r"[1-9]\d*(:\d+)?", ids):
        raise InputError("Stages do not run as root. Set PRIVGEO_TASK_USER to the UID:GID that owns PRIVGEO_HOME.")
    return ids


def network_and_environment(job: Job, stage: str) -> tuple[str | None, dict[str, str]]:
    """Return the stage's network, and its variables, which hold passwords."""
    home = job.home
    environment = {name: os.environ[name] for name in PASSED_ON if os.environ.get(name)}
    environment |= {"PRIVGEO_HOME": str(home.root), "PRIVGEO_KEY_FILE": str(home.key_file)}
    environment["PRIVGEO_LEDGER_URL"] = home.ledger_url
    if stage == "ingest" and job.contract.source.path is None:
        environment["PRIVGEO_SOURCE_URL"] = os.environ.get("PRIVGEO_SOURCE_URL", "")
        if source_network := os.environ.get("PRIVGEO_SOURCE_NETWORK"):
            environment.pop("PRIVGEO_DASK_SCHEDULER", None)  # it is on the stages' network
            return source_network, environment
    return os.environ.get("PRIVGEO_NETWORK"), environment


def _mount(path: Path, read_only: bool, home: Path) -> Mount:
    """Bind a path of the engine's host. A home in a named volume has no such path, so it goes by subpath."""
    target, volume = Path(os.path.normpath(path)), os.environ.get("PRIVGEO_HOME_VOLUME")
    if volume and target.is_relative_to(home):
        return Mount(str(target), volume, read_only=read_only, no_copy=True, subpath=str(target.relative_to(home)))
    return Mount(str(target), str(path.resolve()), type="bind", read_only=read_only)
