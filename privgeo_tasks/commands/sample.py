"""`privgeo sample`: more rows like a release."""

from privgeo_tasks.commands import options
from privgeo_tasks.workspace.home import Home


def sample(
    release_dir: options.ReleaseFolder, rows: options.Rows, output: options.OutputFile, seed: options.Seed = None
) -> None:
    """Draw any number of new rows that are like a release. It spends nothing."""
    import numpy as np

    from privgeo_tasks.release import output_file
    from privgeo_tasks.reruns import saving
    from privgeo_tasks.reruns.published import Published
    from privgeo_tasks.reruns.sample import NOTICE, sample_rows

    output_file.checked_format(output, Home.locate())
    release = Published.open(release_dir)
    saving.save(sample_rows(release, rows, np.random.default_rng(seed)), NOTICE, release.frame, output)
    print(f"Wrote {rows:,} rows to {output}", NOTICE, sep="\n")
