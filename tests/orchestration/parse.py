"""`python parse.py` parses dags/ as Airflow does, and prints what came of it and what parsing touched."""

import json
import os
import sys

from airflow.dag_processing.dagbag import DagBag

touched = []


def note(event, arguments):
    if event in ("open", "socket.connect", "sqlite3.connect"):
        touched.append(f"{event} {arguments}")


sys.addaudithook(note)
bag = DagBag(os.environ["AIRFLOW__CORE__DAGS_FOLDER"])
dags = {
    dag_id: {
        "doc": dag.doc_md,
        "tags": sorted(dag.tags),
        "params": list(dag.params),
        "catchup": dag.catchup,
        "starts_paused": dag.is_paused_upon_creation,
        "is_scheduled": dag.timetable.can_be_scheduled,
        "tasks": {
            task.task_id: {
                "after": sorted(task.upstream_task_ids),
                "operator": type(task).__name__,
                "retries": task.retries,
                "has_timeout": task.execution_timeout is not None,
                "trigger_rule": task.trigger_rule,
                "skips_on": task.skip_on_exit_code,
                "templated": list(task.template_fields),
                "returns_output": task.do_xcom_push or task.retrieve_output,
                "mounts_tmp": task.mount_tmp_dir,
                "inlets": [asset.name for asset in task.inlets],
                "outlets": [asset.name for asset in task.outlets],
            }
            for task in dag.tasks
        },
    }
    for dag_id, dag in bag.dags.items()
}
print(json.dumps({"dags": dags, "errors": bag.import_errors, "touched": touched, "modules": list(sys.modules)}))
