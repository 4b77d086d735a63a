"""The commands that check a release after the fact."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from privgeo_tasks.commands.options import AllTime, AsJson, ContractFile, End, Label, Opacus, Start, requested_job
from privgeo_tasks.commands.showing import show_faults


def verify(
    release: Annotated[Path, Argument(metavar="RELEASE_DIR", help="The folder that holds certificate.json.")],
    opacus: Opacus = False,
    as_json: AsJson = False,
) -> None:
    """Check a release against its certificate. Needs no key, ledger or source."""
    from privgeo_tasks.common.extras import require_opacus
    from privgeo_tasks.release.verification import faults

    if opacus:
        require_opacus()
    accountants = "our accountant and by Opacus" if opacus else "our accountant"
    all_well = f"The files match, the geometry is valid, and the mechanisms compose to the claim by {accountants}."
    show_faults(faults(release, opacus), all_well, as_json)


def replay(
    contract: ContractFile, label: Label = None, start: Start = None, end: End = None, all_time: AllTime = False
) -> None:
    """Rebuild a release from its source and key. Compares every byte; spends and publishes nothing."""
    from privgeo_tasks.pipeline import replay as replaying

    job = requested_job(contract, label, start, end, all_time, pinned=True)
    # The label's copy of the contract has the terms; today's says where the source is now.
    source = requested_job(contract, all_time=True).contract.source
    replaying.replay(replace(job, contract=job.contract.model_copy(update={"source": source})))
    print(f"The source and the key give {job.dataset}/{job.label} again, byte for byte.")
