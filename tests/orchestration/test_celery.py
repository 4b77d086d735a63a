"""One release whose stages run on two real Celery workers, with Redis between them and the scheduler."""

import re
import subprocess
import sys
from contextlib import contextmanager

import pytest

from deploy.client import wait_for
from deploy.local import AIRFLOW
from privgeo_tasks.workspace.stages import STAGES
from tests.orchestration.cluster import LIVE, Cluster
from tests.support import town
from tests.support.postgres import Postgres
from tests.support.programs import ROOT, TOOLS, free_port, program

pytestmark = [*LIVE, pytest.mark.long]


@contextmanager
def running(command, log, environment=None):
    with log.open("wb") as file, subprocess.Popen(command, env=environment, stdout=file, stderr=file) as process:
        try:
            yield
        finally:
            process.terminate()


def celery_packages():
    """A folder with Airflow's Celery provider. No other test needs it, so it stays out of the lock."""
    folder = TOOLS / "celery"
    if not folder.exists():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--constraint", ROOT / "requirements.lock"]
        subprocess.run([*install, "--target", folder, "apache-airflow-providers-celery>=3.26", "redis"], check=True)
    return folder


@pytest.fixture
def cluster(tmp_path):
    port, postgres = str(free_port()), Postgres()
    redis = [program("redis-server", apt="redis-server", conda="redis-server"), "--bind", "127.0.0.1", "--port", port]
    settings = {
        "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
        "AIRFLOW__CELERY__BROKER_URL": f"redis://127.0.0.1:{port}/0",
        "AIRFLOW__CELERY__RESULT_BACKEND": f"redis://127.0.0.1:{port}/1",
        "PRIVGEO_RUNNER": "process",
        "PYTHONPATH": str(celery_packages()),
    }
    try:
        with (
            running([*redis, "--save", ""], tmp_path / "redis.log"),
            Cluster.start(tmp_path / "cluster", postgres, **settings) as started,
        ):
            yield started
    finally:
        postgres.remove()


def worker(cluster, name, **changes):
    """A worker that takes one task at a time."""
    folder, environment = cluster.airflow.folder, cluster.airflow.environment | changes
    command = [AIRFLOW, "celery", "worker", "--skip-serve-logs", "--concurrency=1", f"--celery-hostname={name}"]
    return running([*command, f"--pid={folder / name}.pid"], folder / f"{name}.log", environment)


def stages_run_by(cluster, name):
    log = (cluster.airflow.folder / f"{name}.log").read_text()
    return {stage for stage in STAGES if re.search(rf"task_id\W+{stage}\b", log)}


def test_a_release_runs_on_two_workers_and_one_that_has_no_home_is_refused(cluster, tmp_path):
    with worker(cluster, "stray", PRIVGEO_HOME=str(tmp_path / "unmounted")):
        run = cluster.trigger("town")
        cluster.expect("failed", run)
    assert "This worker has no home" in cluster.logs(run)
    assert cluster.account("town") is None

    with worker(cluster, "first"), worker(cluster, "second"):
        logs = [cluster.airflow.folder / f"{name}.log" for name in ("first", "second")]
        wait_for(lambda: all(" ready." in log.read_text() for log in logs), "both workers")
        cluster.clear(run, STAGES)
        cluster.expect("success", run)

    first, second = (stages_run_by(cluster, name) for name in ("first", "second"))
    assert first and second and first ^ second == set(STAGES)
    cluster.assert_paid_and_promoted_once("town", "all")
    alone = town.release(cluster.contracts / "town.yaml")
    assert cluster.released("town", "all")["data.parquet"] == (alone.release / "data.parquet").read_bytes()
