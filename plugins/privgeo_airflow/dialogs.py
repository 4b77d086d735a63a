"""Checks what the Trigger and Backfill dialogs send, so that a mistake is refused before a run exists."""

import json
import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from privgeo_airflow.catalogue import dag_id
from privgeo_airflow.form import Answers
from privgeo_tasks.errors import InputError

SUBMISSION = re.compile(rf"/api/v2/(backfills|dags/{dag_id('')}[^/]+/dagRuns)$")
UNTICKED = (
    "Tick “Override parameters on existing runs”, and run the backfill again. "
    "Without it, Airflow drops the ε that you type, even for new runs."
)


class DialogGuard:
    """Middleware on Airflow's API. It looks at nothing but the request, so it can stand before the login."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not (submission := SUBMISSION.search(scope["path"])):
            return await self.app(scope, receive, send)
        request = Request(scope, receive)
        body = await request.body()
        try:
            with suppress(ValueError, TypeError, AttributeError):  # Airflow explains a malformed request itself
                sent, is_browser = json.loads(body), "origin" in request.headers
                checked = check_backfill(sent, is_browser) if submission[1] == "backfills" else check_trigger(sent)
                body = json.dumps(checked).encode()
        except InputError as refusal:
            return await JSONResponse({"detail": refusal.message}, 400)(scope, receive, send)
        unread = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self.app(scope, replay, send)


def check_backfill(sent: dict[str, Any], is_browser: bool) -> dict[str, Any]:
    """The request for a backfill, as Airflow should get it."""
    if not sent.get("dag_id", "").startswith(dag_id("")):
        return sent
    if sent.get("dag_run_conf") is not None:
        return sent | {"dag_run_conf": _checked_conf(sent["dag_run_conf"], is_manual=False)}
    if is_browser:
        raise InputError(UNTICKED)
    return sent


def check_trigger(sent: dict[str, Any]) -> dict[str, Any]:
    """The request for a manual run, as Airflow should get it."""
    conf = sent.get("conf") or {}
    if sent.get("data_interval_start") and sent.get("data_interval_end"):
        if conf.get("start") or conf.get("end"):
            raise InputError("Give From and To, or a data interval, but not both.")
        conf = conf | {"start": sent["data_interval_start"], "end": sent["data_interval_end"]}
    checked = sent | {"conf": _checked_conf(conf, is_manual=True)}
    if sent.get("logical_date"):
        # The scheduler and backfills skip a window once any run, even a failed one, has its start for a logical date.
        moment = datetime.fromisoformat(sent["logical_date"])
        checked["logical_date"] = moment.replace(microsecond=moment.microsecond or 1).isoformat()
    return checked


def _checked_conf(conf: dict[str, Any], is_manual: bool) -> dict[str, Any]:
    """With ε as a number, which Airflow then holds to the form's bounds."""
    epsilon = Answers.read(conf, is_manual).epsilon
    return conf if epsilon is None else conf | {"epsilon": epsilon}
