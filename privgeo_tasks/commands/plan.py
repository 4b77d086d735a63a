"""`privgeo plan`: what to expect of a release, before anything is spent."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from privgeo_tasks.commands.options import AsJson, ContractFile
from privgeo_tasks.common import files
from privgeo_tasks.errors import InputError
from privgeo_tasks.workspace.home import Home

ROWS_HELP = "About how many records. The default is the contract's `expected_rows`."
Rows = Annotated[int | None, Option(min=1, max=10**12, metavar="N", help=ROWS_HELP)]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Also write a page for a privacy officer to sign.")]


def plan(contract: ContractFile, rows: Rows = None, report: Report = None, as_json: AsJson = False) -> None:
    """Show what a release would cost and how accurate it would be. It reads no records and spends nothing."""
    from pyproj import CRS

    from privgeo_tasks.contract import load_contract
    from privgeo_tasks.geo.projection import LONLAT
    from privgeo_tasks.ledger import Ledger
    from privgeo_tasks.pipeline.stages.ingest import build_frame
    from privgeo_tasks.report import page
    from privgeo_tasks.report.briefing import Briefing
    from privgeo_tasks.rules.mending import refuse_if_unsatisfiable
    from privgeo_tasks.rules.rulebook import Rulebook

    declared = load_contract(contract)
    refuse_if_unsatisfiable(Rulebook.of(declared))
    rows = rows or declared.expected_rows
    if not rows:
        raise InputError("Say about how many records there are, with --rows or with `expected_rows` in the contract.")
    home = Home.locate()
    if report:
        page.check_name(report, home)
    with Ledger.of(home) as ledger:
        account = ledger.account(declared.dataset)
    frame = build_frame(declared, CRS(LONLAT))
    briefing = Briefing.of(frame.sized(declared), rows, frame, account)
    print(json.dumps(briefing.as_json(), indent=2) if as_json else briefing.as_text())
    if report:
        files.write_text(report, briefing.as_page(contract))
        print(f"Wrote {report}", file=sys.stderr)
