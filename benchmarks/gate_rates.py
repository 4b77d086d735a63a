"""How often the default gate blocks sound releases of 20,000 house sales, and ones with a damaged column."""

import itertools
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow.parquet as pq

from privgeo_tasks.contract import load_contract
from privgeo_tasks.errors import GateBlocked
from privgeo_tasks.pipeline import runner
from privgeo_tasks.release import geoparquet
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import Job

EXAMPLES = Path(__file__).parents[1] / "examples"
RELEASES, ROWS, DAMAGE = 100, 20_000, 0.2


def run(scratch):
    rng = np.random.default_rng(0)
    sales = pq.read_table(EXAMPLES / "king-county-sales.parquet")
    pq.write_table(sales.take(rng.permutation(len(sales))[:ROWS]), scratch / "king-county-sales.parquet")
    shutil.copy(EXAMPLES / "king-county-outline.geojson", scratch)
    contract = load_contract(Path(shutil.copy(EXAMPLES / "king-county.yaml", scratch)))

    sound = damaged = 0
    for column in itertools.islice(itertools.cycle(contract.columns.values()), RELEASES):
        job = Job.request(Home.locate(scratch / "sound"), contract)  # a new home, and so a new key
        for stage in ("ingest", "allocate", "perturb", "synthesize"):
            runner.run_stage(job, stage)
        twin = Job.request(Home.locate(shutil.copytree(job.home.root, scratch / "damaged")), contract)
        sound += _is_blocked(job)
        with mock.patch.object(geoparquet, "declared", _damaging(geoparquet.declared, column, rng)):
            damaged += _is_blocked(twin)
        for finished in (job, twin):
            shutil.rmtree(finished.home.root)
    print(f"sound releases blocked: {sound} of {RELEASES}; target at most 1")
    print(f"releases with a column damaged by {DAMAGE} blocked: {damaged} of {RELEASES}; target at least 99")


def _is_blocked(job):
    try:
        runner.run(job)
    except GateBlocked as blocked:
        if "KS" not in blocked.message:
            raise
        return True
    return False


def _damaging(declared, target, rng):
    """Moves a fifth of all rows to the column's lowest or rarest value, which is that much in KS or total variation."""

    def damaged(values, column):
        if column == target:
            lowest = values.min() if column.is_ordered else np.bincount(values.astype(int)).argmin()
            values = values.copy()
            values[rng.permutation(np.flatnonzero(values != lowest))[: round(DAMAGE * len(values))]] = lowest
        return declared(values, column)

    return damaged
