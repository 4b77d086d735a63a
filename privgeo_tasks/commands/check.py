"""`privgeo check`: every check that comes before spending, and the source's exact counts."""

import json
from typing import TYPE_CHECKING, Any

from privgeo_tasks.commands.options import AllTime, AsJson, ContractFile, End, Epsilon, Label, Start, requested_job

if TYPE_CHECKING:
    from privgeo_tasks.confidential.ingest.tally import Tally


def check(
    contract: ContractFile,
    label: Label = None,
    start: Start = None,
    end: End = None,
    all_time: AllTime = False,
    epsilon: Epsilon = None,
    as_json: AsJson = False,
) -> None:
    """Make every check that `run` makes before it spends. The counts that it shows are exact, so keep them private."""
    from privgeo_tasks.confidential.ingest.tally import TalliedRefusal
    from privgeo_tasks.pipeline import runner

    job = requested_job(contract, label, start, end, all_time or not (start or end), epsilon)
    # With `time` and no window, no release is meant yet: only the source as a whole can be checked.
    is_release = bool(job.window or all_time or not job.contract.time)
    try:
        tally = runner.check(job, any_window=not is_release)
    except TalliedRefusal as refusal:
        if as_json:
            print(json.dumps(_counts(refusal.tally) | {"refused": refusal.message}, indent=2))
        raise
    if as_json:
        print(json.dumps(_counts(tally), indent=2))
        return
    verdict = "The source can be released." if is_release else "The source can be read. Check a window: --from, --to."
    print(f"{verdict} Nothing was spent. These exact counts are confidential:", *tally.lines(), sep="\n  ")


def _counts(tally: "Tally") -> dict[str, Any]:
    columns = {name: +problems.counts for name, problems in tally.columns.items()}
    counts = {"read": tally.rows["read"], "used": tally.kept, "dropped": +tally.dropped, "columns": columns}
    return {"confidential": True, **counts} | ({"broken_rules": tally.broken_rules} if tally.broken_rules else {})
