"""What the report adds to a run, and how near `privgeo plan` comes to the errors of real releases.

`python -m benchmarks.pages CONTRACT ...` holds the forecast against other `synthesize` contracts. It releases them
from throwaway homes, outside any ledger, and prints exact errors: give it public data only.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks import accuracy, harness
from privgeo_tasks import checkpoints
from privgeo_tasks.contract import load_contract
from privgeo_tasks.errors import GateBlocked
from privgeo_tasks.forecast.counts import USEFUL_ERROR
from privgeo_tasks.forecast.outlook import forecast
from privgeo_tasks.pipeline import runner
from privgeo_tasks.scores.rulers import subjects
from tests.support import town

REPORT_ROWS = (20_000, 1_000_000)
RUNS = 10
SIDES_M = 30 * 2 ** np.arange(0, 14, 1 / 3)
NEARLY = 1.5  # a square counts as holding n records if it is within this factor

# In a new process that has what the gate has loaded anyway, so that the report pays for its own imports.
REPORT_SECONDS = """
import sys, time
import pandas  # or else pyarrow loads it on first use, which the command prevents
from privgeo_tasks.common import files
from privgeo_tasks.release import promotion
from privgeo_tasks.workspace import home, job
released = job.Job.load_pinned(home.Home.locate(sys.argv[1]), "town", "all")
certificate, started = files.read_json(released.release / "certificate.json"), time.process_time()
from privgeo_tasks.report.release_page import render_report
render_report(released, certificate)
print(time.process_time() - started)
"""


def run(scratch):
    for rows in REPORT_ROWS:
        contract, home = town.write(scratch / str(rows), table=town.records(rows)), scratch / f"home{rows}"
        whole = harness.process(harness.PRIVGEO, "run", contract, PRIVGEO_HOME=str(home))
        seconds = min(float(subprocess.check_output([sys.executable, "-c", REPORT_SECONDS, home])) for _ in range(3))
        size_mb = (home / "releases/town/all/report.html").stat().st_size / 1e6
        harness.show(f"report, {rows:,} rows, {size_mb:.2f} MB", harness.Timing(seconds), "the whole run", whole)
    check_forecast(accuracy.EXAMPLE)


def check_forecast(contract_file):
    contract = load_contract(contract_file)
    measured, passes = [], 0
    for key in range(RUNS):
        with accuracy.unscored_release(contract, key) as (job, real, released):
            foreseen = forecast(contract, len(real), checkpoints.FRAME.load(job), None)
            passes += _passes(job)
        measured.append(_errors(contract, foreseen, real, released))
    predicted = {f"count of {records:,}": error for records, error in foreseen.counts.errors.items()}
    predicted |= {"useful side, m": foreseen.counts.useful_side_m} | foreseen.distances
    print(f"{contract.dataset}, {len(real):,} rows, ε={foreseen.epsilon:g}: {foreseen.gate}; {passes} of {RUNS} passed")
    for name, prediction in predicted.items():
        if errors := [each[name] for each in measured if name in each]:
            ratio = prediction / np.mean(errors)
            verdict = "" if 0.5 <= ratio <= 2 else "  MISSED"
            print(f"    {name:<24} plan {prediction:<9.3g} measured {np.mean(errors):<9.3g} {ratio:.2f}×{verdict}")


def _passes(job):
    runner.run_stage(job, "score")
    try:
        runner.run_stage(job, "gate")
    except GateBlocked:
        return False
    return True


def _errors(contract, foreseen, real, released):
    grids = [_counts_on_grid(real, released, side_m) for side_m in SIDES_M]
    total_errors = np.array([np.abs(ours - theirs).sum() / len(real) for theirs, ours in grids])
    errors = {"useful side, m": SIDES_M[np.argmax(total_errors <= USEFUL_ERROR)]}
    theirs, ours = np.concatenate(grids, axis=1)
    for records in foreseen.counts.errors:
        if (near := (theirs > records / NEARLY) & (theirs < records * NEARLY)).any():
            errors[f"count of {records:,}"] = np.abs(ours - theirs)[near].mean()
    for name, values in subjects(real).items():
        is_ordered = name not in contract.columns or contract.columns[name].is_ordered
        errors[name] = accuracy.column_error(values, subjects(released)[name], is_ordered)
    return errors


def _counts_on_grid(real, released, side_m):
    squares = [(each.x_m // side_m) * 2**24 + each.y_m // side_m for each in (real, released)]
    return np.rint(accuracy.shares(*squares) * [[len(real)], [len(released)]])


if __name__ == "__main__":
    for path in sys.argv[1:]:
        check_forecast(Path(path))
