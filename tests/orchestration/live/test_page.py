"""The ledger page, over HTTP and in a browser."""

import subprocess
from pathlib import Path
from urllib.error import HTTPError

import psutil
import pytest
import yaml
from playwright.sync_api import expect

from deploy.client import fetch, wait_for
from deploy.local import ROOT
from tests.orchestration.cluster import LIVE
from tests.orchestration.live.browsing import PATIENCE_MS, signed_in

pytestmark = LIVE

RELEASE = "king-county-sales/all/"


def status(cluster, path, method="GET", token=None):
    try:
        fetch(f"{cluster.airflow.url}/ledger/{path}", method, token=token)
    except HTTPError as refusal:
        return refusal.code
    return 200


@pytest.mark.parametrize("path", ["", RELEASE, f"{RELEASE}report.html", f"{RELEASE}certificate.json"])
def test_the_page_and_its_files_need_a_login_and_only_read(cluster, demo, path):
    assert status(cluster, path) == 401
    assert status(cluster, path, token="not-a-token") in (401, 403)
    assert status(cluster, path, token=cluster.airflow.client("viewer").token) == 200
    assert {status(cluster, path, method, cluster.api.token) for method in ("POST", "PUT", "DELETE")} == {405}


@pytest.mark.parametrize(
    "path",
    [
        "docs",
        "openapi.json",
        f"{RELEASE}..%2Findex.json",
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


def test_no_badge_is_red(cluster):
    wait_for(lambda: {part["status"] for part in cluster.api.call("/monitor/health").values()} == {"healthy"}, "health")


def test_a_viewer_follows_a_shared_address_fetches_the_data_and_finds_the_ledger_and_the_run(cluster, demo):
    with signed_in(cluster, "viewer", f"/ledger/{RELEASE}") as page:
        refusals = []
        page.on("console", lambda message: "Content Security Policy" in message.text and refusals.append(message.text))
        expect(page.frame_locator("iframe").locator("h1")).to_contain_text("king-county-sales", timeout=PATIENCE_MS)
        page.screenshot(path=cluster.airflow.folder / "release.png")
        page.get_by_role("link", name="Privacy ledger").click()
        page.wait_for_url("**/ledger/#king-county-sales")

        page.evaluate("localStorage.theme = 'dark'")
        page.goto(f"{cluster.airflow.url}/")
        page.get_by_role("link", name="Ledger").click()
        frame = page.frame_locator("iframe")
        account = frame.locator("#king-county-sales")
        account.locator("summary").click()
        spent, bar = (account.locator(part).bounding_box()["width"] for part in (".bar .spent", ".bar"))
        expect(account).to_contain_text("promoted")
        expect(account.get_by_role("listitem").last).to_contain_text("scores")
        expect(frame.locator("body")).to_have_css("background-color", "rgb(20, 24, 31)")
        assert spent / bar == pytest.approx(cluster.account("king-county-sales").usage().spent, abs=0.002)
        page.screenshot(path=cluster.airflow.folder / "ledger.png")

        account.get_by_role("link", name="all", exact=True).click()
        with page.expect_download() as download:
            frame.get_by_role("link", name="data.parquet").click()
        assert Path(download.value.path()).read_bytes() == cluster.released("king-county-sales", "all")["data.parquet"]

        frame.get_by_role("link", name="Privacy ledger").click()
        account.get_by_role("link", name="The run of all").click()
        page.wait_for_url("**/dags/privgeo_king-county-sales/runs/manual*")
        expect(page.get_by_text("synthesize").first).to_be_visible(timeout=PATIENCE_MS)
        assert refusals == []
