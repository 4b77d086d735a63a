"""`make airflow`: the same DAGs with no Docker, on the loopback address."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from deploy import credentials
from deploy.client import Client, fetch, wait_for
from privgeo_tasks.common import files
from privgeo_tasks.workspace.home import Home

ROOT = Path(__file__).parents[1]
AIRFLOW = Path(sys.executable).with_name("airflow")
# Log servers would listen on every interface. No task defers, but Airflow shows a red badge without a triggerer.
SERVICES = {
    "api-server": [],
    "scheduler": ["--skip-serve-logs"],
    "dag-processor": [],
    "triggerer": ["--skip-serve-logs"],
}
STOP_PATIENCE_S = 20


class LocalAirflow:
    """Airflow's services as child processes. Its database is SQLite in `folder`, unless `environment` names one."""

    def __init__(self, folder: Path, port: int, environment: Mapping[str, str], url_path: str = "") -> None:
        self.folder, self.port, self.url = files.private_folder(folder), port, f"http://127.0.0.1:{port}{url_path}"
        self.secrets = credentials.keep(folder / "secrets.env", credentials.for_airflow())
        unproxied = ",".join(filter(None, [environment.get("no_proxy"), environment.get("NO_PROXY"), "127.0.0.1"]))
        self.environment = {
            "PRIVGEO_RUNNER": "process",
            **environment,
            **{name: value for name, value in self.secrets.items() if name.startswith("AIRFLOW")},
            "PATH": os.pathsep.join([str(AIRFLOW.parent), environment.get("PATH", os.defpath)]),
            "NO_PROXY": unproxied,  # tasks report to the API server over HTTP
            "no_proxy": unproxied,
            "AIRFLOW_HOME": str(folder),
            "AIRFLOW_CONFIG": str(ROOT / "deploy" / "airflow.cfg"),
            "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "dags"),
            "AIRFLOW__CORE__PLUGINS_FOLDER": str(ROOT / "plugins"),
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
            "AIRFLOW__API__BASE_URL": self.url,
            "AIRFLOW__API__PORT": str(port),
        }
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        socket.create_server(("127.0.0.1", self.port)).close()  # or another server's answers would pass for ours
        credentials.write_logins(self.folder, self.secrets)
        try:
            if self._spawn("db", "migrate").wait():
                raise ChildProcessError(f"Airflow could not set up its database. See {self.folder / 'db.log'}.")
            for service in SERVICES:
                self.start(service)
            wait_for(self._answers, "Airflow to start")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        for process in self.processes.values():
            process.terminate()
        for service, process in self.processes.items():
            with suppress(subprocess.TimeoutExpired):
                process.wait(STOP_PATIENCE_S)
            self.kill(service)

    def start(self, service: str) -> None:
        self.processes[service] = self._spawn(service, *SERVICES[service])

    def kill(self, service: str) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.processes[service].pid, signal.SIGKILL)
        self.processes[service].wait()

    def check(self) -> None:
        """Raise if a service has stopped."""
        for service, process in self.processes.items():
            if process.poll() is not None:
                raise ChildProcessError(f"Airflow's {service} has stopped. See {self.folder / service}.log.")

    def client(self, user: str = "admin") -> Client:
        return Client(self.url, user, self.secrets[credentials.password_name(user)])

    def _spawn(self, *arguments: str) -> subprocess.Popen[bytes]:
        with (self.folder / f"{arguments[0]}.log").open("ab") as log:
            return subprocess.Popen(
                [AIRFLOW, *arguments], env=self.environment, stdout=log, stderr=log, start_new_session=True
            )

    def _answers(self) -> bool:
        self.check()
        with suppress(OSError):
            return bool(fetch(f"{self.url}/api/v2/monitor/health"))
        return False


def main() -> None:
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    port = int(os.environ.get("PRIVGEO_PORT") or 8080)
    print("Starting Airflow.", flush=True)
    try:
        with LocalAirflow(Home.locate().root / "airflow", port, os.environ) as airflow:
            print(f"Airflow is at {airflow.url}. Ctrl-C stops it.")
            print(f"Sign in as admin, with ADMIN_PASSWORD from {airflow.folder / 'secrets.env'}", flush=True)
            while True:
                airflow.check()
                time.sleep(1)
    except KeyboardInterrupt:
        pass
    except OSError as error:
        sys.exit(f"{error}\nPRIVGEO_PORT chooses another port than {port}." if error.errno else str(error))


if __name__ == "__main__":
    main()
