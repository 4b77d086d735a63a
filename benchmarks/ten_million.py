"""Ten million points: the command beside Arrow's copy of the same file, and the Python API beside the command."""

import gc
import os
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from multiprocessing import get_context

import psutil

from benchmarks import harness, inputs

COPY = """
import sys, pyarrow.parquet as pq
pq.write_table(pq.read_table(sys.argv[1]), sys.argv[2], compression="zstd")
"""
WATCH_EVERY_S = 0.02


def run(scratch, rows=10_000_000):
    contract = inputs.points(scratch, rows)
    copy = harness.fastest(2, harness.python, COPY, contract.with_suffix(".parquet"), scratch / "copy.parquet")
    command = harness.release(contract)
    harness.show(f"command, {rows:,} points", command, "Arrow's copy with zstd", copy, at_most=7, at_most_gb=2)
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        called = fresh.submit(_call_api, contract, scratch / "home").result()
    harness.show("Python API, over the caller's table", called, "command", command, at_most=1.2, at_most_gb=1.5)
    harness.show("two workers", command, "one", harness.release(contract, PRIVGEO_WORKERS="1"), at_most=1 / 1.5)


def _call_api(contract, home):
    """The time and memory that importing the API and releasing add to a process that already holds the table."""
    import geopandas
    import pyarrow

    os.environ["PRIVGEO_HOME"] = str(home)
    data = geopandas.read_parquet(contract.with_suffix(".parquet"))
    gc.collect()
    pyarrow.default_memory_pool().release_unused()  # or the release could hide in what the read left behind
    process, started = psutil.Process(), time.perf_counter()
    held = peak = process.memory_info().rss

    from privgeo_tasks import api

    with ThreadPoolExecutor(1) as thread:
        release = thread.submit(api.release, data, contract)
        while wait([release], WATCH_EVERY_S).not_done:
            peak = max(peak, process.memory_info().rss)
    release.result()
    return harness.Timing(time.perf_counter() - started, (peak - held) / 2**30)
