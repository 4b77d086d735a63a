"""The one executor that partitions and tiles go through."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from privgeo_tasks.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_DEFAULT_WORKERS = 8  # each holds a partition in memory


def worker_count() -> int:
    setting = os.environ.get("PRIVGEO_WORKERS") or str(min(os.cpu_count() or 1, MAX_DEFAULT_WORKERS))
    if not setting.isdecimal() or int(setting) < 1:
        raise InputError(f"PRIVGEO_WORKERS is {setting!r}. Set it to a whole number, 1 or more.")
    return int(setting)


@cache
def executor() -> Executor:
    return ThreadPoolExecutor(worker_count(), thread_name_prefix="privgeo")


def each(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in order. Unlike `Executor.map`, it reads only a little ahead, which bounds memory."""
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(executor().submit(work, item))
        if len(pending) > worker_count():
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
