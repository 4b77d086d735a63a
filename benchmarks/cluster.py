"""A Dask cluster of two worker processes, beside two threads."""

from benchmarks import harness, inputs

ROWS = 2_000_000


def run(scratch):
    from distributed import LocalCluster

    contract = inputs.points(scratch, ROWS)
    threads = harness.release(contract, PRIVGEO_WORKERS="2")
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        address = {"PRIVGEO_DASK_SCHEDULER": cluster.scheduler_address}
        harness.release(inputs.points(scratch, 20_000), **address)  # so that the workers have loaded privgeo
        on_dask = harness.release(contract, **address)
    on_dask.peak_gb = None  # the workers' memory is not in it
    harness.show(f"Dask, two worker processes, {ROWS:,} points", on_dask, "two threads", threads)
