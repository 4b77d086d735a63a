from dataclasses import replace
from datetime import timedelta

import pytest

from privgeo_tasks.contract import Window
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.ledger.bookings import Bookings
from privgeo_tasks.privacy.plan import make_plan
from privgeo_tasks.report import ledger_page
from privgeo_tasks.report.timeline import Timeline
from tests.support import town

TIMED = {"time": {"column": "day", "timezone": "Europe/Oslo"}, "privacy.budget.epsilon": 2}
WINDOWS = {
    "first": ("01-01", "01-11"),
    "second": ("01-11", "01-21"),
    "across": ("01-06", "01-16"),
    "last": ("01-21", "02-10"),
}
MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def account(tmp_path, home):
    contract = town.write(tmp_path, TIMED | {"accept.superseded": ["first", "second"]})
    with Ledger(home.ledger_url) as ledger:
        for label, (start, end) in WINDOWS.items():
            job = town.job(contract, label=label, window=Window.parse(f"2024-{start}", f"2024-{end}", "Europe/Oslo"))
            ledger.reserve(job, job.terms(), make_plan(job.contract))
        verdict = {"check": "KS", "passed": False, "reason": f"{MARKUP!r} scores too high."}
        ledger.judge(job, {"passed": False, "thresholds": {}, "verdicts": [verdict]})
        return ledger.account("town")


def html(accounts, runs=None, number=1):
    shown = [ledger_page.account_view(account, runs or {}, number) for account in accounts]
    return ledger_page.render("ledger.html", "/ledger/", "nonce", accounts=shown, is_filtered=False)


def test_windows_are_drawn_to_scale_and_overlapping_ones_get_a_lane_each(account):
    view = ledger_page.account_view(account, {})

    assert [(span.left, span.width, span.lane, span.status) for span in view["timeline"].spans] == [
        (0, 0.5, 0, "unfinished"),
        (0.5, 0.5, 0, "blocked"),
        (0.125, 0.25, 1, "unfinished"),
    ]
    assert view["timeline"].marks == {"Jan 2024": 0, "Feb 2024": 31 / 40}
    left = {row["label"]: row["left"] for row in view["releases"]}
    assert list(left) == ["last", "second", "across", "first"]
    assert 1 - left["first"] == pytest.approx(2 * (1 - left["last"]))


def test_a_gap_between_windows_is_drawn():
    months = [(Window.parse(f"2024-0{month}-01", f"2024-0{month + 1}-01"), "promoted") for month in (1, 3)]

    gap = Timeline.of(months, "UTC").spans[-1]

    assert (gap.status, gap.dates) == ("gap", "2024-02-01 to 2024-03-01")


def test_a_release_is_in_progress_only_while_its_run_is(account):
    runs = {"first": ledger_page.Run("/runs/1", is_active=True), "second": ledger_page.Run("/runs/2", is_active=False)}

    statuses = {row["label"]: row["status"] for row in ledger_page.account_view(account, runs)["releases"]}

    assert statuses == {"first": "in progress", "second": "stopped", "across": "unfinished", "last": "blocked"}
    assert 'href="/runs/1"' in html([account], runs)


def test_ten_years_of_daily_windows_make_a_small_page(account):
    first, day = account.bookings["first"], timedelta(days=1)
    windows = [Window(first.window.start + n * day, first.window.start + (n + 1) * day) for n in range(3650)]
    account.bookings = Bookings(
        replace(first, label=f"day-{n}", window=window, promoted_files={"data.parquet": ""})
        for n, window in enumerate(windows)
    )

    oldest = html([account], number=999)

    assert len(oldest) < 30_000
    assert "Page 153 of 153" in oldest
    assert "/ledger/town/day-0/" in oldest
    assert ">2033<" in oldest


def test_a_superseded_release_says_so_and_names_its_successor(account):
    first = replace(account.bookings["first"], promoted_files={"data.parquet": ""})
    account.bookings = Bookings([first, replace(first, label="corrected")])

    old, new = (
        ledger_page.render("release.html", "/ledger/", "nonce", release=ledger_page.release_view(account, b))
        for b in account.bookings.values()
    )

    assert "This release is superseded" in old
    assert 'href="../corrected/"' in old
    assert "is superseded" not in new


def test_a_column_name_in_a_verdict_stays_text(account):
    shown = html([account])

    assert "&lt;script&gt;alert(1)" in shown
    assert MARKUP not in shown
    assert "/ledger/town/" not in shown


def test_an_empty_ledger_says_so():
    assert "No accounts yet" in html([])
