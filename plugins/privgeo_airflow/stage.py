"""The operator that runs one stage: in a container, or with PRIVGEO_RUNNER=process as a child process."""

import os
import re
import shlex
import subprocess
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

from airflow.providers.docker.exceptions import DockerContainerFailedException
from airflow.providers.docker.operators.docker import DockerOperator
from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowFailException
from docker.errors import APIError

from privgeo_airflow import containers, failures, runs, workers
from privgeo_airflow.form import Request
from privgeo_tasks.common import files
from privgeo_tasks.contract import load_contract
from privgeo_tasks.errors import BudgetRefused, GateBlocked, InputError, PrivgeoError
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.workspace import raw_records
from privgeo_tasks.workspace.job import Job

REFUSALS = {refusal.exit_code: refusal for refusal in (InputError, BudgetRefused, GateBlocked)}
IMAGE = "privgeo-tasks:local"


class StageOperator(DockerOperator):
    """Runs the stage that its task id names. A refusal fails the task at once; a crash is retried."""

    template_fields = ()  # so nothing from a run is rendered into a command or a mount, or stored as a rendered field

    def __init__(self, *, contract_file: Path, **kwargs: Any) -> None:
        super().__init__(
            image=os.environ.get("PRIVGEO_IMAGE") or IMAGE,
            mount_tmp_dir=False,
            auto_remove="force",
            do_xcom_push=False,
            **kwargs,
        )
        self.contract_file = contract_file
        self._job: Job | None = None
        self._process: subprocess.Popen[str] | None = None

    def execute(self, context: Context) -> None:
        try:
            request = runs.request_of(context["dag_run"], load_contract(self.contract_file))
            workers.check_shared(request.job, self.task_id)
            self._job = request.job
            self._run(context, request)
            self._announce(context, request.job)
        except Exception as error:
            is_refusal = isinstance(error, tuple(REFUSALS.values()))
            self._remove_records(will_retry=not is_refusal and context["ti"].try_number <= context["ti"].max_tries)
            if not isinstance(error, PrivgeoError):
                raise
            lines = failures.explain(error, self._job)
            for line in failures.wrapped(lines):
                self.log.error("%s", line)
            self.log.info("::group::Airflow's own account of this")  # folds away the traceback that Airflow adds
            raise (AirflowFailException if is_refusal else RuntimeError)(" ".join(lines)) from None

    def on_kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
        elif self.container:
            self._remove(self.container)  # a plain stop would wait, since a container's first process ignores SIGTERM
        self._remove_records(will_retry=False)

    def _remove_records(self, will_retry: bool) -> None:
        """Remove the records that a stage left, since it may be dead, or have no snapshot mounted."""
        if self._job:
            raw_records.sweep(self._job.home)
            if not will_retry:
                raw_records.discard_unless_begun(self._job)

    def _run(self, context: Context, request: Request) -> None:
        job, command = request.job, ["privgeo", "stage", self.task_id, str(self.contract_file), *request.options]
        self.log.info("Running %s", shlex.join(command))
        if self.task_id == "ingest":
            raw_records.sweep(job.home)  # a container sees only its own label
        match os.environ.get("PRIVGEO_RUNNER") or "docker":
            case "docker":
                exit_code, output = self._run_container(context, job, command)
            case "process":
                exit_code, output = self._run_process(command)
            case other:
                raise InputError(f"PRIVGEO_RUNNER is {other!r}. Write docker or process.")
        if exit_code in REFUSALS:
            raise REFUSALS[exit_code](output)
        if exit_code:
            ending = f"`{self.task_id}` ended with code {exit_code}. See {job.diagnostics / self.task_id}."
            raise PrivgeoError(f"{output}\n{ending}".strip())

    def _announce(self, context: Context, job: Job) -> None:
        """Send the Asset's event, if the release is current and Airflow holds no event for it yet."""
        if not self.outlets:
            return
        (asset,) = self.outlets
        with Ledger.of(job.home, read_only=True) as ledger:
            account = ledger.account(job.dataset)
        is_current = account and job.label in [booking.label for booking in account.current_releases()]
        if is_current and not context["inlet_events"][asset].extra("label", job.label):
            promoted: dict[str, Any] = {"label": job.label, "window": job.window and job.window.as_text()}
            context["outlet_events"][asset].extra = promoted
        else:
            self.outlets = []  # Airflow sends an event for each outlet that a task has when it succeeds

    def _run_process(self, command: list[str]) -> tuple[int, str]:
        self._process = subprocess.Popen(
            command,
            executable=Path(sys.executable).with_name(command[0]),
            env={name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        output = self._process.communicate()[0].strip()
        self.log.info("%s", output)
        return self._process.returncode, output

    def _run_container(self, context: Context, job: Job, command: list[str]) -> tuple[int, str]:
        self._check_engine(job)
        with Ledger.of(job.home):  # a container sees too little of the home to tell that the ledger is another
            pass
        self.command, self.user = command, containers.user()
        self.network_mode, self._private_environment = containers.network_and_environment(job, self.task_id)
        task, try_number = f"{job.dataset}/{context['run_id']}/{self.task_id}", context["ti"].try_number
        self.labels = {"privgeo.task": task, "privgeo.try": str(try_number)}
        try:
            self.mounts = [*containers.mounts(job, self.task_id, self.contract_file)]
            super().execute(context)
        except OSError:  # the engine's errors are among these, and they quote the files that were to be mounted
            note = files.private_folder(job.diagnostics / self.task_id) / "engine.txt"
            files.write_text(note, traceback.format_exc())
            raise PrivgeoError(f"The container did not run. The cause may name extracts, so it is in {note}.") from None
        except DockerContainerFailedException as failure:
            status = re.search(r"'StatusCode': (\d+)", str(failure))  # the code is nowhere else
            return int(status[1]) if status else 1, "\n".join(map(str, failure.logs or []))
        for left_behind in self.cli.containers(all=True, filters={"label": f"privgeo.task={task}"}):
            if int(left_behind["Labels"]["privgeo.try"]) < try_number:  # by a try whose worker died
                self._remove(left_behind)
        return 0, ""

    def _remove(self, container: dict[str, Any]) -> None:
        with suppress(APIError):  # it is already gone, or going
            self.cli.remove_container(container["Id"], force=True)

    def _check_engine(self, job: Job) -> None:
        """Refuse DockerOperator's defaults: whichever engine is at hand, and an image from a registry."""
        if not os.environ.get("DOCKER_HOST"):
            raise InputError("Set DOCKER_HOST to the engine that runs the stages, or set PRIVGEO_RUNNER=process.")
        if job.home.ledger_url.startswith("sqlite"):
            raise InputError("Containers cannot share a SQLite ledger. Point PRIVGEO_LEDGER_URL at Postgres.")
        if not self.cli.images(name=self.image):
            raise InputError(f"The engine has no image {self.image}. Build it with `make up`, or pull it.")
