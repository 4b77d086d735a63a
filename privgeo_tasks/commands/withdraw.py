"""`privgeo withdraw`: taking a release back."""

from typing import Annotated

from typer import Argument

from privgeo_tasks.commands.ledger import Reason
from privgeo_tasks.commands.options import Dataset
from privgeo_tasks.workspace.home import Home


def withdraw(dataset: Dataset, label: Annotated[str, Argument(help="The release.")], reason: Reason) -> None:
    """Take a release out of the index and off the disk, for good. Its budget stays spent."""
    from privgeo_tasks.release import withdrawal

    left = withdrawal.withdraw(Home.locate(), dataset, label, reason)
    print(f"Withdrew {dataset}/{label}. Its budget stays spent. Copies that were exported or handed over remain.")
    if left:
        print("These were saved beside it, and were left there:", *left, sep="\n  ")
