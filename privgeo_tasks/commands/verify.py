"""`privgeo verify`: a release checked against its certificate."""

from privgeo_tasks.commands.options import AsJson, Opacus, ReleaseFolder
from privgeo_tasks.commands.showing import show_faults


def verify(
    release: ReleaseFolder,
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
