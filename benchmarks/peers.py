"""`privgeo run` beside AIM on the same table. It needs YARDSTICK, a folder, and PEERS_PYTHON, which has dpmm."""

import json
import os
import statistics
import subprocess
from pathlib import Path

from benchmarks import harness

WRITE_CONTRACT = """
import sys, pathlib
sys.path.insert(0, sys.argv[1])
import cases, run
print(run.write_contract(cases.load(sys.argv[2]), pathlib.Path(sys.argv[3])))
"""


def run(scratch):
    yardstick, python = os.environ.get("YARDSTICK"), os.environ.get("PEERS_PYTHON")
    if not (yardstick and python):
        print("Left out: set YARDSTICK and PEERS_PYTHON.")
        return
    ratios = []
    for case in json.loads(Path(yardstick, "cases.json").read_text()):
        written = subprocess.run(
            [python, "-c", WRITE_CONTRACT, yardstick, case, scratch], stdout=subprocess.PIPE, text=True, check=True
        )
        ours = harness.fastest(3, harness.release, written.stdout.strip())
        aim = harness.process(python, Path(yardstick, "tabular_peers.py"), case, "aim", 1, scratch / "aim.parquet")
        harness.show(case, ours, "AIM", aim, at_most=1 / 5)
        ratios.append(aim.seconds / ours.seconds)
    print(f"Geometric mean: {statistics.geometric_mean(ratios):.1f}× faster; the target is 10×")
