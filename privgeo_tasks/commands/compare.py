"""`privgeo compare`: the custodian's look at a release beside its records."""

from pathlib import Path
from typing import Annotated

from typer import Option

from privgeo_tasks.commands.options import AllTime, ContractFile, End, Label, Start, released_job


def compare(
    contract: ContractFile,
    label: Label = None,
    start: Start = None,
    end: End = None,
    all_time: AllTime = False,
    output: Annotated[
        Path | None, Option(metavar="FILE.html", help="Where to write. The default is the diagnostics folder.")
    ] = None,
) -> None:
    """Write a confidential page with a release beside its real records. It spends nothing."""
    from privgeo_tasks.pipeline.comparison import write_comparison

    job = released_job(contract, label, start, end, all_time)
    print(f"Confidential, for you only: {write_comparison(job, output)}")
