"""The commands that come before a first release. They spend nothing."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from privgeo_tasks import files
from privgeo_tasks.commands.options import AsJson, ContractFile, End, Start, requested_job
from privgeo_tasks.errors import InputError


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


def check(contract: ContractFile, start: Start = None, end: End = None, as_json: AsJson = False) -> None:
    """Read the source, and count what a release would drop or clamp. The counts are exact, so keep them private."""
    import secrets
    import tempfile

    from privgeo_tasks.confidential.ingestion import draft_snapshot
    from privgeo_tasks.confidential.sources import open_source
    from privgeo_tasks.privacy.keys import Key
    from privgeo_tasks.release import exports
    from privgeo_tasks.stages.ingest import build_frame

    job = requested_job(contract, start=start, end=end, all_time=start is None and end is None)
    source = open_source(job)
    frame = build_frame(job.contract, source.crs)
    exports.check(job.contract, frame)
    with tempfile.TemporaryDirectory(dir=files.private_folder(job.home.root), prefix=".check-") as scratch:
        # The key picks which of a person's records are dropped, but not how many.
        _, tally = draft_snapshot(job, Key(secrets.token_bytes(32)), source, frame, Path(scratch, "draft"))
    if as_json:
        columns = {name: +problems.counts for name, problems in tally.columns.items()}
        counts = {"read": tally.rows["read"], "used": tally.kept, "dropped": +tally.dropped, "columns": columns}
        print(json.dumps({"confidential": True, **counts}, indent=2))
        return
    print("The source can be released. Nothing was spent. These exact counts are confidential:")
    print(*(f"  {line}" for line in tally.lines()), sep="\n")
