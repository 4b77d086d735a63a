"""The ledger page and the reports, behind Airflow's login. It only reads."""

from pathlib import Path
from typing import Any

import jinja2
from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import FileResponse, HTMLResponse, PlainTextResponse

from privgeo_airflow.catalogue import dag_id
from privgeo_airflow.timeline import Timeline
from privgeo_tasks import wording
from privgeo_tasks.errors import PrivgeoError
from privgeo_tasks.home import Home
from privgeo_tasks.ledger import Account, Ledger
from privgeo_tasks.ledger.summary import summarise

PREFIX = "/ledger"
PAGE_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
# The sandbox gives a report an origin of its own, so that its scripts cannot act as the signed-in user.
REPORT_POLICY = "sandbox allow-scripts"

# A plugin's routes, its generated API docs included, are open to anyone unless it says otherwise.
app = FastAPI(dependencies=[Depends(requires_access_dag("GET"))], openapi_url=None)

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
)


@app.get("/")
def accounts(user: GetUserDep) -> HTMLResponse:
    with Ledger(Home.locate().ledger_url) as ledger:
        visible = [ledger.account(dataset) for dataset in ledger.datasets() if _may_read(user, dataset)]
    return HTMLResponse(render([account for account in visible if account]), headers=_headers(PAGE_POLICY))


@app.get("/{dataset}/{label}/report.html")
def report(dataset: str, label: str, user: GetUserDep) -> FileResponse:
    """Only names that the ledger has promoted become a path."""
    home = Home.locate()
    with Ledger(home.ledger_url) as ledger:
        account = ledger.account(dataset) if dataset in ledger.datasets() and _may_read(user, dataset) else None
    booking = account.bookings.get(label) if account else None
    path = home.releases / dataset / label / "report.html"
    if not (booking and booking.promoted_files and path.is_file()):
        raise HTTPException(404, "There is no such report.")
    return FileResponse(path, headers=_headers(REPORT_POLICY))


@app.exception_handler(PrivgeoError)
def explain(request: Request, error: PrivgeoError) -> PlainTextResponse:
    return PlainTextResponse(error.message, status_code=503)


def render(accounts: list[Account]) -> str:
    shown = [summarise(account) | {"timeline": Timeline.of(account)} for account in accounts]
    return _templates.get_template("ledger.html").render(accounts=shown, percent=wording.percent)


def _may_read(user: Any, dataset: str) -> bool:
    return get_auth_manager().is_authorized_dag(method="GET", details=DagDetails(id=dag_id(dataset)), user=user)


def _headers(policy: str) -> dict[str, str]:
    return {"Content-Security-Policy": policy, "Cache-Control": "no-store"}
