"""A Dask cluster of two worker processes, beside two threads."""

import os
from unittest.mock import patch

import yaml

from benchmarks import harness, inputs
from deploy.local import ROOT

ROWS = 2_000_000


def run(scratch):
    from distributed import LocalCluster

    contract = inputs.points(scratch, ROWS)
    threads = harness.release(contract, PRIVGEO_WORKERS="2")
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    bundled = yaml.safe_load((ROOT / "docker-compose.yaml").read_text())["services"]["dask-worker"]["environment"]
    # Dask sets variables in this process too, which would slow every later benchmark.
    with patch.dict(os.environ, bundled), LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        address = {"PRIVGEO_DASK_SCHEDULER": cluster.scheduler_address}
        harness.release(inputs.points(scratch, 20_000), **address)  # so that the workers have loaded privgeo
        on_dask = harness.release(contract, **address)
    on_dask.peak_gb = None  # the workers' memory is not in it
    harness.show(f"Dask, two worker processes, {ROWS:,} points", on_dask, "two threads", threads)
