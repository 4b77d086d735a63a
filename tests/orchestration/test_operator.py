"""The real DockerOperator against the engine's double, with no scheduler."""

import os
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from pathlib import Path
from types import SimpleNamespace

import geopandas
import psycopg2
import pytest
import shapely
from airflow.sdk import Asset
from airflow.sdk.exceptions import AirflowFailException
from docker import APIClient
from docker.errors import APIError
from filelock import FileLock
from psycopg2.extras import execute_values

from deploy.client import wait_for
from deploy.local import ROOT
from privgeo_airflow.stage import StageOperator
from privgeo_tasks.common import files
from privgeo_tasks.contract import load_contract
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.stages import STAGES
from tests.orchestration import images
from tests.orchestration.engine import Engine
from tests.support import town

pytestmark = pytest.mark.slow

FEATURE_EXAMPLES = [
    path for path in sorted((ROOT / "examples").glob("*.yaml")) if load_contract(path).geometry.radius_m
]
COMMAND = ["privgeo", "stage", "ingest", "--label=all"]


@pytest.fixture(scope="module")
def shared_ledger(postgres):
    url = postgres.new_database()
    with Ledger(url):
        return url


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
    run_instead(engine, "allocate", "sh", "-c", probe)

    with pytest.raises(AirflowFailException) as failure:
        run_stage(contract, "allocate")

    seen = [line for line in str(failure.value).split("Spent:")[0].split()[1:] if not line.startswith("/")]
    assert seen == ["50000", "home", "town.yaml", "diagnostics", "work", "read-only"]


@pytest.mark.long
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


def run_instead(engine, stage, *command):
    engine.before["all", stage] = [lambda container: setattr(container, "command", list(command))]


def test_an_ingest_from_a_database_works_on_its_own_network_where_dask_is_out_of_reach(tmp_path, engine, monkeypatch):
    url = os.environ["PRIVGEO_LEDGER_URL"]
    with closing(psycopg2.connect(url)) as connection, connection, connection.cursor() as cursor:
        cursor.execute("CREATE TABLE sales (lon float8, lat float8, price int, size float8, kind text)")
        rows = town.records().select(range(5)).to_pylist()
        execute_values(cursor, "INSERT INTO sales VALUES %s", [tuple(row.values()) for row in rows])
    monkeypatch.setenv("PRIVGEO_SOURCE_URL", url.replace("127.0.0.1", "postgres"))
    monkeypatch.setenv("PRIVGEO_NETWORK", "privgeo_tasks")
    monkeypatch.setenv("PRIVGEO_SOURCE_NETWORK", "privgeo_sources")
    monkeypatch.setenv("PRIVGEO_DASK_SCHEDULER", "tcp://dask-scheduler:8786")  # no command here connects
    contract = town.write(tmp_path, {"source.path": None, "source.table": "sales"})

    run_stage(contract, "ingest")
    run_instead(engine, "perturb", "getent", "hosts", "dask-scheduler")
    run_stage(contract, "perturb")

    ingest, perturb = engine.containers.values()
    assert raw_files(Home.locate())
    assert ["PRIVGEO_SOURCE_URL" in container.environment for container in (ingest, perturb)] == [True, False]
    assert ["PRIVGEO_DASK_SCHEDULER" in container.environment for container in (ingest, perturb)] == [False, True]
    run_instead(engine, "ingest", "getent", "hosts", "dask-scheduler")
    with pytest.raises(AirflowFailException):  # getent exits 2 for a name that it cannot find
        run_stage(contract, "ingest")


def test_a_source_database_that_is_out_of_reach_is_retried(tmp_path, engine, monkeypatch, caplog):
    monkeypatch.setenv("PRIVGEO_SOURCE_URL", "postgresql://reader:secret@postgres/clinic")  # on no such network

    with pytest.raises(RuntimeError, match="is down, busy or out of reach") as failure:
        run_stage(town.write(tmp_path, {"source": {"table": "sales"}}), "ingest")

    assert not re.search("secret|clinic", f"{failure.value} {caplog.text}")


def test_a_network_that_the_engine_lacks_is_noted(tmp_path, home, engine, monkeypatch):
    monkeypatch.setenv("PRIVGEO_NETWORK", "nowhere")

    with pytest.raises(RuntimeError, match="The container did not run"):
        run_stage(town.write(tmp_path), "allocate")

    assert "network nowhere not found" in (home.root / "diagnostics/town/all/allocate/engine.txt").read_text()


@pytest.mark.parametrize("closed", [None, "/root", "/var/lib/privgeo"])
def test_any_user_gets_through_the_images_folders_to_a_mount(tmp_path, engine, monkeypatch, closed):
    """`tmp_path` stands for the root of the image. With a folder closed, the same stage fails."""
    modes = images.folder_modes("tasks")
    modes |= {closed: (modes[closed][0], 0o700)} if closed else {}
    engine.image_folders = {f"{tmp_path}{folder}": mode for folder, mode in modes.items()}
    monkeypatch.setenv("PRIVGEO_TASK_USER", "1234:1234")
    monkeypatch.setenv("PRIVGEO_HOME", str(town.new_home(tmp_path / "var/lib/privgeo").root))

    with pytest.raises((RuntimeError, AirflowFailException)) if closed else nullcontext():
        run_stage(town.write(tmp_path / "root" / "contracts"), "ingest")

    assert bool(town.job(tmp_path / "root/contracts/town.yaml").tally_file.exists()) != bool(closed)


@pytest.mark.parametrize("mark", ["AIRFLOW__CORE__EXECUTOR=CeleryExecutor", "AIRFLOW_IS_K8S_EXECUTOR_POD=True"])
@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("PRIVGEO_HOME", "{folder}/unmounted", "has no home"),
        ("PRIVGEO_HOME", "{folder}", "has no key"),
        ("PRIVGEO_HOME", "{folder}/another", "Every worker must mount the same PRIVGEO_HOME"),
        ("PRIVGEO_KEY_FILE", "{folder}/home/other", "has no key"),
        ("PRIVGEO_LEDGER_URL", "", "Workers cannot share a SQLite ledger"),
        ("PRIVGEO_LEDGER_URL", "postgresql://privgeo:{password}@{server}/postgres", "finds no ledger"),
        ("PRIVGEO_LEDGER_URL", "postgresql://stranger:{password}@{server}/postgres", "Check the role"),
    ],
)
def test_one_of_many_workers_is_refused_if_it_lacks_what_they_share(
    tmp_path, postgres, shared_ledger, monkeypatch, mark, name, value, cause
):
    contract = town.write(tmp_path / "data", table=town.records(1))
    town.new_home(tmp_path / "another")
    monkeypatch.setenv("PRIVGEO_RUNNER", "process")
    monkeypatch.setenv("PRIVGEO_LEDGER_URL", shared_ledger)
    monkeypatch.setenv(*mark.split("="))
    monkeypatch.setenv(
        name, value.format(folder=tmp_path, password=postgres.password, server=f"127.0.0.1:{postgres.port}")
    )
    before = set(tmp_path.rglob("*"))

    with pytest.raises(AirflowFailException, match=cause):
        run_stage(contract, "allocate")

    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_kill_removes_the_records_that_no_reservation_needs(tmp_path, home, engine, has_begun):
    operator = StageOperator(task_id="ingest", contract_file=town.write(tmp_path))
    job = town.job(operator.contract_file)
    frozen, held = job.snapshot / "frozen" / "part", job.diagnostics / "ingest" / "held"
    files.write_text(frozen, "records")
    if has_begun:
        job.pin()
    run_instead(
        engine, "ingest", "sh", "-c", f"cp -r {frozen.parent} {job.snapshot}/scratch-0; touch {held}; sleep 600"
    )

    # Airflow calls `on_kill` from a signal handler, and may end the process before `execute` goes on.
    operator._job = job
    with ThreadPoolExecutor(1) as pool:
        pool.submit(operator._run_container, {"run_id": "run", "ti": SimpleNamespace(try_number=1)}, job, COMMAND)
        wait_for(held.exists, "the stage to hold records")
        operator.on_kill()

    assert raw_files(home) == [frozen] * has_begun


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


def test_a_stage_of_a_withdrawn_label_fails_at_once(tmp_path, engine):
    contract = town.write(tmp_path)
    town.release(contract, Home.locate())
    assert town.privgeo("withdraw", "town", "all", "--reason", "a wrong extract").returncode == 0

    with pytest.raises(AirflowFailException, match="withdrawn"):
        run_stage(contract, "gate")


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
    run_instead(engine, "allocate", "sh", "-c", f"exit {exit_code}")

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
