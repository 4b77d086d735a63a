"""`privgeo backfill`: a release for each interval of the schedule."""

import json
import sys
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from privgeo_tasks.commands import startup
from privgeo_tasks.commands.options import AsJson, ContractFile, DryRun, Epsilon, Opacus
from privgeo_tasks.commands.showing import release_with_progress, show_dry_run, show_exports_left_out
from privgeo_tasks.errors import InputError, PrivgeoError, Withdrawn
from privgeo_tasks.workspace.home import Home

if TYPE_CHECKING:
    from privgeo_tasks.workspace.job import Job

MAX_WINDOWS = 10_000


def backfill(
    contract: ContractFile,
    start: Annotated[str, Option("--from", metavar="DATE", help="The first window's start.")],
    end: Annotated[str, Option("--to", metavar="DATE", help="The last window's end, which is excluded.")],
    epsilon: Epsilon = None,
    opacus: Opacus = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Release each interval of the schedule between two dates."""
    jobs = _scheduled_jobs(contract, start, end, epsilon, opacus)
    if dry_run:
        show_dry_run(jobs, as_json)
        return
    from privgeo_tasks.pipeline.series import open_series

    outcomes: list[dict[str, Any]] = []
    failures: list[PrivgeoError] = []
    with open_series(jobs, startup.prepare_further_process) as series:
        for job in jobs:
            try:
                release_with_progress(job, series=series)
                outcomes.append({"label": job.label, "status": "promoted", "message": str(job.release)})
                show_exports_left_out(job)
            except Withdrawn as error:
                outcomes.append({"label": job.label, "status": "withdrawn", "message": error.message})
            except PrivgeoError as error:  # one bad month does not hold up the others
                failures.append(error)
                outcomes.append({"label": job.label, "status": "failed", "message": error.message})
                print(error.detail, end="\n" * bool(error.detail), file=sys.stderr)
            if not as_json:
                print("{label}: {status}. {message}".format(**outcomes[-1]))
    if as_json:
        print(json.dumps(outcomes, indent=2))
    if failures:
        raise type(failures[0])(f"{len(failures)} of {len(jobs)} windows were not promoted.")


def _scheduled_jobs(contract_file: Path, start: str, end: str, epsilon: float | None, opacus: bool) -> list["Job"]:
    """Return a job for each whole interval between the dates, and say which partial ones are left out."""
    from privgeo_tasks.contract import Window, load_contract
    from privgeo_tasks.workspace.job import Job

    contract = load_contract(contract_file)
    if not contract.schedule:
        raise InputError("schedule: missing. A backfill cuts time by it: write one, such as '@monthly'.")
    period = Window.parse(start, end, contract.timezone)
    windows = list(islice(period.split(contract.schedule, contract.timezone), MAX_WINDOWS + 1))
    if not 0 < len(windows) <= MAX_WINDOWS:
        raise InputError(
            f"A backfill takes 1 to {MAX_WINDOWS:,} whole intervals of the schedule {contract.schedule!r}, "
            f"but {'more' if windows else 'none'} lie from {start} up to {end}. The end is excluded."
        )
    for left_out in (Window(period.start, windows[0].start), Window(windows[-1].end, period.end)):
        if left_out.start < left_out.end:
            print(f"Left out, as only part of an interval: {left_out.label(contract.timezone)}", file=sys.stderr)
    return [
        Job.request(Home.locate(), contract, window=window, epsilon=epsilon, pinned=True, opacus=opacus)
        for window in windows
    ]
