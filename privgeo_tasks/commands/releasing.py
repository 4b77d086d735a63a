"""The commands that make releases."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files as package_files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from privgeo_tasks import files
from privgeo_tasks.commands.options import AllTime, AsJson, ContractFile, End, Epsilon, Label, Start, requested_job
from privgeo_tasks.errors import InputError, PrivgeoError
from privgeo_tasks.stages import STAGES

if TYPE_CHECKING:
    from privgeo_tasks.job import Job


def demo(as_json: AsJson = False) -> None:
    """Release the bundled example, house sales in King County."""
    run(Path(str(package_files("privgeo_examples") / "king-county.yaml")), as_json=as_json)


def run(
    contract: ContractFile,
    label: Label = None,
    start: Start = None,
    end: End = None,
    all_time: AllTime = False,
    epsilon: Epsilon = None,
    as_json: AsJson = False,
) -> None:
    """Make a release. The same label again resumes it, and spends nothing more."""
    job = requested_job(contract, label, start, end, all_time, epsilon)
    release_with_progress(job)
    show_release(job, as_json)


def stage(
    name: Annotated[str, Argument(help=f"One of {', '.join(STAGES)}.")],
    contract: ContractFile,
    label: Label = None,
    start: Start = None,
    end: End = None,
    all_time: AllTime = False,
    epsilon: Epsilon = None,
    pinned: Annotated[bool, Option("--pinned", help="If the label has begun, use its copy of the contract.")] = False,
) -> None:
    """Run one stage, as Airflow does. It prints nothing confidential."""
    from privgeo_tasks import pipeline

    if name not in STAGES:
        raise InputError(f"There is no stage {name!r}. Write one of {', '.join(STAGES)}.")
    job = requested_job(contract, label, start, end, all_time, epsilon, pinned)
    diagnostics = files.private_folder(job.diagnostics / name)
    try:
        with _output_diverted(diagnostics / "output.txt"):
            pipeline.run_stage(job, name)
    except PrivgeoError as error:
        error.detail = ""
        raise
    except Exception:
        raise PrivgeoError(f"`{name}` crashed. The cause may quote records, so it is in {diagnostics}.") from None
    print(f"`{name}` is done for {job.dataset}/{job.label}.")


def release_with_progress(job: "Job") -> None:
    from privgeo_tasks import pipeline

    def show_stage(name: str) -> None:
        if name == "allocate":
            for line in (job.diagnostics / "ingest" / "tally.txt").read_text(encoding="utf-8").splitlines():
                print(f"      {line} (confidential)", file=sys.stderr)
        print(f"[{STAGES.index(name) + 1}/{len(STAGES)}] {name}", file=sys.stderr)

    pipeline.run(job, show_stage)


def show_release(job: "Job", as_json: bool) -> None:
    certificate: dict[str, Any] = files.read_json(job.release / "certificate.json")
    paths = {path.name: str(path) for path in sorted(job.release.iterdir())}
    if as_json:
        summary = {key: certificate[key] for key in ("dataset", "label", "rows", "guarantee", "verdicts")}
        print(json.dumps({"status": "promoted", **summary, "files": paths}, indent=2))
        return
    print(f"Promoted {job.dataset}/{job.label}: {certificate['rows']:,} features.")
    print(certificate["guarantee"]["statement"], *paths.values(), sep="\n  ")


@contextmanager
def _output_diverted(path: Path) -> Iterator[None]:
    """Libraries print warnings that quote values, some from C. None of it may reach a task's log."""
    streams = (sys.stdout, sys.stderr)
    originals = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with path.open("ab") as file:
        try:
            for descriptor in originals:
                os.dup2(file.fileno(), descriptor)
            yield
        finally:
            for stream, (descriptor, original) in zip(streams, originals.items(), strict=True):
                stream.flush()
                os.dup2(original, descriptor)
                os.close(original)
