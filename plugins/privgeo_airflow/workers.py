"""Refuses a worker that does not share the other workers' home, key and ledger, since it would spend afresh."""

import os

from airflow.sdk.configuration import conf

from privgeo_tasks.errors import InputError
from privgeo_tasks.ledger import database
from privgeo_tasks.workspace.job import Job

POD_MARKS = ("AIRFLOW_IS_K8S_EXECUTOR_POD", "AIRFLOW_IS_EXECUTOR_CONTAINER")  # a pod's own executor is the local one


def check_shared(job: Job, stage: str) -> None:
    """Refuse a worker, unless it is the only one, that would make a home, a key or a ledger of its own."""
    if conf.get("core", "executor") == "LocalExecutor" and not any(map(os.environ.get, POD_MARKS)):
        return
    home = job.home
    if not (os.environ.get("PRIVGEO_HOME") and home.root.is_dir()):
        raise InputError("This worker has no home. Set PRIVGEO_HOME to a folder that every worker has mounted.")
    if not home.key_file.exists():
        raise InputError(f"This worker has no key at {home.key_file}. Give every worker the same key file.")
    if database.sqlite_file(home.ledger_url):
        raise InputError("Workers cannot share a SQLite ledger. Point PRIVGEO_LEDGER_URL at Postgres on each.")
    if not database.holds_ledger(home.ledger_url):
        raise InputError(
            f"This worker finds no ledger at {database.shown(home.ledger_url)}. "
            "Correct PRIVGEO_LEDGER_URL, or create the ledger with `privgeo ledger migrate`."
        )
    if stage != "ingest" and not job.work.is_dir():
        raise InputError(
            f"This worker does not see {job.work}, which `ingest` makes. Every worker must mount the same PRIVGEO_HOME."
        )
