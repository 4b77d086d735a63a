"""The commands that come before a first release. They spend nothing."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from privgeo_tasks.commands.options import AllTime, AsJson, ContractFile, End, Epsilon, Label, Start, requested_job
from privgeo_tasks.errors import InputError

if TYPE_CHECKING:
    from privgeo_tasks.confidential.ingest.tally import Tally


def init(
    file: Annotated[
        Path | None, Argument(metavar="FILE", help="The confidential file, or a folder of Parquet.")
    ] = None,
    table: Annotated[str | None, Option(help="In place of FILE: a PostGIS table at PRIVGEO_SOURCE_URL.")] = None,
    layer: Annotated[str | None, Option(help="The layer, sheet or zipped file, where there are several.")] = None,
    encoding: Annotated[str | None, Option(help="The file's encoding, if it is not UTF-8.")] = None,
) -> None:
    """Print a contract to edit, as in `privgeo init sales.csv > sales.yaml`. It holds no value from the records."""
    from privgeo_tasks.commands.first_contract import first_contract
    from privgeo_tasks.contract.loading import parse_section
    from privgeo_tasks.contract.source import Source

    if (file is None) == (table is None):
        raise InputError("Give either a FILE or --table.")
    declared = {"path": file and str(file), "table": table, "layer": layer, "encoding": encoding}
    try:
        contract = first_contract(parse_section(Source, declared, "The source"))
    except InputError as error:
        message = error.message.replace("source.layer", "--layer").replace("source.encoding", "--encoding")
        raise InputError(message.removeprefix("source.path: "), error.detail) from None
    sys.stdout.buffer.write(contract.encode())  # a contract is UTF-8, whatever the console is


def check(
    contract: ContractFile,
    label: Label = None,
    start: Start = None,
    end: End = None,
    all_time: AllTime = False,
    epsilon: Epsilon = None,
    as_json: AsJson = False,
) -> None:
    """Make every check that `run` makes before it spends. The counts that it shows are exact, so keep them private."""
    from privgeo_tasks.confidential.ingest.tally import TalliedRefusal
    from privgeo_tasks.pipeline import runner

    job = requested_job(contract, label, start, end, all_time or not (start or end), epsilon)
    # With `time` and no window, no release is meant yet: only the source as a whole can be checked.
    is_release = bool(job.window or all_time or not job.contract.time)
    try:
        tally = runner.check(job, any_window=not is_release)
    except TalliedRefusal as refusal:
        if as_json:
            print(json.dumps(_counts(refusal.tally) | {"refused": refusal.message}, indent=2))
        raise
    if as_json:
        print(json.dumps(_counts(tally), indent=2))
        return
    verdict = "The source can be released." if is_release else "The source can be read. Check a window: --from, --to."
    print(f"{verdict} Nothing was spent. These exact counts are confidential:", *tally.lines(), sep="\n  ")


def _counts(tally: "Tally") -> dict[str, Any]:
    columns = {name: +problems.counts for name, problems in tally.columns.items()}
    counts = {"read": tally.rows["read"], "used": tally.kept, "dropped": +tally.dropped, "columns": columns}
    return {"confidential": True, **counts}
