"""`privgeo run` beside AIM on the same table. It needs YARDSTICK, a folder, and PEERS_PYTHON, which has dpmm."""

import os
import subprocess
from pathlib import Path

from benchmarks import harness

CASES = ("king_county", "houston")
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
    for case in CASES:
        written = subprocess.run(
            [python, "-c", WRITE_CONTRACT, yardstick, case, scratch], stdout=subprocess.PIPE, text=True, check=True
        )
        ours = harness.fastest(3, harness.release, written.stdout.strip())
        aim = harness.process(python, Path(yardstick, "tabular_peers.py"), case, "aim", 1, scratch / "aim.parquet")
        harness.show(case, ours, "AIM", aim, at_most=1 / 5)
