"""The one executor that partitions and tiles go through."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from functools import cache
from importlib.util import find_spec
from typing import TypeVar

from privgeo_tasks.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_DEFAULT_WORKERS = 8  # each holds a partition in memory
KEPT_BYTES = 30 << 20


def thread_count() -> int:
    """Return PRIVGEO_WORKERS, or else the number of processors, up to a limit."""
    threads = os.environ.get("PRIVGEO_WORKERS") or str(min(os.cpu_count() or 1, MAX_DEFAULT_WORKERS))
    if not threads.isdecimal() or int(threads) < 1:
        raise InputError(f"PRIVGEO_WORKERS is {threads!r}. Set it to a whole number, 1 or more.")
    return int(threads)


@cache
def _pool(scheduler: str | None, threads: int) -> tuple[Executor, int]:
    """Return an executor, and how many tasks it runs at once."""
    if not scheduler:
        bytes(KEPT_BYTES)  # once glibc has freed a block this large, it reuses smaller ones and does not unmap them
        return ThreadPoolExecutor(threads, "privgeo"), threads
    if find_spec("distributed") is None:
        raise InputError("PRIVGEO_DASK_SCHEDULER is set, but Dask is not installed. Install privgeo[dask].")
    from privgeo_tasks.common.dask_executor import DaskExecutor

    cluster = DaskExecutor(scheduler)
    return cluster, cluster.threads


def _configured_pool() -> tuple[Executor, int]:
    return _pool(os.environ.get("PRIVGEO_DASK_SCHEDULER"), thread_count())


def executor() -> Executor:
    """Return the threads or the Dask cluster. Work must be picklable, and must not submit work of its own."""
    return _configured_pool()[0]


def each(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield the results in order. Unlike `Executor.map`, it reads only a little ahead, which bounds memory."""
    return _in_order(*_configured_pool(), work, items)


def each_here(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `each`, but always in this process: for work that takes less time than sending its arrays to a cluster."""
    return _in_order(*_pool(None, thread_count()), work, items)


def _in_order(pool: Executor, workers: int, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > workers:
                yield _first_result(pending)
        while pending:
            yield _first_result(pending)
    finally:
        wait(pending)  # so that no worker still writes records into a folder that is being removed


def _first_result(pending: deque[Future[Result]]) -> Result:
    result = pending[0].result()
    pending.popleft()
    return result
