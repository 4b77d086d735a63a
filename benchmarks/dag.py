"""What a DAG run costs over `privgeo run`, with stages as processes, as `make airflow` runs them."""

import os
import shutil
from datetime import datetime

from benchmarks import harness
from deploy.local import ROOT, LocalAirflow
from privgeo_tasks.workspace.stages import STAGES
from tests.support import town
from tests.support.programs import free_port

LARGE_ROWS = 1_000_000
MOST_EXTRA_S = 7


def run(scratch):
    contracts = scratch / "contracts"
    large = town.write(contracts, table=town.records(LARGE_ROWS))
    for name in ("king-county.yaml", "king-county-sales.parquet", "king-county-outline.geojson"):
        shutil.copy(ROOT / "examples" / name, contracts)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PRIVGEO", "AIRFLOW"))}
    environment |= {"PRIVGEO_CONTRACTS": str(contracts), "PRIVGEO_HOME": str(scratch / "home")}
    cases = [("the demo", "king-county-sales", contracts / "king-county.yaml"), (f"{LARGE_ROWS:,} rows", "town", large)]
    baselines = [harness.fastest(2, harness.release, contract) for _, _, contract in cases]
    with LocalAirflow(scratch / "airflow", free_port(), environment) as airflow:
        api = airflow.client()
        for (name, dataset, _), baseline in zip(cases, baselines, strict=True):
            api.wait_for_dag(f"privgeo_{dataset}")
            timing = min((time_run(api, dataset, label) for label in ("first", "second")), key=lambda t: t.seconds)
            at_most = 1 + MOST_EXTRA_S / baseline.seconds if name == "the demo" else None
            harness.show(f"DAG run, {name}", timing, "privgeo run", baseline, at_most)


def time_run(api, dataset, label):
    """From the trigger to the end, by Airflow's own clock."""
    run = api.trigger(f"privgeo_{dataset}", label=label)
    if api.finish(run) != "success":
        raise RuntimeError(f"{run} failed.")
    queued, ended = (datetime.fromisoformat(api.call(run)[key]) for key in ("queued_at", "end_date"))
    seconds = (ended - queued).total_seconds()
    stages = {stage: api.call(f"{run}/taskInstances/{stage}")["duration"] for stage in STAGES}
    return harness.Timing(seconds, stages=stages | {"between tasks": seconds - sum(stages.values())})
