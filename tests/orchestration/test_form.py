"""From what is typed, and from a run's dates, to the release that is made."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from starlette.requests import Request

from privgeo_airflow import dialogs, runs
from privgeo_airflow.timetable import WindowTimetable
from privgeo_tasks.contract import Window, parse_contract
from privgeo_tasks.errors import InputError
from tests.support import town

TIMED = {"time": {"column": "day", "timezone": "Europe/Oslo"}, "schedule": "@monthly"}
WESTERN = TIMED | {"time": {"column": "day", "timezone": "America/Los_Angeles", "settle": "3 days"}}
MARCH = Window.parse("2024-03-01", "2024-04-01", "Europe/Oslo")
MAY = {"start": "2024-05-01", "end": "2024-06-01"}
UNTOUCHED_FORM = dict.fromkeys(("label", "start", "end", "epsilon"))


def request(tmp_path, changes, conf, logical_date=None, door="api"):
    """A manual run's request. Airflow's API infers the interval from the logical date, and its command from now."""
    contract, now = parse_contract(town.declared(changes), tmp_path), datetime.now(UTC)
    timetable = WindowTimetable.of(contract)
    if door == "api":
        sent = dialogs.check_trigger({"conf": conf, "logical_date": logical_date}, contract)
        conf, logical_date = sent["conf"], sent["logical_date"]
    moment, start, end = logical_date and datetime.fromisoformat(logical_date), None, None
    if moment:
        start, end = timetable.infer_manual_data_interval(run_after=moment if door == "api" else now)
    dates = {"logical_date": moment, "run_after": now, "data_interval_start": start, "data_interval_end": end}
    return runs.request_of(SimpleNamespace(conf=conf, run_type="manual", **dates), contract)


@pytest.mark.parametrize(
    ("changes", "conf", "label"),
    [
        ({}, {}, "all"),
        ({}, UNTOUCHED_FORM | {"label": "", "start": "", "end": ""}, "all"),
        (TIMED, MAY, "2024-05-01_2024-06-01"),
        (TIMED, MAY | {"label": " may-corrected "}, "may-corrected"),
    ],
)
def test_the_label_comes_from_the_form_or_else_from_the_window(tmp_path, changes, conf, label):
    assert request(tmp_path, changes, conf).job.label == label


@pytest.mark.parametrize("epsilon", [0.25, "0.25", ".25", "25e-2", " 0.250 "])
def test_the_options_name_the_same_release(tmp_path, epsilon):
    assert request(tmp_path, TIMED, MAY | {"epsilon": epsilon}).options == [
        "--pinned",
        "--label=2024-05-01_2024-06-01",
        "--from=2024-04-30T22:00:00+00:00",
        "--to=2024-05-31T22:00:00+00:00",
        "--epsilon=0.25",
    ]


@pytest.mark.parametrize("door", ["api", "command"])
@pytest.mark.parametrize(
    ("changes", "logical_date"),
    [
        *[(TIMED, moment) for moment in ("2024-03-01T00:00+01:00", "2024-03-01T00:00Z", "2024-03-31T00:00Z")],
        *[(WESTERN, moment) for moment in ("2024-03-01T00:00-08:00", "2024-03-01T00:00Z", "2024-03-01T14:11:30Z")],
    ],
)
def test_a_logical_date_in_march_releases_march(tmp_path, changes, logical_date, door):
    assert request(tmp_path, changes, {}, logical_date, door).job.label == "2024-03-01_2024-04-01"


def test_a_typed_logical_date_gives_its_window_to_a_typed_label(tmp_path):
    assert request(tmp_path, TIMED, {"label": "corrected"}, "2024-03-01T00:00Z").job.window == MARCH


@pytest.mark.parametrize("door", ["api", "command"])
def test_the_logical_date_that_the_dialog_fills_in_releases_the_latest_settled_window(tmp_path, door):
    now = datetime.now(UTC)
    opened = (now - timedelta(seconds=1)).isoformat()

    window = request(tmp_path, WESTERN, {}, opened, door).job.window

    assert timedelta(days=3) <= now - window.end < timedelta(days=35)
    with pytest.raises(InputError, match="Give From and To"):
        request(tmp_path, WESTERN, {"label": "corrected"}, opened, door)


def test_a_logical_date_that_depends_on_the_browsers_time_zone_is_refused(tmp_path):
    with pytest.raises(InputError, match="depending on the time zone"):
        request(tmp_path, WESTERN, {}, "2024-03-01T00:00+01:00")


def test_no_manual_run_stands_in_for_a_window_that_it_did_not_release(tmp_path):
    start = MARCH.start.isoformat()

    assert datetime.fromisoformat(dialogs.check_trigger({"logical_date": start}, None)["logical_date"]) != MARCH.start
    assert request(tmp_path, TIMED, MAY, start).job.label == "2024-05-01_2024-06-01"
    with pytest.raises(InputError, match="backfills would skip"):
        request(tmp_path, TIMED, MAY, start, door="command")


def test_a_data_interval_that_is_typed_is_the_window():
    interval = dict(zip(("data_interval_start", "data_interval_end"), MARCH.as_text(), strict=True))

    assert list(dialogs.check_trigger(interval, None)["conf"].values()) == MARCH.as_text()
    with pytest.raises(InputError, match="but not both"):
        dialogs.check_trigger(interval | {"conf": MAY}, None)


@pytest.mark.parametrize(
    ("conf", "cause"),
    [
        ({}, "Give From and To"),
        ({"start": "2024-05-01"}, "Give both"),
        (MAY | {"end": "June"}, "not a date"),
        (MAY | {"end": "2024-06-31"}, "not a date"),
        (MAY | {"epsilon": "1.5"}, "at most the contract's 1"),
        (MAY | {"epsilon": 0}, "epsilon"),
        *[(MAY | {"epsilon": typed}, "with a point") for typed in ("0,5", "0_5", "nan", "1/2", "-1", True)],
        *[
            (MAY | {"label": label}, "cannot be a label")
            for label in ("../x", "/etc", "{{ ds }}", "--all-time", "con", "NUL.x")
        ],
        *[(MAY | {name: "x"}, f"no parameter '{name}'") for name in ("lable", "image", "mounts", "budget")],
    ],
)
def test_asking_for_more_or_for_something_unclear_is_refused_by_the_form_and_by_the_task(tmp_path, conf, cause):
    with pytest.raises(InputError, match=cause):
        dialogs.check_trigger({"conf": conf}, parse_contract(town.declared(TIMED), tmp_path))
    with pytest.raises(InputError, match=cause):
        request(tmp_path, TIMED, conf, door="command")


@pytest.mark.parametrize("conf", [MAY, {"label": "one"}])
def test_a_backfill_cannot_give_all_its_runs_one_name_or_window(conf):
    with pytest.raises(InputError, match="A backfill names each release"):
        dialogs.check_backfill({"dag_id": "privgeo_town", "dag_run_conf": conf}, None, is_browser=False)


def test_a_backfill_with_too_large_an_epsilon_is_refused(tmp_path):
    with pytest.raises(InputError, match="at most the contract's 1"):
        dialogs.check_backfill({"dag_run_conf": {"epsilon": "2"}}, parse_contract(town.declared(TIMED), tmp_path), True)


def passed_on(method, path, sent, is_browser):
    """What Airflow gets of a request by a sender who is not signed in."""
    headers = [(b"origin", b"http://127.0.0.1")] * is_browser
    request = Request({"type": "http", "method": method, "path": f"/api/v2/{path}", "headers": headers})
    with ThreadPoolExecutor(1) as thread:  # the browser's driver may hold this thread's event loop
        return thread.submit(asyncio.run, dialogs._checked(request, sent)).result()


def test_only_a_browsers_backfill_of_a_release_must_send_its_parameters():
    ours, other = ({"dag_id": name, "dag_run_conf": None} for name in ("privgeo_town", "sales"))

    assert passed_on("POST", "backfills", ours, is_browser=False) == ours
    assert passed_on("POST", "backfills", other, is_browser=True) == other
    with pytest.raises(InputError, match="Override parameters"):
        passed_on("POST", "backfills", ours, is_browser=True)


@pytest.mark.parametrize(("is_accepted", "state"), [(True, "draining"), (False, "paused")])
def test_a_dialog_at_most_drains_while_the_switch_and_a_program_unpause(monkeypatch, is_accepted, state):
    monkeypatch.setattr(dialogs, "_has_work", lambda name: is_accepted)
    monkeypatch.setattr(dialogs, "SUBMISSION_WAIT_S", 0)
    unpause, switch = {"is_paused": False}, {"scheduling_state": "active"}

    assert passed_on("PATCH", "dags/privgeo_town", unpause, is_browser=True) == {"scheduling_state": state}
    assert passed_on("PATCH", "dags/privgeo_town", unpause, is_browser=False) == unpause
    assert passed_on("PATCH", "dags/privgeo_town", switch, is_browser=True) == switch
