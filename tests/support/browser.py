"""A real, headless Chromium that contacts nothing of its own accord."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.programs import program

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@contextmanager
def chromium():
    """Playwright runs an event loop meanwhile, so hold this in a fixture of module scope at most."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium", apt="chromium"), args=QUIET)
        yield browser
        browser.close()
