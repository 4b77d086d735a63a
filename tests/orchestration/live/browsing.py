"""Airflow's UI in Chromium."""

from contextlib import contextmanager

from playwright.sync_api import expect

from deploy.credentials import password_name
from tests.support.browser import chromium

PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)  # its own five seconds are too few on a busy machine


@contextmanager
def signed_in(cluster, user, path="/"):
    """A page that asked for `path` while signed out, and then signed in. Its clock shows UTC."""
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 1500}, timezone_id="UTC")
        page.set_default_timeout(PATIENCE_MS)
        page.goto(cluster.airflow.url + path)
        page.locator("[name=username]").fill(user)
        page.locator("[name=password]").fill(cluster.airflow.secrets[password_name(user)])
        page.locator("[type=submit]").click()
        page.wait_for_url(lambda url: "/login" not in url)
        yield page
