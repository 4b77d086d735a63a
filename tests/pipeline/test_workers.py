"""Threads and a real Dask cluster give the same bytes for the same charges."""

import os
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest
from distributed import Client, LocalCluster, WorkerPlugin

from privgeo_tasks.common.partitions import PARTITION_ROWS
from privgeo_tasks.ledger import Ledger
from tests.support import layers, town

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("dask")]


@dataclass
class KillOneWorker(WorkerPlugin):
    """The first worker to start a task once `stage_folder` exists dies on the spot."""

    stage_folder: Path
    mark: Path

    def transition(self, key, start, finish, **details):
        if finish == "executing" and self.stage_folder.exists():
            try:
                self.mark.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as running:
        yield running


def many_points(folder):
    return town.write(folder, {"columns.size": None}, town.records(PARTITION_ROWS + 50_000))


def many_parcels(folder):
    return layers.Layer(layers.parcels(6000)).write(folder, sigma_m=1.5, topology="coverage")


@pytest.mark.parametrize(("write", "stage"), [(many_points, "synthesize"), (many_parcels, "repair")])
def test_one_thread_two_threads_and_a_cluster_that_loses_a_worker_agree(tmp_path, cluster, write, stage):
    contract = write(tmp_path)

    def outcome(name, **environment):
        job = town.job(contract, town.new_home(tmp_path / name))
        with Client(cluster) as client:
            client.register_plugin(KillOneWorker(job.diagnostics / stage, tmp_path / "killed"), name="killer")
        result = town.privgeo("run", contract, PRIVGEO_HOME=str(job.home.root), **environment)
        assert result.returncode == 0, result.stderr
        with Ledger(job.home.ledger_url) as ledger:
            booking = ledger.booking(job)
        return (job.release / "data.parquet").read_bytes(), booking.charges, booking.measurements

    alone = outcome("one", PRIVGEO_WORKERS="1", OMP_NUM_THREADS="1")

    assert outcome("two", PRIVGEO_WORKERS="2", OMP_NUM_THREADS="2") == alone
    assert outcome("cluster", PRIVGEO_DASK_SCHEDULER=cluster.scheduler_address) == alone
    assert (tmp_path / "killed").exists()
