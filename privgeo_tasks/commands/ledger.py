"""`privgeo ledger`: looking at the ledger, and the few recorded changes that an operator may make."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from privgeo_tasks.commands.options import AsJson, Dataset
from privgeo_tasks.commands.showing import show_faults
from privgeo_tasks.errors import InputError
from privgeo_tasks.workspace.home import Home

if TYPE_CHECKING:
    from privgeo_tasks.ledger import Ledger

app = typer.Typer(rich_markup_mode=None)

Reason = Annotated[str, Option(help="Why. It is kept in the ledger.")]


def open_ledger() -> "Ledger":
    from privgeo_tasks.ledger import Ledger

    return Ledger.of(Home.locate())


@app.callback(invoke_without_command=True)
def accounts(context: typer.Context, as_json: AsJson = False) -> None:
    """Show what each account has spent and has left. Subcommands show its history, and maintain it."""
    if context.invoked_subcommand:
        return
    from privgeo_tasks.ledger.summary import summarise

    with open_ledger() as ledger:
        summaries = [summarise(account) for account in map(ledger.account, ledger.datasets()) if account]
    print(json.dumps(summaries, indent=2) if as_json else "\n\n".join(map(_describe, summaries)) or "No accounts yet.")


@app.command()
def history(dataset: Dataset, as_json: AsJson = False) -> None:
    """Show every entry of one account, oldest first."""
    from privgeo_tasks.ledger.summary import describe_entry

    with open_ledger() as ledger:
        entries = ledger.history(dataset)
    if not entries:
        raise InputError(f"The ledger has no account {dataset!r}. `privgeo ledger` lists them.")
    if as_json:
        print(json.dumps([vars(entry) for entry in entries], indent=2))
        return
    for entry in entries:
        print(f"{entry.number:>4}  {entry.day}  {entry.kind:<9}  {entry.label or '-'}  {describe_entry(entry)}")


@app.command()
def raise_cap(
    dataset: Dataset,
    epsilon: Annotated[float, Option(help="The new cap's ε.")],
    reason: Reason,
    delta: Annotated[float | None, Option(help="The new cap's δ. The default keeps it.")] = None,
) -> None:
    """Raise an account's lifetime cap. This weakens the guarantee for everyone in the dataset."""
    with open_ledger() as ledger:
        cap = ledger.raise_cap(dataset, epsilon, delta, reason)
    print(f"The cap is raised. In the contract, write: budget: {{epsilon: {cap.epsilon:g}, delta: {cap.delta:g}}}")


@app.command()
def free(dataset: Dataset, label: Annotated[str, Argument(help="The abandoned release.")], reason: Reason) -> None:
    """Give back the unspent part of an abandoned release's reservation."""
    from privgeo_tasks.workspace.job import Job

    with open_ledger() as ledger:
        ledger.free(dataset, label, reason)
    print(f"Freed what {dataset}/{label} had not spent. Its charges stay.")
    with suppress(InputError):  # the release was begun from another home
        Job.load_pinned(Home.locate(), dataset, label).discard_snapshot()


@app.command()
def verify(as_json: AsJson = False) -> None:
    """Find an edited or missing entry, or a ledger that is older than a release on disk."""
    from privgeo_tasks.ledger.integrity import home_faults

    found = home_faults(Home.locate())
    show_faults(found, "Every chain is whole, and every release on disk is in the ledger.", as_json)


@app.command()
def migrate() -> None:
    """Create or upgrade the ledger's tables. Other commands do so too, where their database role may."""
    with open_ledger():
        print("The ledger is up to date.")


def _describe(account: dict[str, Any]) -> str:
    scope = " in its fullest window" if account["parallel_windows"] else ""
    width = max(len(release["label"]) for release in account["releases"])
    lines = [
        f"{account['dataset']}: cap ε={account['cap']['epsilon']:g}, δ={account['cap']['delta']:g}",
        f"spent {account['spent']:.1%}, reserved {account['reserved']:.1%}, left {account['left']:.1%}{scope}: "
        f"room for {account['room_for']} more like the last",
    ]
    row = "{label:<{width}}  ε={epsilon:g}  {spent:6.1%}  {status}"
    return "\n  ".join(lines + [row.format(width=width, **release) for release in account["releases"]])
