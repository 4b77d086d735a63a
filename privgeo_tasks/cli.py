"""The `privgeo` command. Commands import what they need when they run, so that start-up stays short."""

import json
import sys
from typing import Annotated

import typer

from privgeo_tasks import __version__
from privgeo_tasks.commands import (
    comparing,
    judging,
    ledger,
    planning,
    releasing,
    starting,
    startup,
    verifying,
    windows,
)
from privgeo_tasks.errors import PrivgeoError

app = typer.Typer(
    help="Turn a confidential layer into a differentially private release that still works as geodata.",
    epilog="Exit codes: 0 promoted, 2 bad contract or input, 3 budget refused, 4 gate blocked.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, which hold records
)
for command in (
    releasing.demo,
    starting.init,
    starting.check,
    planning.plan,
    releasing.run,
    windows.backfill,
    judging.judge,
    comparing.compare,
    verifying.verify,
    verifying.replay,
    releasing.stage,
):
    app.command()(command)
app.add_typer(ledger.app, name="ledger")


@app.command()
def schema() -> None:
    """Print the contract's JSON Schema, for completion in an editor."""
    from privgeo_tasks.contract import reference

    print(json.dumps(reference.schema(), indent=2))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"privgeo {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    startup.collect_garbage_rarely()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # not every console has an ε
    try:
        app(prog_name="privgeo")
    except PrivgeoError as error:
        print(*filter(None, [error.message, error.detail]), sep="\n", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:  # a full disk, or a folder that cannot be written
        sys.exit(f"{error}\nMend that, and run the command again. Nothing is spent twice.")
