"""Airflow's own Trigger and Backfill dialogs, typed into key by key in Chromium."""

import pytest
from playwright.sync_api import expect

from deploy.client import run_path, wait_for
from tests.orchestration.cluster import LIVE
from tests.orchestration.live.browsing import PATIENCE_MS, signed_in

pytestmark = LIVE

DATASET = "western"
MARCH, APRIL = "2015-03-01_2015-04-01", "2015-04-01_2015-05-01"


class Dialog:
    """It is left at its default for a paused DAG, which is to unpause it."""

    def __init__(self, cluster, page, kind="Single Run"):
        self.cluster, self.page = cluster, page
        wait_for(lambda: cluster.api.call(f"/dags/privgeo_{DATASET}")["is_paused"], "the DAG to have drained")
        page.goto(f"{cluster.airflow.url}/dags/privgeo_{DATASET}")
        page.get_by_test_id("trigger-dag-button").click()
        self.box = page.get_by_role("dialog").first
        self.box.get_by_text(kind, exact=True).click()
        if kind == "Backfill":
            expect(self.box).to_contain_text("Date Range", timeout=PATIENCE_MS)

    def type(self, **fields):
        for name, text in fields.items():
            field = self.box.locator(f"[name=element_{name}]")
            field.clear()
            field.press_sequentially(text)

    def pick(self, position, day, time=None):
        self.box.get_by_test_id("datetime-input").nth(position).click()
        self.page.get_by_placeholder("YYYY/MM/DD").fill(day)
        if time:
            self.page.get_by_placeholder("HH:mm").fill(time)
        self.page.keyboard.press("Escape")
        expect(self.page.get_by_placeholder("YYYY/MM/DD")).to_have_count(0, timeout=PATIENCE_MS)

    def submit(self, name="Trigger"):
        """Airflow disables the button whenever it reloads the DAG, so looking at it and clicking it are one step."""
        button = self.box.get_by_role("button", name=name, exact=True).last.element_handle()
        with self.page.expect_response(
            lambda response: response.request.method == "POST" and response.url.endswith(("/dagRuns", "/backfills"))
        ) as answer:
            self.page.wait_for_function("button => !button.disabled && (button.click(), true)", arg=button)
        return answer.value

    def expect_paused(self):
        """The dialog takes the DAG for unpaused from the moment it submits until the server has answered."""
        expect(self.box.get_by_text("Drain", exact=True)).to_be_visible(timeout=PATIENCE_MS)
        assert self.cluster.api.call(f"/dags/privgeo_{DATASET}")["is_paused"]

    def expect_refusal(self, cause, button="Trigger"):
        assert self.submit(button).status == 400
        expect(self.box).to_contain_text(cause, timeout=PATIENCE_MS)
        self.page.screenshot(path=self.cluster.airflow.folder / f"refused {cause[:12]}.png")


@pytest.fixture(scope="module")
def page(cluster):
    with signed_in(cluster, "admin") as admins_page:
        yield admins_page


def test_what_cannot_be_used_as_typed_is_refused_before_a_run_exists(cluster, page):
    before = cluster.api.call(f"/dags/privgeo_{DATASET}/dagRuns")["total_entries"]
    dialog = Dialog(cluster, page)

    for fields, cause in [
        ({"epsilon": "2"}, "at most the contract's 1"),
        ({"epsilon": "0,5"}, "Write a number with a point"),
        ({"epsilon": "0.005"}, "greater than or equal to 0.01"),
        ({"epsilon": "", "label": "my label"}, "cannot be a label"),
        ({"label": "con"}, "Give From and To"),
        ({"label": "", "start": "2015-02-01"}, "Give both From and To"),
        ({"end": "2015-02-31"}, "is not a date"),
        ({"label": "con", "end": "2015-03-01"}, "Windows allows no folder"),
    ]:
        dialog.type(**fields)
        dialog.expect_refusal(cause)

    dialog.expect_paused()
    assert cluster.api.call(f"/dags/privgeo_{DATASET}/dagRuns")["total_entries"] == before


def test_a_trigger_and_then_a_backfill_release_the_months_and_the_epsilon_that_were_typed(cluster, page):
    dialog = Dialog(cluster, page)
    dialog.pick(0, "2015/03/01", "08:00")  # the very start of March in Los Angeles, and so a backfill's own date
    dialog.type(epsilon="9")
    dialog.expect_refusal("at most the contract's 1")
    dialog.expect_paused()
    dialog.type(epsilon=".9")
    manual = run_path(dialog.submit().json())
    cluster.expect("success", manual)
    assert cluster.index(DATASET) == [MARCH]

    dialog = Dialog(cluster, page, "Backfill")
    dialog.pick(0, "2015/03/01")
    dialog.pick(1, "2015/04/30")
    expect(dialog.box).to_contain_text("2 runs will be triggered", timeout=PATIENCE_MS)
    dialog.pick(0, "2015/04/01")
    dialog.type(epsilon="8e-1")
    dialog.expect_refusal("Override parameters on existing runs”", "Run Backfill")
    dialog.box.get_by_text("Override parameters on existing runs", exact=True).click()
    assert dialog.submit("Run Backfill").ok
    cluster.expect("success", *cluster.runs(DATASET, "backfill", 1))

    bookings = cluster.account(DATASET).bookings
    assert {label: booking.epsilon for label, booking in bookings.items()} == {MARCH: 0.9, APRIL: 0.8}
    assert cluster.api.call(f"/dags/privgeo_{DATASET}/dagRuns")["total_entries"] == 2


def test_a_failed_task_shows_its_reason_what_was_spent_and_what_to_do_without_a_traceback(cluster, page):
    run = cluster.trigger("absent", label="failing")
    cluster.expect("failed", run)

    page.goto(f"{cluster.airflow.url}{run.replace('/dagRuns/', '/runs/')}/tasks/ingest")

    expect(page.get_by_text("Next: Fix the cause").first).to_be_visible(timeout=PATIENCE_MS)
    page.screenshot(path=cluster.airflow.folder / "failure.png")
    expect(page.get_by_text("Spent: nothing").first).to_be_visible()
    expect(page.get_by_text("stage.py").filter(visible=True)).to_have_count(0)
