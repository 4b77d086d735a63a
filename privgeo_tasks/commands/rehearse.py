"""`privgeo rehearse`: the report that a contract would give, from public rows."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from privgeo_tasks.commands import options
from privgeo_tasks.errors import InputError
from privgeo_tasks.reruns.tuning import MOST_ROWS
from privgeo_tasks.workspace.stages import STAGES

STAND_IN_HELP = "A public file, laid out as the source is or written by privgeo. The default is mock rows."
ROWS_HELP = "How many mock rows. The default is the contract's `expected_rows`, or 10,000."
OUTPUT_HELP = "The folder to write to. The default is DATASET-rehearsal."


def rehearse(
    contract: options.ContractFile,
    stand_in: Annotated[Path | None, Option(metavar="FILE", help=STAND_IN_HELP)] = None,
    rows: Annotated[int | None, Option(min=1, max=MOST_ROWS, metavar="N", help=ROWS_HELP)] = None,
    output: Annotated[Path | None, Option(metavar="DIR", help=OUTPUT_HELP)] = None,
    suffix: options.Suffix = "parquet",
    start: options.Start = None,
    end: options.End = None,
    seed: options.Seed = None,
) -> None:
    """Run every stage on public rows, and write the report. It spends nothing, and has no guarantee."""
    import numpy as np

    from privgeo_tasks.contract import load_contract
    from privgeo_tasks.reruns import rehearsal

    if stand_in and rows:
        raise InputError("Give --stand-in or --rows, not both.")
    terms = load_contract(contract)
    window, folder = options.window_of(terms, start, end), output or Path(f"{terms.dataset}-rehearsal")
    terms.check_window(window)
    rng = np.random.default_rng(seed)
    paths = rehearsal.rehearse(terms, window, stand_in or rows, folder, rng, f".{suffix}", _show_stage)
    print("The rehearsal passed the gate. It spent nothing, and its files have no guarantee.", *paths, sep="\n  ")


def _show_stage(name: str) -> None:
    print(f"[{STAGES.index(name) + 1}/{len(STAGES)}] {name}", file=sys.stderr)
