"""`privgeo export`: a dataset's current releases in one file."""

import json
from typing import Annotated

from typer import Option

from privgeo_tasks.commands.options import AsJson, Dataset, OutputFile
from privgeo_tasks.workspace.home import Home


def export(
    dataset: Dataset,
    output: OutputFile,
    crs: Annotated[str | None, Option(help="The file's CRS. The default is that of the latest window.")] = None,
    as_json: AsJson = False,
) -> None:
    """Join the current releases in one file, with each row's label and window. It spends nothing."""
    from privgeo_tasks.release import joining

    joined = joining.export(Home.locate(), dataset, output, crs)
    labels, notes = [part.label for part in joined.parts], joined.notes()
    if as_json:
        print(json.dumps({"output": str(output), "rows": joined.rows, "labels": labels, "notes": notes}, indent=2))
    else:
        releases = f"{len(labels):,} release{'s' * (len(labels) > 1)}"
        print(f"Wrote {joined.rows:,} rows of {releases} to {output}", *notes, sep="\n")
