"""Blocked releases, refusals, crashes and kills."""

import json
import os
import re
import signal
from contextlib import closing
from urllib.error import HTTPError

import psycopg2
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from deploy.client import wait_for
from privgeo_tasks.workspace.stages import STAGES
from tests.orchestration.cluster import LIVE, PLANTED, ROWS
from tests.support import town

pytestmark = LIVE


def move_a_point_out_to_sea(cluster, label):
    path = cluster.home.root / "work" / "town" / label / "repair" / "data.parquet"
    table = pq.read_table(path)
    points = pa.array([shapely.Point(0, 0).wkb, *table["geometry"].to_pylist()[1:]], table["geometry"].type)
    pq.write_table(table.set_column(table.column_names.index("geometry"), table.field("geometry"), points), path)


def add_a_charge(cluster, label):
    """Then the label has spent more than its contract claims."""
    entry = next(entry for entry in cluster.history("town", label) if entry.kind == "charged")
    charges = entry.facts["charges"]
    facts = entry.facts | {"charges": [*charges, charges[0] | {"name": "stray", "amount": 3}]}
    with closing(psycopg2.connect(cluster.urls["ledger_owner"])) as connection, connection:
        connection.cursor().execute(
            "ALTER TABLE ledger_entries DISABLE TRIGGER append_only;"
            "UPDATE ledger_entries SET facts = %s WHERE hash = %s;"
            "ALTER TABLE ledger_entries ENABLE TRIGGER append_only",
            [json.dumps(facts), entry.hash],
        )


def test_each_check_of_the_gate_fails_the_run_whatever_is_then_marked_a_success(cluster, long):
    cluster.engine.before["geometry", "gate"] = [lambda container: move_a_point_out_to_sea(cluster, "geometry")]
    cluster.engine.before["budget", "gate"] = [lambda container: add_a_charge(cluster, "budget")]
    runs = {check: cluster.trigger("town", label=check) for check in ("geometry", "budget") if long}
    runs["KS"] = cluster.trigger("town", label="KS", epsilon=0.01)
    cluster.expect("failed", *runs.values())

    for check, run in runs.items():
        gate = cluster.tasks(run)["gate"]
        assert (gate["state"], gate["try_number"]) == ("failed", 1)
        assert f"Blocked on {check}" in cluster.logs(run)
        cluster.mark_success(run, "gate")
    for check, run in runs.items():
        cluster.api.finish(run)
        assert cluster.tasks(run)["gate"]["state"] == "success"
        assert not cluster.released("town", check)
        assert not cluster.asset_events(run)
        assert check not in cluster.index("town")
        assert f"on {check}:" in cluster.page()
        with pytest.raises(HTTPError, match="404"):
            cluster.page(f"town/{check}/report.html")


def test_a_refused_budget_stays_refused_when_its_task_is_marked_a_success(cluster):
    assert town.release(cluster.contracts / "tight.yaml", cluster.home_as("ledger_tasks"), label="first")
    run = cluster.trigger("tight", label="second")
    cluster.expect("failed", run)
    allocate = cluster.tasks(run)["allocate"]
    assert (allocate["state"], allocate["try_number"]) == ("failed", 1)
    assert not list((cluster.home.root / "snapshots" / "tight" / "second").iterdir())

    for stage, next_stage in (("allocate", "perturb"), ("score", "gate")):
        cluster.mark_success(run, stage)
        wait_for(lambda task=next_stage: cluster.tasks(run)[task]["state"] == "failed", f"{next_stage} to fail")
        cluster.expect("failed", run)

    assert "Blocked: `allocate` has not completed" in cluster.logs(run)
    assert cluster.index("tight") == ["first"]
    assert not cluster.history("tight", "second")


def test_a_crash_in_a_stage_is_retried_and_shows_no_secret(cluster, long):
    password = re.search(r":(\w+)@", cluster.urls["ledger_tasks"])[1]
    crashing = STAGES if long else ("ingest", "synthesize", "gate")
    for stage in crashing:
        fault = f"crash:{PLANTED} among {ROWS} rows under {town.KEY}"
        cluster.engine.before["crashing", stage] = [lambda container, fault=fault: container.inject(fault)]
    run = cluster.trigger("town", label="crashing")
    cluster.expect("success", run)

    cluster.assert_paid_and_promoted_once("town", "crashing")
    shown = [cluster.logs(run), cluster.page(), json.dumps(cluster.api.call("/dags/privgeo_town/tasks"))]
    for stage in crashing:
        spilt = (cluster.home.root / "diagnostics" / "town" / "crashing" / stage / "output.txt").read_text()
        assert PLANTED in spilt
        assert cluster.tasks(run)[stage]["try_number"] == 2
        assert f"`{stage}` crashed" in shown[0]
        assert cluster.api.call(f"{run}/taskInstances/{stage}/xcomEntries")["xcom_entries"] == []
        assert cluster.api.call(f"{run}/taskInstances/{stage}")["rendered_fields"] == {}
    with closing(psycopg2.connect(cluster.urls["airflow"])) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT data::text FROM serialized_dag UNION ALL SELECT source_code FROM dag_code")
        shown += [text for (text,) in cursor]
    # The count may occur by chance inside an id, a time or a path, or as a line or process number.
    text = re.sub(r'"(lineno|pid)": \d+', "", "\n".join(shown))
    assert not re.search(rf"{PLANTED}|{town.KEY}|{password}|(?<![\w./-])({ROWS}|{ROWS:,})(?![\w/-])", text)


def hang(cluster, label, stage):
    """Hold the stage's first try mid-stage. Returns the file that holds it, which appears once it gets there."""
    cluster.engine.before[label, stage] = [lambda container: container.inject("hang")]
    return cluster.home.root / "diagnostics" / "town" / label / stage / "held"


def test_kills_and_two_tries_at_once_end_in_one_charge_and_one_release(cluster):
    held = {stage: hang(cluster, "killed", stage) for stage in ("perturb", "synthesize", "repair")}
    run = cluster.trigger("town", label="killed")

    wait_for(held["perturb"].exists, "perturb to be mid-stage")
    cluster.engine.tries("killed", "perturb")[0].kill()

    # Killing Airflow's task process leaves its container running, beside the retry's.
    wait_for(held["synthesize"].exists, "synthesize to be mid-stage")
    os.kill(cluster.tasks(run)["synthesize"]["pid"], signal.SIGKILL)
    wait_for(lambda: sum(c.running for c in cluster.engine.tries("killed", "synthesize")) == 2, "two tries at once")
    held["synthesize"].unlink()

    # Marking a running task as failed stops its container.
    wait_for(held["repair"].exists, "repair to be mid-stage")
    cluster.api.call(f"{run}/taskInstances/repair", "PATCH", {"new_state": "failed"})
    wait_for(lambda: cluster.engine.tries("killed", "repair")[0].removed, "the container to be removed")
    cluster.expect("failed", run)
    cluster.api.call(f"{run}/clear", "POST", {"dry_run": False, "only_failed": True})
    cluster.expect("success", run)

    cluster.assert_paid_and_promoted_once("town", "killed")
    assert all(container.removed for stage in STAGES for container in cluster.engine.tries("killed", stage))
    undisturbed = town.release(cluster.contracts / "town.yaml", label="killed")
    assert cluster.released("town", "killed")["data.parquet"] == (undisturbed.release / "data.parquet").read_bytes()


@pytest.mark.long
def test_a_release_survives_its_scheduler_and_goes_on_without_docker(cluster):
    held = hang(cluster, "orphaned", "perturb")
    run = cluster.trigger("town", label="orphaned")
    wait_for(held.exists, "perturb to be mid-stage")

    cluster.airflow.kill("scheduler")
    held.unlink()
    with cluster.scheduler_with(PRIVGEO_RUNNER="process"):
        cluster.expect("success", run)

    cluster.assert_paid_and_promoted_once("town", "orphaned")
    assert not cluster.engine.tries("orphaned", "gate")
