"""`privgeo judge`: a blocked release, held to other thresholds."""

from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from privgeo_tasks.commands.options import AsJson, Dataset, Opacus
from privgeo_tasks.commands.showing import show_release
from privgeo_tasks.workspace.home import Home


def judge(
    dataset: Dataset,
    label: Annotated[str, Argument(help="The blocked release.")],
    max_ks: Annotated[float | None, Option(help="A new `gate.max_ks`.")] = None,
    accept_lost_links: Annotated[
        bool, Option("--accept-lost-links", help="Promote it though its columns have lost their dependence.")
    ] = False,
    accept_lost: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column that may have lost its values. Repeat for several.")
    ] = None,
    opacus: Opacus = False,
    as_json: AsJson = False,
) -> None:
    """Judge a blocked release again. Its scores are already noisy, so this is free.

    The certificate lists all the thresholds that were tried.
    """
    from privgeo_tasks.pipeline import runner
    from privgeo_tasks.workspace.job import Job

    job = replace(Job.load_pinned(Home.locate(), dataset, label), opacus=opacus)
    if max_ks is not None:
        job = job.amended("gate", max_ks=max_ks)
    if accept_lost_links:
        job = job.amended("gate", require_links=False)
    if accept_lost:
        job = job.amended("accept", lost=[*job.contract.accept.lost, *accept_lost])
    runner.run_stage(job, "gate")
    show_release(job, as_json)
