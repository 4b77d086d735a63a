"""A Dask cluster with no workers fails a stage, which can then be retried."""

import asyncio

import dask
import pytest
from distributed import LocalCluster

from privgeo_tasks.common import dask_executor
from privgeo_tasks.common.dask_executor import DaskExecutor
from privgeo_tasks.errors import PrivgeoError
from tests.support.programs import free_port

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setattr(dask_executor, "WORKER_WAIT_S", 0.3)
    monkeypatch.setattr(dask_executor, "POLL_S", 0.05)
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=0, threads_per_worker=1, processes=False, protocol="tcp://", **options) as running:
        yield running


def resize(cluster, workers):
    cluster.scale(workers)
    cluster.sync(cluster._correct_state)


def test_a_cluster_with_no_workers_is_given_up(cluster):
    with pytest.raises(PrivgeoError, match="has had no worker") as failure:
        DaskExecutor(cluster.scheduler_address)

    assert failure.value.exit_code == 1


def test_work_fails_once_every_worker_has_left_and_goes_on_when_one_is_back(cluster):
    resize(cluster, 1)
    executor = DaskExecutor(cluster.scheduler_address)
    assert list(executor.map(abs, [-1, -2])) == [1, 2]

    resize(cluster, 0)
    with pytest.raises(PrivgeoError, match="has had no worker"):
        list(executor.map(abs, range(20)))

    resize(cluster, 1)
    assert executor.submit(abs, -3).result() == 3
    executor._client.close()


def test_results_that_are_slow_to_fetch_all_arrive(cluster):
    resize(cluster, 6)  # more tasks at once than Dask fetches apart
    gather = cluster.scheduler.handlers["gather"]

    async def slow_gather(keys, **options):
        await asyncio.sleep(3 * dask_executor.POLL_S)
        return await gather(keys, **options)

    cluster.scheduler.handlers["gather"] = slow_gather
    executor = DaskExecutor(cluster.scheduler_address)

    assert list(executor.map(abs, range(-24, 0))) == list(range(24, 0, -1))
    with pytest.raises(TypeError):
        executor.submit(abs, "a task's own error").result()
    executor._client.close()


def test_a_scheduler_that_does_not_answer_is_named():
    with dask.config.set({"distributed.comm.timeouts.connect": "200ms"}), pytest.raises(PrivgeoError, match="answer"):
        DaskExecutor(f"tcp://127.0.0.1:{free_port()}")
