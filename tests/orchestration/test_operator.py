"""The real DockerOperator against the engine's double, with no scheduler."""

import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import geopandas
import pytest
import shapely
from airflow.sdk import Asset
from airflow.sdk.exceptions import AirflowFailException
from docker import APIClient
from docker.errors import APIError
from filelock import FileLock

from deploy.client import wait_for
from deploy.local import ROOT
from privgeo_airflow.stage import StageOperator
from privgeo_tasks.common import files
from privgeo_tasks.contract import load_contract
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.stages import STAGES
from tests.orchestration.engine import Engine
from tests.support import town

pytestmark = pytest.mark.slow

FEATURE_EXAMPLES = [
    path for path in sorted((ROOT / "examples").glob("*.yaml")) if load_contract(path).geometry.radius_m
]


@pytest.fixture
def engine(monkeypatch, postgres):
    with Engine() as double:
        monkeypatch.setenv("DOCKER_HOST", double.url)
        monkeypatch.setenv("PRIVGEO_LEDGER_URL", postgres.new_database())
        monkeypatch.setenv("PRIVGEO_TASK_USER", "50000:50000")
        yield double


def execute(operator, sent=(), try_number=1, **conf):
    """Returns the Asset events that the task gave Airflow, which already holds one for each label in `sent`."""
    run = SimpleNamespace(
        conf=conf, run_type="manual", logical_date=None, data_interval_start=None, data_interval_end=None
    )
    history = SimpleNamespace(extra=lambda key, label: [label] * sent.count(label))
    events = {"outlet_events": defaultdict(SimpleNamespace), "inlet_events": defaultdict(lambda: history)}
    operator.execute(
        {"dag_run": run, "run_id": "run", "ti": SimpleNamespace(try_number=try_number, max_tries=2), **events}
    )
    return [events["outlet_events"][asset].extra for asset in operator.outlets]


def run_stage(contract, stage, **conf):
    execute(StageOperator(task_id=stage, contract_file=contract), **conf)


def write_shapefile_with_boundary(folder):
    contract = town.write(folder, {"source": {"path": "town.shp"}, "boundary": "../public/land.gpkg"})
    table = town.records().drop_columns("day").to_pandas()
    geopandas.GeoDataFrame(table, geometry=shapely.points(table.lon, table.lat), crs=4326).to_file(folder / "town.shp")
    (folder.parent / "public").mkdir()
    geopandas.GeoSeries([shapely.box(*town.CONTRACT["extent"])], crs=4326).to_file(folder.parent / "public/land.gpkg")
    return contract


def test_each_container_gets_what_its_stage_needs_and_no_more(tmp_path, home, engine):
    contract = write_shapefile_with_boundary(tmp_path / "data")
    home.key_file.unlink()

    for stage in STAGES:
        run_stage(contract, stage)

    assert (home.releases / "town" / "all" / "data.parquet").exists()
    source = {f"data/town.{ending}": "read" for ending in ("shp", "shx", "dbf", "prj", "cpg")}
    key, snapshot = {"home/key": "read"}, "home/snapshots/town/all"
    needs = {
        "ingest": key | source | {snapshot: "write", "public/land.gpkg": "read"},
        "perturb": key | {snapshot: "read"},
        "synthesize": key | {snapshot: "read"},
        "score": key | {snapshot: "write"},
        "gate": {"home/releases/town": "write"},
    }
    for stage in STAGES:
        (container,) = engine.tries("all", stage)
        own = {"data/town.yaml": "read", "home/work/town/all": "write", f"home/diagnostics/town/all/{stage}": "write"}
        mounted = {
            os.path.relpath(target, tmp_path): "read" if mount["ReadOnly"] else "write"
            for target, mount in container.mounts.items()
        }
        assert mounted == own | needs.get(stage, {})
        assert set(container.environment) == {"PRIVGEO_HOME", "PRIVGEO_KEY_FILE", "PRIVGEO_LEDGER_URL"}
        assert container.config["User"] == "50000:50000"
        assert container.removed


def test_the_double_shows_a_container_nothing_but_its_mounts(tmp_path, home, engine):
    contract = town.write(tmp_path)
    probe = f"id -u; ls -A {tmp_path} {home.root}; test -w {contract} || echo read-only; exit 2"
    engine.before["all", "allocate"] = [lambda container: setattr(container, "command", ["sh", "-c", probe])]

    with pytest.raises(AirflowFailException) as failure:
        run_stage(contract, "allocate")

    seen = [line for line in str(failure.value).split("Spent:")[0].split()[1:] if not line.startswith("/")]
    assert seen == ["50000", "home", "town.yaml", "diagnostics", "work", "read-only"]


@pytest.mark.parametrize("contract", FEATURE_EXAMPLES, ids=lambda path: path.stem)
def test_lines_and_polygons_need_no_other_mounts(contract, home, engine):
    for stage in STAGES:
        run_stage(contract, stage)

    assert (home.releases / load_contract(contract).dataset / "all" / "data.parquet").exists()


@pytest.mark.parametrize("runner", ["docker", "process"])
def test_a_refusal_fails_at_once_with_its_reason(tmp_path, engine, monkeypatch, runner):
    monkeypatch.setenv("PRIVGEO_RUNNER", runner)

    with pytest.raises(AirflowFailException, match="Blocked: `allocate` has not completed"):
        run_stage(town.write(tmp_path), "gate")

    assert bool(engine.requests) == (runner == "docker")


@pytest.mark.parametrize("runner", ["docker", "process"])
def test_a_stage_that_is_told_to_stop_dies_and_may_be_retried(tmp_path, engine, monkeypatch, runner):
    monkeypatch.setenv("PRIVGEO_RUNNER", runner)
    operator = StageOperator(task_id="ingest", contract_file=town.write(tmp_path))
    job = town.job(operator.contract_file, Home.locate())

    with ThreadPoolExecutor(1) as pool, FileLock(job.work / ".lock"):  # the stage waits for this lock
        execution = pool.submit(execute, operator)
        wait_for((job.diagnostics / "ingest" / "output.txt").exists, "the stage to start")
        operator.on_kill()
        failure = execution.exception()

    assert failure is not None
    assert not isinstance(failure, AirflowFailException)
    assert not (job.work / "ingest").exists()


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("PRIVGEO_IMAGE", "privgeo-tasks:missing", "has no image privgeo-tasks:missing"),
        ("PRIVGEO_TASK_USER", "0:0", "do not run as root"),
        ("PRIVGEO_TASK_USER", "root", "do not run as root"),
        ("PRIVGEO_LEDGER_URL", "", "cannot share a SQLite ledger"),
        ("PRIVGEO_RUNNER", "podman", "Write docker or process"),
    ],
)
def test_a_wrong_setting_is_named_before_any_pull_or_container(tmp_path, engine, monkeypatch, name, value, cause):
    monkeypatch.setenv(name, value)

    with pytest.raises(AirflowFailException, match=cause):
        run_stage(town.write(tmp_path), "ingest")

    assert not [path for path in engine.requests if "create" in path]


def test_only_ingest_is_given_the_connection_to_a_source_database(tmp_path, engine, monkeypatch):
    monkeypatch.setenv("PRIVGEO_SOURCE_URL", "postgresql://reader:secret@127.0.0.1/gis")
    monkeypatch.setenv("PRIVGEO_NETWORK", "tasks")
    monkeypatch.setenv("PRIVGEO_DASK_SCHEDULER", "tcp://dask-scheduler:8786")  # no command here connects
    monkeypatch.setenv("PRIVGEO_SOURCE_NETWORK", "sources")
    contract = town.write(tmp_path, {"source": {"table": "sales"}})

    for stage in ("ingest", "perturb"):
        engine.before["all", stage] = [lambda container: setattr(container, "command", ["true"])]
        run_stage(contract, stage)

    ingest, perturb = engine.containers.values()
    assert ["PRIVGEO_SOURCE_URL" in container.environment for container in (ingest, perturb)] == [True, False]
    assert ["PRIVGEO_DASK_SCHEDULER" in container.environment for container in (ingest, perturb)] == [False, True]
    assert [container.config["HostConfig"]["NetworkMode"] for container in (ingest, perturb)] == ["sources", "tasks"]


def test_the_engine_must_be_named(tmp_path, engine, monkeypatch):
    operator = StageOperator(task_id="ingest", contract_file=town.write(tmp_path))
    assert operator.docker_url == engine.url  # so a broken guard would still reach only the double
    monkeypatch.delenv("DOCKER_HOST")

    with pytest.raises(AirflowFailException, match="Set DOCKER_HOST"):
        execute(operator)

    assert not engine.requests


def test_a_missing_extract_is_refused_and_the_failure_says_what_was_spent_and_what_to_do(tmp_path, engine):
    with pytest.raises(AirflowFailException, match=r"Spent: nothing on the Label all\. Next: Fix the cause"):
        run_stage(town.write(tmp_path, {"source.path": "later.parquet"}), "ingest")


def test_no_failure_names_what_a_glob_matched(tmp_path, home, engine, monkeypatch):
    contract = town.write(tmp_path, {"source.path": "clinic-*"})
    match = tmp_path / "clinic-Quartermaine"
    match.mkdir()
    with pytest.raises(AirflowFailException) as empty_folder:
        run_stage(contract, "ingest")

    def refuse_mounts(client, host_config, **options):
        raise APIError(f"invalid mount config: {host_config['Mounts']}", SimpleNamespace(status_code=200))

    (match / "part.parquet").touch()
    monkeypatch.setattr(APIClient, "create_container", refuse_mounts)
    with pytest.raises(RuntimeError, match="The container did not run") as bad_mount:
        run_stage(contract, "ingest")

    assert "Quartermaine" not in f"{empty_folder.value} {bad_mount.value}"
    assert bad_mount.value.__suppress_context__
    assert "Quartermaine" in (home.root / "diagnostics/town/all/ingest/engine.txt").read_text()


def test_the_asset_event_is_sent_once_and_only_for_a_current_release(tmp_path, engine):
    contract = town.write(tmp_path, {"privacy.budget.epsilon": 10})
    for label in ("old", "new"):
        town.release(contract, Home.locate(), label=label)

    def events(label, sent=()):
        return execute(
            StageOperator(task_id="gate", contract_file=contract, outlets=[Asset("town")]), sent, label=label
        )

    assert events("new") == [{"label": "new", "window": None}]
    assert events("new", sent=["new"]) == []
    assert events("old") == []


def raw_files(home):
    return [path for path in (home.root / "snapshots").rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("exit_code", "try_number", "is_kept"), [(2, 1, False), (3, 1, False), (1, 1, True), (1, 3, False)]
)
def test_records_stay_after_a_failed_allocation_only_for_its_retry(
    tmp_path, home, engine, exit_code, try_number, is_kept
):
    contract = town.write(tmp_path)
    files.write_text(town.job(contract, Home.locate()).snapshot / "frozen" / "part", "records")
    engine.before["all", "allocate"] = [
        lambda container: setattr(container, "command", ["sh", "-c", f"exit {exit_code}"])
    ]

    with pytest.raises(RuntimeError if exit_code == 1 else AirflowFailException):
        run_stage(contract, "allocate", try_number=try_number)

    assert bool(raw_files(home)) == is_kept


def test_a_promoted_label_needs_no_source_and_its_ingest_sweeps_up_after_a_kill(tmp_path, home, engine):
    contract = town.write(tmp_path)
    job = town.release(contract, Home.locate())
    Path(job.contract.source.path).unlink()
    files.write_text(home.root / "snapshots/town/killed/scratch-0/part", "records")

    run_stage(contract, "ingest")

    assert not raw_files(home)


def test_another_ledger_than_the_homes_is_refused_before_any_container(tmp_path, engine, postgres, monkeypatch):
    contract = town.write(tmp_path)
    town.release(contract, Home.locate())
    monkeypatch.setenv("PRIVGEO_LEDGER_URL", postgres.new_database())

    with pytest.raises(AirflowFailException, match="this home has used one"):
        run_stage(contract, "ingest", label="second")

    assert not engine.containers
