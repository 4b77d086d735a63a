"""Arguments and options that several commands share."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from privgeo_tasks.errors import InputError
from privgeo_tasks.reruns.tuning import MOST_ROWS
from privgeo_tasks.workspace.home import Home

if TYPE_CHECKING:
    from privgeo_tasks.contract import Contract, Window
    from privgeo_tasks.workspace.job import Job

OUTPUT_HELP = "Where to write. It ends in .parquet, .gpkg, .geojson, .shp, .fgb or .csv."

ContractFile = Annotated[Path, Argument(metavar="CONTRACT", help="The contract, a YAML file.")]
Label = Annotated[str | None, Option(help="The release's name. The default is its window's dates, or `all`.")]
Start = Annotated[str | None, Option("--from", metavar="DATE", help="The window's start, in the contract's zone.")]
End = Annotated[str | None, Option("--to", metavar="DATE", help="The window's end, which is excluded.")]
AllTime = Annotated[bool, Option("--all-time", help="Release every record at once, from every window's budget.")]
Epsilon = Annotated[float | None, Option(help="A smaller ε than the contract's.")]
Dataset = Annotated[str, Argument(help="The contract's `dataset`.")]
DryRun = Annotated[bool, Option("--dry-run", help="List each window's extract and budget. Read and spend nothing.")]
Opacus = Annotated[bool, Option("--opacus", envvar="PRIVGEO_OPACUS", help="Have Opacus recompute the guarantee too.")]
ReleaseFolder = Annotated[Path, Argument(metavar="RELEASE_DIR", help="The folder that holds certificate.json.")]
OutputFile = Annotated[Path, Option(metavar="FILE", help=OUTPUT_HELP)]
Suffix = Annotated[
    Literal["parquet", "gpkg", "geojson", "shp", "fgb", "csv"], Option("--format", help="The format of the rows.")
]
Rows = Annotated[int, Option(min=1, max=MOST_ROWS, metavar="N", help="How many rows to write.")]
Seed = Annotated[int | None, Option(min=0, metavar="N", help="A number that makes the rows the same each time.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def requested_job(
    contract_file: Path,
    label: str | None = None,
    start: str | None = None,
    end: str | None = None,
    all_time: bool = False,
    epsilon: float | None = None,
    pinned: bool = False,
    opacus: bool = False,
) -> "Job":
    """Return the job that a command's arguments ask for."""
    from privgeo_tasks.contract import load_contract
    from privgeo_tasks.workspace.job import Job

    home, contract = Home.locate(), load_contract(contract_file)
    window = window_of(contract, start, end)
    return Job.request(
        home, contract, label=label, window=window, all_time=all_time, epsilon=epsilon, pinned=pinned, opacus=opacus
    )


def window_of(contract: "Contract", start: str | None, end: str | None) -> "Window | None":
    """Return the window that --from and --to give, in the contract's zone."""
    from privgeo_tasks.contract import Window

    if (start is None) != (end is None):
        raise InputError("Give both --from and --to.")
    return None if start is None or end is None else Window.parse(start, end, contract.timezone)


def released_job(contract_file: Path, label: str | None, start: str | None, end: str | None, all_time: bool) -> "Job":
    """Return a job under its label's own copy of the contract, but with today's `source`, which may have moved."""
    from privgeo_tasks.contract import load_contract

    job = requested_job(contract_file, label, start, end, all_time, pinned=True)
    return replace(job, contract=job.contract.model_copy(update={"source": load_contract(contract_file).source}))
