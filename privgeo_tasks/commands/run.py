"""`privgeo run`: one release, through all its stages."""

from privgeo_tasks.commands import options, showing


def run(
    contract: options.ContractFile,
    label: options.Label = None,
    start: options.Start = None,
    end: options.End = None,
    all_time: options.AllTime = False,
    epsilon: options.Epsilon = None,
    opacus: options.Opacus = False,
    dry_run: options.DryRun = False,
    as_json: options.AsJson = False,
) -> None:
    """Make a release. The same label again resumes it, and spends nothing more."""
    job = options.requested_job(contract, label, start, end, all_time, epsilon, opacus=opacus)
    if dry_run:
        showing.show_dry_run([job], as_json)
        return
    showing.release_with_progress(job)
    showing.show_release(job, as_json)
