import pytest

from privgeo_airflow import page
from privgeo_airflow.timeline import Timeline
from privgeo_tasks.contract import Window
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.privacy.plan import make_plan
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
    contract = town.write(tmp_path, TIMED)
    with Ledger(home.ledger_url) as ledger:
        for label, (start, end) in WINDOWS.items():
            job = town.job(contract, label=label, window=Window.parse(f"2024-{start}", f"2024-{end}", "Europe/Oslo"))
            ledger.reserve(job, job.terms(), make_plan(job.contract))
        verdict = {"check": "KS", "passed": False, "reason": f"{MARKUP!r} scores too high."}
        ledger.judge(job, {"passed": False, "thresholds": {}, "verdicts": [verdict]})
        return ledger.account("town")


def test_windows_are_drawn_to_scale_and_overlapping_ones_get_a_lane_each(account):
    timeline = Timeline.of(account)

    assert {label: (span.left, span.width, span.lane) for label, span in timeline.spans.items()} == {
        "first": (0, 0.25, 0),
        "across": (0.125, 0.25, 1),
        "second": (0.25, 0.25, 0),
        "last": (0.5, 0.5, 0),
    }
    assert (timeline.start, timeline.end, timeline.lanes) == ("2024-01-01", "2024-02-10", 2)
    assert 1 - timeline.spans["first"].budget_left == pytest.approx(2 * (1 - timeline.spans["last"].budget_left))


def test_a_column_name_in_a_verdict_stays_text(account):
    html = page.render([account])

    assert "&lt;script&gt;alert(1)" in html
    assert "<script" not in html
    assert "report.html" not in html


def test_an_empty_ledger_says_so():
    assert "No accounts yet" in page.render([])
