"""What the report adds to a run, and how near `privgeo plan` comes to the errors of real releases.

`python -m benchmarks.pages CONTRACT ...` holds the forecast against other `synthesize` contracts. It releases them
from throwaway homes, outside any ledger, and prints exact errors: give it public data only.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import harness
from privgeo_tasks.confidential.snapshot import Snapshot
from privgeo_tasks.contract import load_contract
from privgeo_tasks.errors import GateBlocked
from privgeo_tasks.forecast.counts import USEFUL_ERROR
from privgeo_tasks.forecast.outlook import forecast
from privgeo_tasks.pipeline import runner
from privgeo_tasks.privacy.keys import Key
from privgeo_tasks.release import preview
from privgeo_tasks.release.reading import WrittenRelease
from privgeo_tasks.scores.rulers import subjects
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import Job
from privgeo_tasks.workspace.stages import STAGES
from tests.support import town

EXAMPLE = Path(__file__).parents[1] / "examples" / "king-county.yaml"
RUNS = 10
SIDES_M = 30 * 2 ** np.arange(0, 14, 1 / 3)
NEARLY = 1.5  # a square counts as holding n records if it is within this factor

# In a new process that has what the gate has loaded anyway, so that the report pays for its own imports.
REPORT_SECONDS = """
import sys, time
import pandas  # or else pyarrow loads it on first use, which the command prevents
from privgeo_tasks import files, home, job
from privgeo_tasks.release import checks
released = job.Job.load_pinned(home.Home.locate(sys.argv[1]), "town", "all")
certificate, started = files.read_json(released.release / "certificate.json"), time.process_time()
from privgeo_tasks.release.report import render_report
render_report(released, certificate)
print(time.process_time() - started)
"""


def run(scratch):
    for rows in (20_000, 1_000_000):
        contract, home = town.write(scratch / str(rows), table=town.records(rows)), scratch / f"home{rows}"
        whole = harness.process(harness.PRIVGEO, "run", contract, PRIVGEO_HOME=str(home))
        seconds = min(float(subprocess.check_output([sys.executable, "-c", REPORT_SECONDS, home])) for _ in range(3))
        size_mb = (home / "releases/town/all/report.html").stat().st_size / 1e6
        harness.show(f"report, {rows:,} rows, {size_mb:.2f} MB", harness.Timing(seconds), "the whole run", whole)
    check_forecast(EXAMPLE)


def check_forecast(contract_file):
    contract = load_contract(contract_file)
    measured, passes = [], 0
    for _ in range(RUNS):
        real, released, frame, passed = _release(contract)
        foreseen = forecast(contract, len(real), frame, None)
        measured.append(_errors(contract, foreseen, real, released))
        passes += passed
    predicted = {f"count of {records:,}": error for records, error in foreseen.counts.errors.items()}
    predicted |= {"useful side, m": foreseen.counts.useful_side_m} | foreseen.distances
    print(f"{contract.dataset}, {len(real):,} rows, ε={foreseen.epsilon:g}: {foreseen.gate}; {passes} of {RUNS} passed")
    for name, prediction in predicted.items():
        if errors := [each[name] for each in measured if name in each]:
            ratio = prediction / np.mean(errors)
            verdict = "" if 0.5 <= ratio <= 2 else "  MISSED"
            print(f"    {name:<24} plan {prediction:<9.3g} measured {np.mean(errors):<9.3g} {ratio:.2f}×{verdict}")


def _release(contract):
    """The records, their release, its frame, and whether it passed."""
    with tempfile.TemporaryDirectory() as home:
        job = Job.request(Home.locate(home), contract, all_time=contract.time is not None)
        for stage in STAGES[: STAGES.index("score")]:
            runner.run_stage(job, stage)
        written, snapshot = WrittenRelease.of(job), Snapshot.open(job, Key.load(job.home))
        columns = {name: written.columns[name] for name in contract.columns}
        real = preview.joined([snapshot.records(part, columns) for part in range(snapshot.parts)])
        runner.run_stage(job, "score")
        try:
            runner.run_stage(job, "gate")
        except GateBlocked:
            return real, written.sample(written.rows), written.frame, False
        return real, written.sample(written.rows), written.frame, True


def _errors(contract, foreseen, real, released):
    grids = [_counts_on_grid(real, released, side_m) for side_m in SIDES_M]
    total_errors = np.array([np.abs(ours - theirs).sum() / len(real) for theirs, ours in grids])
    errors = {"useful side, m": SIDES_M[np.argmax(total_errors <= USEFUL_ERROR)]}
    theirs, ours = np.concatenate(grids, axis=1)
    for records in foreseen.counts.errors:
        if (near := (theirs > records / NEARLY) & (theirs < records * NEARLY)).any():
            errors[f"count of {records:,}"] = np.abs(ours - theirs)[near].mean()
    for name, values in subjects(real).items():
        gaps = np.subtract(*_shares(values, subjects(released)[name]))
        is_ordered = name not in contract.columns or contract.columns[name].is_ordered
        errors[name] = np.abs(gaps.cumsum()).max() if is_ordered else np.abs(gaps).sum() / 2
    return errors


def _counts_on_grid(real, released, side_m):
    squares = [(each.x_m // side_m) * 2**24 + each.y_m // side_m for each in (real, released)]
    return np.rint(_shares(*squares) * [[len(real)], [len(released)]])


def _shares(first, second):
    """Of each value that either has, in order."""
    values, codes = np.unique(np.concatenate([first, second]), return_inverse=True)
    return np.array([np.bincount(part, minlength=len(values)) / len(part) for part in np.split(codes, [len(first)])])


if __name__ == "__main__":
    for path in sys.argv[1:]:
        check_forecast(Path(path))
