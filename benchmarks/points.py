"""`synthesize` through the command and the Python API, beside a plain copy with GeoPandas."""

import sys

from benchmarks import harness, inputs

COPY = "import sys, geopandas; geopandas.read_parquet(sys.argv[1]).to_crs(32632).to_parquet(sys.argv[2])"
API = """
import sys, geopandas
from privgeo_tasks import api
api.release(geopandas.read_parquet(sys.argv[1]), sys.argv[2])
"""


def run(scratch):
    usage = harness.fastest(5, harness.process, harness.PRIVGEO, "--help")
    harness.show(
        "privgeo --help", usage, "import geopandas", harness.fastest(5, harness.python, "import geopandas"), 0.5
    )

    for rows in (20_000, 1_000_000):
        contract = inputs.points(scratch, rows)
        source = contract.with_suffix(".parquet")
        copy, ours = harness.python(COPY, source, scratch / "copy.parquet"), harness.release(contract)
        harness.show(f"command, {rows:,} points", ours, "copy", copy)
        called = harness.process(sys.executable, "-c", API, source, contract, PRIVGEO_HOME=str(scratch / "home"))
        harness.show(f"Python API, {rows:,} points", called, "copy", copy)

    for rows in (20_000, 1_000_000):
        wide, narrow = (harness.release(inputs.points(scratch, rows, columns)) for columns in (50, 5))
        harness.show(f"50 columns, {rows:,} points", wide, "5 columns", narrow, 15)
