"""One Airflow DAG for each contract in $PRIVGEO_CONTRACTS."""

import json
from datetime import timedelta
from itertools import pairwise

from airflow.sdk import DAG, Asset, get_parsing_context

from privgeo_airflow import catalogue, form, manual
from privgeo_airflow.stage import StageOperator
from privgeo_airflow.timetable import WindowTimetable
from privgeo_tasks.workspace.stages import STAGES

wanted = get_parsing_context().dag_id  # each task reads this file again, for its own DAG alone
for path, contract in catalogue.read().contracts.items():
    if wanted not in (None, catalogue.dag_id(contract.dataset)):
        continue
    with DAG(
        catalogue.dag_id(contract.dataset),
        description=manual.summary(contract),
        doc_md=manual.markdown(contract),
        tags={"privgeo", contract.geometry.method},
        schedule=WindowTimetable.of(contract),
        catchup=False,
        # Unpausing releases the latest window at once, so a person must choose to.
        is_paused_upon_creation=contract.schedule is not None,
        params=form.fields(contract),
        default_args={
            "owner": "privgeo",
            "retries": 2,
            "execution_timeout": timedelta(hours=12),
            "contract": json.dumps(contract.declared()),  # for the API server, which checks the dialogs against it
        },
    ):
        tasks = [StageOperator(task_id=stage, contract_file=path) for stage in STAGES]
        for earlier, later in pairwise(tasks):
            earlier >> later
        asset = Asset(catalogue.dag_id(contract.dataset))
        tasks[-1].add_outlets([asset])
        tasks[-1].add_inlets([asset])  # so that the gate can see which events it has sent
