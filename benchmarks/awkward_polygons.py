"""Whole runs on layers that could make repair quadratic: one parcel around all others, and piles of buffers."""

import tempfile

import shapely

from benchmarks import harness
from tests.support import layers

SIGMA_M = 1.5
REFUSED = """
import subprocess, sys
said = subprocess.run(sys.argv[1:], capture_output=True, text=True).stderr
sys.exit("their edges cross" not in said)
"""


def write(folder, polygons, topology):
    return layers.Layer(polygons).write(folder / f"{topology}-{len(polygons)}", sigma_m=SIGMA_M, topology=topology)


def refusal(contract):
    """`privgeo run` from a new home, which must refuse the layer for its overlaps."""
    with tempfile.TemporaryDirectory() as home:
        return harness.python(REFUSED, "env", f"PRIVGEO_HOME={home}", harness.PRIVGEO, "run", contract)


def overlaps(polygons):
    return shapely.STRtree(polygons).query(polygons, predicate="overlaps").shape[1] // 2


def run(scratch):
    few, many = (harness.release(write(scratch, layers.blocks_in_a_road(side), "coverage")) for side in (30, 95))
    harness.show("one parcel around 9,025", many, "around 900", few, at_most=8)

    small, large, deep = (layers.buffers(count) for count in (100, 250, 600))
    baseline = harness.release(write(scratch, small, "disjoint"))
    released, growth = harness.release(write(scratch, large, "disjoint")), overlaps(large) / overlaps(small)
    harness.show(f"250 buffers, with {growth:.1f} times the overlaps", released, "100", baseline, growth, at_most_gb=1)
    harness.show("600 buffers, refused", refusal(write(scratch, deep, "disjoint")), "100, released", baseline, 1)
