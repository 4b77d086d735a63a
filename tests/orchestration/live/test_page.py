"""The ledger page, over HTTP and in a browser."""

import subprocess
from urllib.error import HTTPError

import psutil
import pytest
import yaml
from playwright.sync_api import expect

from deploy.client import fetch, wait_for
from deploy.local import ROOT
from tests.orchestration.cluster import LIVE
from tests.support.browser import chromium

pytestmark = LIVE

REPORT = "king-county-sales/all/report.html"
PATIENCE_MS = 120_000


def status(cluster, path, method="GET", token=None):
    try:
        fetch(f"{cluster.airflow.url}/ledger/{path}", method, token=token)
    except HTTPError as refusal:
        return refusal.code
    return 200


@pytest.mark.parametrize("path", ["", REPORT])
def test_the_page_and_its_reports_need_a_login_and_only_read(cluster, demo, path):
    assert status(cluster, path) == 401
    assert status(cluster, path, token="not-a-token") in (401, 403)
    assert status(cluster, path, token=cluster.airflow.client("viewer").token) == 200
    assert {status(cluster, path, method, cluster.api.token) for method in ("POST", "PUT", "DELETE")} == {405}


@pytest.mark.parametrize(
    "path",
    [
        "docs",
        "openapi.json",
        "king-county-sales/all/data.parquet",
        "king-county-sales/%2E%2E/report.html",
        "%00/a/report.html",
    ],
)
def test_nothing_else_is_served(cluster, demo, path):
    assert status(cluster, path, token=cluster.api.token) == 404


def test_airflow_listens_on_loopback_only_and_keeps_its_passwords_private(cluster):
    services = [psutil.Process(process.pid) for process in cluster.airflow.processes.values()]
    connections = [connection for service in services for connection in service.net_connections("tcp")]
    assert {c.laddr.ip for c in connections if c.status == psutil.CONN_LISTEN} == {"127.0.0.1"}

    password, folder = cluster.airflow.secrets["ADMIN_PASSWORD"], cluster.airflow.folder
    holders = [path for path in folder.iterdir() if path.is_file() and password.encode() in path.read_bytes()]
    assert [path.stat().st_mode & 0o777 for path in holders] == [0o600, 0o600]


def test_the_health_checks_of_the_compose_file_pass(cluster):
    services = yaml.safe_load((ROOT / "docker-compose.yaml").read_text())["services"]
    for service in cluster.airflow.processes:
        _, *words = services[service]["healthcheck"]["test"]
        command = [word.replace("8080", str(cluster.airflow.port)) for word in words]
        wait_for(
            lambda command=command: subprocess.call(command, cwd=ROOT, env=cluster.airflow.environment) == 0, service
        )


def test_a_viewer_finds_the_ledger_in_the_menu_and_opens_a_report(cluster, demo):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 1500})
        page.set_default_timeout(PATIENCE_MS)
        refusals = []
        page.on("console", lambda message: "Content Security Policy" in message.text and refusals.append(message.text))
        page.goto(cluster.airflow.url)
        page.locator("[name=username]").fill("viewer")
        page.locator("[name=password]").fill(cluster.airflow.secrets["VIEWER_PASSWORD"])
        page.locator("[type=submit]").click()
        page.get_by_role("link", name="Ledger").click()

        frame = page.frame_locator("iframe")
        account = frame.locator("#king-county-sales")
        account.locator("summary").click()
        spent, bar = (account.locator(part).bounding_box()["width"] for part in (".bar .spent", ".bar"))
        expect(account).to_contain_text("promoted")
        expect(account.get_by_role("listitem").last).to_contain_text("scores")
        assert spent / bar == pytest.approx(cluster.account("king-county-sales").usage().spent, abs=0.002)
        page.screenshot(path=cluster.airflow.folder / "ledger.png")

        account.get_by_role("link", name="Open").click()
        expect(frame.locator("h1")).to_contain_text("king-county-sales", timeout=PATIENCE_MS)
        page.screenshot(path=cluster.airflow.folder / "report.png")
        assert refusals == []
