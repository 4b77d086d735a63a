"""Checks what the Trigger and Backfill dialogs send, so that a mistake is refused before a run exists."""

import asyncio
import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import sqlalchemy as sa
from airflow.api_fastapi.core_api.security import bearer_scheme, get_user
from airflow.models import DagRun
from airflow.models.backfill import Backfill
from airflow.utils.session import create_session
from fastapi import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from privgeo_airflow import page, runs
from privgeo_airflow.catalogue import dag_id
from privgeo_airflow.form import Answers
from privgeo_airflow.timetable import WindowTimetable
from privgeo_tasks.contract import Contract, parse_contract
from privgeo_tasks.errors import InputError
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import Job

OUR_DAG = rf"dags/{dag_id('')}[^/]+"
GUARDED = re.compile(rf"POST .*/api/v2/(backfills|{OUR_DAG}/dagRuns)|PATCH .*/api/v2/{OUR_DAG}")
SUBMISSION_WAIT_S = 3  # a dialog sends its request to unpause just before its submission
UNTICKED = (
    "Tick “Override parameters on existing runs”, and run the backfill again. "
    "Without it, Airflow drops the ε that you type, even for new runs."
)


class DialogGuard:
    """Middleware on Airflow's API, which refuses or amends the dialogs' requests."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not GUARDED.fullmatch(f"{scope.get('method')} {scope.get('path')}"):
            return await self.app(scope, receive, send)
        request = Request(scope, receive)
        body = await request.body()
        try:
            with suppress(ValueError, TypeError, AttributeError):  # Airflow explains a malformed request itself
                body = json.dumps(await _checked(request, json.loads(body))).encode()
        except InputError as refusal:
            return await JSONResponse({"detail": refusal.message}, 400)(scope, receive, send)
        unread = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self.app(scope, replay, send)


def check_backfill(sent: dict[str, Any], contract: Contract | None, is_browser: bool) -> dict[str, Any]:
    """Return the request for a backfill as Airflow should get it, or refuse it."""
    if sent.get("dag_run_conf") is None:
        if is_browser:
            raise InputError(UNTICKED)
        return sent
    conf = _checked_conf(sent["dag_run_conf"], is_manual=False)
    if contract:
        with suppress(OSError):
            Job.request(Home.locate(), contract, all_time=True, epsilon=conf.get("epsilon") or None)  # for ε alone
    return sent | {"dag_run_conf": conf}


def check_trigger(sent: dict[str, Any], contract: Contract | None) -> dict[str, Any]:
    """Return the request for a manual run as Airflow should get it, or refuse it."""
    conf, logical_date = sent.get("conf") or {}, None
    if sent.get("data_interval_start") and sent.get("data_interval_end"):
        if conf.get("start") or conf.get("end"):
            raise InputError("Give From and To, or a data interval, but not both.")
        conf = conf | {"start": sent["data_interval_start"], "end": sent["data_interval_end"]}
    checked = sent | {"conf": _checked_conf(conf, is_manual=True)}
    if sent.get("logical_date"):
        # The scheduler and backfills skip a window once any run, even a failed one, has its start for a logical date.
        moment = datetime.fromisoformat(sent["logical_date"])
        logical_date = moment.replace(microsecond=moment.microsecond or 1)
        checked["logical_date"] = logical_date.isoformat()
    if contract:
        _rehearse(contract, conf, logical_date)
    return checked


async def _checked(request: Request, sent: dict[str, Any]) -> dict[str, Any]:
    is_browser, path = "origin" in request.headers, request.url.path
    if path.endswith("/dagRuns"):
        return check_trigger(sent, await _contract(request, path.split("/")[-2]))
    if request.method == "POST" and sent.get("dag_id", "").startswith(dag_id("")):
        return check_backfill(sent, await _contract(request, sent["dag_id"]), is_browser)
    if request.method == "PATCH" and is_browser and sent == {"is_paused": False}:
        # A dialog sends this by default, even beside a submission that is refused, and it would release the latest
        # window. Draining runs only what was submitted. The DAG's own switch sends `scheduling_state`.
        await asyncio.sleep(SUBMISSION_WAIT_S)
        has_work = await asyncio.to_thread(_has_work, path.split("/")[-1])
        return {"scheduling_state": "draining" if has_work else "paused"}
    return sent


def _has_work(name: str) -> bool:
    """Whether a DAG has a run or a backfill that has not ended."""
    run = sa.exists().where(DagRun.dag_id == name, DagRun.state.in_(("queued", "running")))
    backfill = sa.exists().where(Backfill.dag_id == name, Backfill.completed_at.is_(None))
    with create_session() as session:
        return bool(session.scalar(sa.select(run | backfill)))


async def _contract(request: Request, name: str) -> Contract | None:
    """Return the contract that a DAG carries, if the sender may read it. The API server sees no contract's file."""
    with suppress(HTTPException, InputError):  # Airflow refuses a stranger itself
        user = await get_user(request, None, await bearer_scheme(request))
        return await asyncio.to_thread(_read_contract, request.app.state.dag_bag, name, user)
    return None


def _read_contract(dag_bag: Any, name: str, user: Any) -> Contract | None:
    with create_session() as session:
        dag = page.may_read(user, name) and dag_bag.get_latest_version_of_dag(name, session=session)
    declared = dag and dag.default_args.get("contract")
    return parse_contract(json.loads(declared), Path()) if declared else None


def _rehearse(contract: Contract, conf: dict[str, Any], logical_date: datetime | None) -> None:
    """Refuse what the first task of a manual run would refuse to ask for."""
    timetable, start, end = WindowTimetable.of(contract), None, None
    if timetable and logical_date:
        start, end = timetable.infer_manual_data_interval(run_after=logical_date)
    dates = {"logical_date": logical_date, "data_interval_start": start, "data_interval_end": end}
    with suppress(OSError):  # the API server need not be able to read the home
        runs.request_of(SimpleNamespace(conf=conf, run_type="manual", run_after=datetime.now(UTC), **dates), contract)


def _checked_conf(conf: dict[str, Any], is_manual: bool) -> dict[str, Any]:
    """Return the parameters with ε as a number, which Airflow then holds to the form's bounds."""
    epsilon = Answers.read(conf, is_manual).epsilon
    return conf if epsilon is None else conf | {"epsilon": epsilon}
