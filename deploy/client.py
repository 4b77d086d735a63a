"""As much of Airflow's REST API as it takes to trigger a release and wait for it."""

import json
import time
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener

Found = TypeVar("Found")

PATIENCE_S = 600
POLL_S = 0.5


def wait_for(condition: Callable[[], Found | None], what: str) -> Found:
    """Poll until the condition returns something true, and return that."""
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {PATIENCE_S} s for {what}.")
        time.sleep(POLL_S)
    return found


def fetch(url: str, method: str = "GET", body: Any = None, token: str | None = None) -> str:
    """Send a request with a JSON body, and return the response's text."""
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
    request = Request(url, None if body is None else json.dumps(body).encode(), headers, method=method)
    with build_opener(ProxyHandler({})).open(request, timeout=PATIENCE_S) as response:  # the server is on this machine
        return str(response.read().decode())


class Client:
    """A user who is signed in to Airflow's REST API."""

    def __init__(self, url: str, user: str, password: str) -> None:
        self.url = url
        login = {"username": user, "password": password}
        self.token: str = json.loads(fetch(f"{url}/auth/token", "POST", login))["access_token"]

    def call(self, path: str, method: str = "GET", body: Any = None) -> Any:
        return json.loads(fetch(f"{self.url}/api/v2{path}", method, body, self.token) or "null")

    def wait_for_dag(self, dag_id: str) -> None:
        def is_known() -> bool:
            try:
                return bool(self.call(f"/dags/{dag_id}"))
            except HTTPError as refusal:
                if refusal.code != 404:
                    raise
                return False

        wait_for(is_known, dag_id)

    def trigger(self, dag_id: str, **conf: Any) -> str:
        """Start a manual run, and return its path."""
        return run_path(self.call(f"/dags/{dag_id}/dagRuns", "POST", {"logical_date": None, "conf": conf}))

    def finish(self, run: str) -> str:
        """Wait for the run to end. Returns `success` or `failed`."""
        return wait_for(lambda: {"success": "success", "failed": "failed"}.get(self.call(run)["state"]), run)


def run_path(run: dict[str, Any]) -> str:
    return f"/dags/{run['dag_id']}/dagRuns/{quote(run['dag_run_id'], safe='')}"
