"""A real scheduler, API server and Postgres, with the deployment's roles, and the engine's double."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, timedelta
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from deploy import credentials, database
from deploy.client import fetch, run_path, wait_for
from deploy.local import ROOT, LocalAirflow
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.workspace.home import Home
from tests.orchestration.engine import PROCESSOR_SETTINGS, Engine
from tests.support import town
from tests.support.programs import free_port

PLANTED = "Zebulon-Quartermaine"
ROWS = 4327
MONTHLY = "king-county-monthly"
LIVE = [pytest.mark.slow, pytest.mark.xdist_group("airflow")]


def write_contracts(folder):
    folder.mkdir()
    for name in (
        "king-county.yaml",
        "king-county-monthly.yaml",
        "king-county-sales.parquet",
        "king-county-outline.geojson",
    ):
        (folder / name).write_bytes((ROOT / "examples" / name).read_bytes())
    (folder / "broken.yaml").write_text(json.dumps(town.declared({"privacy.epsilom": 1})))

    # Whenever the test runs, the latest settled month has records.
    # The noise then changes with the date, so the scheduled contract's gate is wide.
    table = town.records(ROWS)
    days = [date.today() - timedelta(days=row % 70) for row in range(ROWS)]
    kinds = [PLANTED, *table["kind"].to_pylist()[1:]]
    table = table.drop_columns(["day", "kind"]).append_column("day", pa.array(days)).append_column("kind", [kinds])
    town.write(folder, {"privacy.epsilon": 2, "privacy.budget.epsilon": 40, "accept.likely_block": True}, table)
    scheduled = {"dataset": "recent", "schedule": "@monthly", "privacy.epsilon": 2, "gate.max_ks": 0.2}
    scheduled["time"] = {"column": "day", "timezone": "Europe/Oslo", "settle": "2 days"}
    tight = {"dataset": "tight", "privacy.budget": {"epsilon": 1, "delta": 1e-6}}
    (folder / "absent.yaml").write_text(json.dumps(town.declared({"dataset": "absent", "source.path": "late.csv"})))
    (folder / "tight.yaml").write_text(json.dumps(town.declared(tight)))
    western = scheduled | {"dataset": "western", "source.path": "spring.parquet", "privacy.epsilon": 1}
    western["time"] = {"column": "day", "timezone": "America/Los_Angeles", "settle": "3 days"}
    spring = pa.array([date(2015, 3, 1) + timedelta(days=row % 61) for row in range(ROWS)])
    pq.write_table(table.drop_columns("day").append_column("day", spring), folder / "spring.parquet")
    (folder / "western.yaml").write_text(json.dumps(town.declared(western)))
    (folder / "recent.yaml").write_text(json.dumps(town.declared(scheduled)))


class Cluster:
    def __init__(self, airflow, engine, home, contracts, urls):
        self.airflow, self.engine, self.home, self.contracts, self.urls = airflow, engine, home, contracts, urls
        self.api = airflow.client()

    @classmethod
    @contextmanager
    def start(cls, folder, postgres, **settings):
        passwords = credentials.passwords(*credentials.ROLES)
        urls = {role: database.role_url(postgres.url("postgres"), role, passwords) for role in credentials.ROLES}
        root = town.new_home(folder / "home").root
        write_contracts(folder / "contracts")
        with Engine({"home": root}) as engine:
            environment = PROCESSOR_SETTINGS | {
                "PATH": os.environ["PATH"],
                "HOME": str(folder),
                "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": urls["airflow"].replace(":", "+psycopg2:", 1),
                "AIRFLOW__CORE__DEFAULT_TASK_RETRY_DELAY": "0",
                "AIRFLOW__CORE__PARALLELISM": "3",
                "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",  # no test adds a DAG
                "DOCKER_HOST": engine.url,
                "PRIVGEO_RUNNER": "docker",
                "PRIVGEO_CONTRACTS": str(folder / "contracts"),
                "PRIVGEO_HOME": str(root),
                "PRIVGEO_HOME_VOLUME": "home",
                "PRIVGEO_LEDGER_URL": urls["ledger_tasks"],
                "PRIVGEO_TASK_USER": "50000:50000",
            }
            airflow = LocalAirflow(folder / "airflow", free_port(), environment | settings, url_path="/team/airflow")
            secrets = airflow.secrets | passwords | {"POSTGRES_URL": postgres.url("postgres")}
            initialise = [sys.executable, "-m", "deploy.initialise"]
            subprocess.run(initialise, cwd=ROOT, env=airflow.environment | secrets, check=True)
            with airflow:
                cluster = cls(
                    airflow, engine, Home(root, urls["ledger_page"], root / "key"), folder / "contracts", urls
                )
                cluster.api.wait_for_dag("privgeo_town")
                yield cluster

    def home_as(self, role):
        return replace(self.home, ledger_url=self.urls[role])

    @contextmanager
    def scheduler_with(self, **changes):
        """Start a scheduler in place of a dead one, and afterwards the usual one again."""
        usual = self.airflow.environment
        self.airflow.environment = usual | changes
        self.airflow.start("scheduler")
        try:
            yield
        finally:
            self.airflow.kill("scheduler")
            self.airflow.environment = usual
            self.airflow.start("scheduler")

    def trigger(self, dataset, **conf):
        return self.api.trigger(f"privgeo_{dataset}", **conf)

    def expect(self, state, *runs):
        for run in runs:
            assert self.api.finish(run) == state, self.logs(run)[-6000:]

    def unpause(self, dataset):
        self.api.call(f"/dags/privgeo_{dataset}", "PATCH", {"is_paused": False})

    def runs(self, dataset, run_type, count):
        def found():
            runs = self.api.call(f"/dags/privgeo_{dataset}/dagRuns?run_type={run_type}&order_by=run_after")["dag_runs"]
            return len(runs) == count and [run_path(run) for run in runs]

        return wait_for(found, f"{count} {run_type} runs")

    def tasks(self, run):
        tasks = self.api.call(f"{run}/taskInstances?order_by=start_date")["task_instances"]
        return {task["task_id"]: task for task in tasks}

    def logs(self, run):
        return "\n".join(
            json.dumps(self.api.call(f"{run}/taskInstances/{stage}/logs/{attempt + 1}"), ensure_ascii=False)
            for stage, task in self.tasks(run).items()
            for attempt in range(task["try_number"])
        )

    def mark_success(self, run, stage):
        self.api.call(f"{run}/taskInstances/{stage}", "PATCH", {"new_state": "success"})

    def asset_events(self, run):
        events = self.api.call("/assets/events?limit=100")["asset_events"]
        sources = ({"dag_id": event["source_dag_id"], "dag_run_id": event["source_run_id"]} for event in events)
        return [event["extra"] for event, source in zip(events, sources, strict=True) if run_path(source) == run]

    def page(self, path=""):
        return fetch(f"{self.airflow.url}/ledger/{path}", token=self.api.token)

    def account(self, dataset):
        with Ledger(self.home.ledger_url) as ledger:
            return ledger.account(dataset)

    def history(self, dataset, label):
        with Ledger(self.home.ledger_url) as ledger:
            return [entry for entry in ledger.history(dataset) if entry.label == label]

    def released(self, dataset, label):
        return {path.name: path.read_bytes() for path in (self.home.releases / dataset / label).glob("*")}

    def index(self, dataset):
        path = self.home.releases / dataset / "index.json"
        return [release["label"] for release in json.loads(path.read_text())["releases"]] if path.exists() else []

    def clear(self, run, stages):
        _, _, dag_id, _, run_id = run.split("/")
        tasks = {"dag_run_id": unquote(run_id), "task_ids": list(stages), "only_failed": False, "dry_run": False}
        self.api.call(f"/dags/{dag_id}/clearTaskInstances", "POST", tasks | {"reset_dag_runs": True})

    def charged(self, dataset, label):
        """The names of the label's charges, and of those that its one reservation planned."""
        history = self.history(dataset, label)
        (reservation,) = [entry for entry in history if entry.kind == "reserved"]
        charges = [charge for entry in history if entry.kind == "charged" for charge in entry.facts["charges"]]
        return sorted(c["name"] for c in charges), sorted(c["name"] for c in reservation.facts["plan"])

    def assert_paid_and_promoted_once(self, dataset, label):
        charged, planned = self.charged(dataset, label)
        assert charged == planned
        assert [entry.kind for entry in self.history(dataset, label)].count("promoted") == 1
        assert {"data.parquet", "certificate.json", "report.html"} <= set(self.released(dataset, label))
