"""`privgeo judge`: a blocked release, held to other thresholds."""

from typing import Annotated

from typer import Argument, Option

from privgeo_tasks.commands.options import AsJson, Dataset, Opacus
from privgeo_tasks.commands.showing import show_release


def judge(
    dataset: Dataset,
    label: Annotated[str, Argument(help="The blocked release.")],
    max_ks: Annotated[float, Option(help="The new threshold. The certificate lists every one that was tried.")],
    opacus: Opacus = False,
    as_json: AsJson = False,
) -> None:
    """Judge a blocked release again. Its scores are already noisy, so this is free."""
    from privgeo_tasks import pipeline
    from privgeo_tasks.home import Home
    from privgeo_tasks.job import Job

    pinned = Job.load_pinned(Home.locate(), dataset, label).amended("gate", max_ks=max_ks)
    job = Job.request(
        pinned.home, pinned.contract, label=label, window=pinned.window, all_time=not pinned.window, opacus=opacus
    )
    pipeline.run_stage(job, "gate")
    show_release(job, as_json)
