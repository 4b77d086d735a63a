"""Exporting a dataset's current releases, beside joining their files with GeoPandas."""

from benchmarks import harness
from privgeo_tasks.contract import Window
from tests.support import town

ROWS = 1_000_000
HALVES = [("2024-01-01", "2024-07-01"), ("2024-07-01", "2025-01-01")]
JOIN = """
import sys, geopandas, pandas
*parts, output = sys.argv[1:]
joined = pandas.concat([geopandas.read_parquet(part).assign(label=part) for part in parts])
joined.to_parquet(output) if output.endswith(".parquet") else joined.to_file(output)
"""


def run(scratch):
    contract = town.write(scratch, {"time": {"column": "day", "timezone": "UTC"}}, town.records(ROWS))
    home = town.new_home(scratch / "home")
    parts = [town.release(contract, home, window=Window.parse(*half)).release / "data.parquet" for half in HALVES]
    for suffix in (".parquet", ".gpkg"):
        command = harness.PRIVGEO, "export", "town", "--output", scratch / f"ours{suffix}"
        ours = harness.process(*command, PRIVGEO_HOME=str(home.root))
        harness.show(
            f"{ROWS:,} rows to {suffix}", ours, "GeoPandas", harness.python(JOIN, *parts, scratch / f"all{suffix}")
        )
