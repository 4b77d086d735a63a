"""The ledger page and the releases' files, behind Airflow's login. It only reads."""

import secrets
from typing import Annotated, Any
from urllib.parse import quote, urlencode

import sqlalchemy as sa
from airflow.api_fastapi.app import API_ROOT_PATH, get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep, get_user
from airflow.models import DagModel, DagRun
from airflow.utils.session import create_session
from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, PlainTextResponse, RedirectResponse

from privgeo_airflow import runs
from privgeo_airflow.catalogue import dag_id
from privgeo_tasks.errors import PrivgeoError
from privgeo_tasks.ledger import Account, Booking, Ledger
from privgeo_tasks.report import ledger_page
from privgeo_tasks.workspace.home import Home

PREFIX = "/ledger"
ADDRESS = f"{API_ROOT_PATH.removesuffix('/')}{PREFIX}/"  # under the path of Airflow's `base_url`
REPORT_NAME = "report.html"
PAGE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-src 'self'; script-src 'nonce-{nonce}'"
# The sandbox gives a report an origin of its own, so that its scripts cannot act as the signed-in user.
FILE_POLICY = "sandbox allow-scripts allow-downloads"
RUN_FIELDS = ("run_id", "state", "conf", "data_interval_start", "data_interval_end")

# A plugin's routes, its generated API docs included, are open to anyone unless it says otherwise.
app = FastAPI(dependencies=[Depends(get_user)], openapi_url=None)


@app.get("/")
def accounts(user: GetUserDep, dataset: str | None = None, page: Annotated[int, Query(ge=1)] = 1) -> HTMLResponse:
    shown = [ledger_page.account_view(account, _runs(account), page) for account in _accounts(user, dataset)]
    return _render("ledger.html", accounts=shown, is_filtered=dataset is not None)


@app.get("/{dataset}/{label}/")
def release(dataset: str, label: str, user: GetUserDep) -> HTMLResponse:
    return _render("release.html", release=ledger_page.release_view(*_promoted(user, dataset, label)))


@app.get("/{dataset}/{label}/{name:path}")
def release_file(dataset: str, label: str, name: str, user: GetUserDep) -> FileResponse:
    """Serve a release's file. Only names that the ledger has promoted become a path."""
    _, booking = _promoted(user, dataset, label)
    path = Home.locate().releases / dataset / label / name
    if booking.withdrawal or name not in booking.promoted_files or not path.is_file():
        raise HTTPException(404, "The release has no such file.")
    return FileResponse(path, headers=_headers(FILE_POLICY), filename=None if name == REPORT_NAME else path.name)


@app.exception_handler(PrivgeoError)
def explain(request: Request, error: PrivgeoError) -> PlainTextResponse:
    return PlainTextResponse(error.message, status_code=503)


@app.exception_handler(HTTPException)
def refuse(request: Request, error: HTTPException) -> Response:
    """Send a browser that is signed out to the login, from where it comes back."""
    if error.status_code in (401, 403) and "text/html" in request.headers.get("accept", ""):
        return RedirectResponse(f"{API_ROOT_PATH}api/v2/auth/login?{urlencode({'next': quote(request.url.path)})}")
    return PlainTextResponse(error.detail, error.status_code)


def _render(template: str, **values: Any) -> HTMLResponse:
    nonce = secrets.token_hex(16)
    html = ledger_page.render(template, ADDRESS, nonce, **values)
    return HTMLResponse(html, headers=_headers(PAGE_POLICY.format(nonce=nonce)))


def _accounts(user: Any, only: str | None) -> list[Account]:
    with Ledger.of(Home.locate(), read_only=True) as ledger:
        names = [name for name in ledger.datasets() if only in (None, name) and may_read(user, dag_id(name))]
        return [account for name in names if (account := ledger.account(name))]


def _promoted(user: Any, dataset: str, label: str) -> tuple[Account, Booking]:
    for account in _accounts(user, dataset):
        if (booking := account.bookings.get(label)) and booking.promoted_files:
            return account, booking
    raise HTTPException(404, "There is no such release.")


def _runs(account: Account) -> dict[str, ledger_page.Run]:
    query = sa.select(*(getattr(DagRun, name) for name in RUN_FIELDS)).where(DagRun.dag_id == dag_id(account.dataset))
    with create_session() as session:
        latest = runs.latest_by_label(session.execute(query.order_by(DagRun.id)), ledger_page.timezone_of(account))
    address = f"{API_ROOT_PATH}dags/{dag_id(account.dataset)}/runs/"
    return {label: ledger_page.Run(address + quote(run.run_id), runs.is_active(run)) for label, run in latest.items()}


def may_read(user: Any, dag: str) -> bool:
    details = DagDetails(id=dag, team_name=DagModel.get_team_name(dag))
    return get_auth_manager().is_authorized_dag(method="GET", details=details, user=user)


def _headers(policy: str) -> dict[str, str]:
    return {"Content-Security-Policy": policy, "Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
