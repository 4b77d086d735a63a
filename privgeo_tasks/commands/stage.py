"""`privgeo stage`: one stage of a release, with nothing confidential in its output."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from privgeo_tasks.commands import startup
from privgeo_tasks.commands.options import AllTime, ContractFile, End, Epsilon, Label, Opacus, Start, requested_job
from privgeo_tasks.common import files
from privgeo_tasks.errors import InputError, PrivgeoError
from privgeo_tasks.workspace.stages import STAGES


def stage(
    name: Annotated[str, Argument(help=f"One of {', '.join(STAGES)}.")],
    contract: ContractFile,
    label: Label = None,
    start: Start = None,
    end: End = None,
    all_time: AllTime = False,
    epsilon: Epsilon = None,
    pinned: Annotated[bool, Option("--pinned", help="If the label has begun, use its copy of the contract.")] = False,
    opacus: Opacus = False,
) -> None:
    """Run one stage, as Airflow does. It prints nothing confidential."""
    from privgeo_tasks.pipeline import runner

    if name not in STAGES:
        raise InputError(f"There is no stage {name!r}. Write one of {', '.join(STAGES)}.")
    job = requested_job(contract, label, start, end, all_time, epsilon, pinned, opacus)
    if name != "allocate":
        startup.load_arrow_without_pandas()
    diagnostics = files.private_folder(job.diagnostics / name)
    try:
        with _output_diverted(diagnostics / "output.txt"):
            runner.run_stage(job, name)
    except PrivgeoError as error:
        raise type(error)(error.logged) from None
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # a panic in a library's Rust is no Exception
        raise PrivgeoError(f"`{name}` crashed. The cause may quote records, so it is in {diagnostics}.") from None
    print(f"`{name}` is done for {job.dataset}/{job.label}.")


@contextmanager
def _output_diverted(path: Path) -> Iterator[None]:
    """Send all output to a file, since libraries print warnings that quote values, some from C."""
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
