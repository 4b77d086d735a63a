from contextlib import ExitStack

import pytest

from tests.support import town
from tests.support.browser import chromium


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """The town's release, which a test may read and not change."""
    folder = tmp_path_factory.mktemp("released")
    return town.release(town.write(folder), town.new_home(folder / "home"))


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails if the page asks for anything else, logs an error or opens a dialog."""
    trouble = []

    def open_page(path, width=1100, **options):
        page = pages.enter_context(browser.new_page(viewport={"width": width, "height": 800}, **options))
        page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda happening: trouble.append(str(happening)))
        page.goto(path.as_uri())
        return page

    with ExitStack() as pages:
        yield open_page
    assert trouble == []
