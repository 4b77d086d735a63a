"""`privgeo replicates`: the tables from which error bars are computed, as files."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from privgeo_tasks.commands.options import AsJson, ReleaseFolder, Suffix

LEVELS = (0.5, 0.8, 0.9, 0.95)


def replicates(
    release_dir: ReleaseFolder,
    output: Annotated[
        Path | None, Option(metavar="DIR", help="The folder to write to. The default is DATASET-LABEL-replicates.")
    ] = None,
    suffix: Suffix = "parquet",
    as_json: AsJson = False,
) -> None:
    """Write the tables that give error bars for any statistic of a release. It spends nothing."""
    from privgeo_tasks.reruns.intervals import multiplier
    from privgeo_tasks.reruns.published import Published
    from privgeo_tasks.reruns.replicates import write_replicates

    release = Published.open(release_dir)
    folder = output or Path(f"{release.name}-replicates")
    paths = write_replicates(release, folder, f".{suffix}")
    multipliers = {f"{level:g}": round(multiplier(level), 2) for level in LEVELS}
    if as_json:
        print(json.dumps({"files": list(map(str, paths)), "multipliers": multipliers}, indent=2))
        return
    print(f"Wrote {len(paths)} replicates to {folder}")
    print("Compute your statistic on the release and on each of them, and take the root mean square difference.")
    print(f"A 90% interval is the release's value, give or take {multipliers['0.9']} times that.")
