"""`privgeo init`: a first contract for a source."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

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
