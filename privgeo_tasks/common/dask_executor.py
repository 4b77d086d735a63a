"""An executor on a Dask cluster. Its workers share the storage and see records, but never touch the ledger."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from distributed import Client

from privgeo_tasks.errors import PrivgeoError

Result = TypeVar("Result")

WORKER_WAIT_S = 120.0
POLL_S = 1.0
REMEDY = "Start the cluster, or unset PRIVGEO_DASK_SCHEDULER. Then run this again, which spends nothing twice."


class DaskExecutor(ThreadPoolExecutor):
    """Waits for each task in a thread of its own, and gives up once the cluster has long had no worker.

    Dask's own executor would wait for ever.
    """

    def __init__(self, scheduler: str) -> None:
        try:
            self._client = Client(scheduler, set_as_default=False)
        except OSError:
            raise PrivgeoError(f"The Dask scheduler at {scheduler} does not answer. {REMEDY}") from None
        self._scheduler = scheduler
        self._deserted_since: float | None = None
        while not (threads := self._count_threads()):
            time.sleep(POLL_S)
        self.threads = threads
        super().__init__(2 * threads, "privgeo-dask")  # so that each worker has its next task at hand

    def submit(self, work: Callable[..., Result], /, *arguments: Any, **options: Any) -> Future[Result]:
        return super().submit(self._run_remotely, work, *arguments, **options)

    def _run_remotely(self, work: Callable[..., Result], /, *arguments: Any, **options: Any) -> Any:
        self._count_threads()
        task = self._client.submit(work, *arguments, pure=False, **options)

        async def outcome() -> Any:
            return await task

        # Dask's own timeout would cancel a fetch that other tasks share, and so fail them.
        fetched = asyncio.run_coroutine_threadsafe(outcome(), self._client.loop.asyncio_loop)
        try:
            while wait([fetched], timeout=POLL_S).not_done:
                self._count_threads()
            return fetched.result()
        finally:
            task.release()

    def _count_threads(self) -> int:
        """Return the workers' threads, and raise if there have been none for too long."""
        threads: int = sum(self._client.nthreads().values())
        since = self._deserted_since = None if threads else self._deserted_since or time.monotonic()
        if since and time.monotonic() - since > WORKER_WAIT_S:
            raise PrivgeoError(
                f"The Dask cluster at {self._scheduler} has had no worker for {WORKER_WAIT_S:g} s. {REMEDY}"
            )
        return threads
