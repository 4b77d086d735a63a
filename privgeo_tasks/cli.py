"""The `privgeo` command. Commands import what they need when they run, so that start-up stays short."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from privgeo_tasks import __version__
from privgeo_tasks.commands import ledger, startup
from privgeo_tasks.errors import PrivgeoError

# In the order of --help. Each is the function of that name, in the file of that name in commands/.
COMMANDS = (
    *("demo", "init", "check", "plan", "run", "backfill", "judge", "compare"),
    *("export", "withdraw"),
    *("mock", "rehearse", "sample", "replicates"),
    *("verify", "replay", "stage", "schema"),
)

app = typer.Typer(
    help="Turn a confidential layer into a differentially private release that still works as geodata.",
    epilog="Exit codes: 0 promoted, 2 bad contract or input, 3 budget refused, 4 gate blocked.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, which hold records
)
for name in COMMANDS:
    app.command()(getattr(import_module(f"privgeo_tasks.commands.{name}"), name))
app.add_typer(ledger.app, name="ledger")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"privgeo {__version__}")
        raise typer.Exit


_VERSION = typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)


@app.callback()
def options(version: Annotated[bool, _VERSION] = False) -> None:
    """Take the options that come before a command."""


def main() -> None:
    """Run the command, and turn a refusal into its message and exit code."""
    startup.collect_garbage_rarely()
    startup.let_idle_blas_threads_sleep()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # not every console has an ε
    try:
        app(prog_name="privgeo")
    except PrivgeoError as error:
        print(*filter(None, [error.message, error.detail]), sep="\n", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:  # a full disk, or a folder that cannot be written
        sys.exit(f"{error}\nMend that, and run the command again. Nothing is spent twice.")
