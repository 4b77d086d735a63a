import pytest

from privgeo_airflow.form import Request
from privgeo_tasks.contract import Window, parse_contract
from privgeo_tasks.errors import InputError
from tests.support import town

TIMED = {"time": {"column": "day", "timezone": "Europe/Oslo"}}
MARCH = Window.parse("2024-03-01", "2024-04-01", "Europe/Oslo")
MAY = {"start": "2024-05-01", "end": "2024-06-01"}
UNTOUCHED_FORM = dict.fromkeys(("label", "start", "end", "epsilon"))


def request(tmp_path, changes, conf, interval=None, is_manual=True):
    return Request.of_run(parse_contract(town.declared(changes), tmp_path), conf, interval, is_manual)


@pytest.mark.parametrize(
    ("changes", "conf", "interval", "label"),
    [
        ({}, {}, None, "all"),
        ({}, UNTOUCHED_FORM | {"label": "", "start": "", "end": ""}, None, "all"),
        (TIMED, UNTOUCHED_FORM, MARCH, "2024-03-01_2024-04-01"),
        (TIMED, MAY, MARCH, "2024-05-01_2024-06-01"),
        (TIMED, MAY | {"label": "may-corrected"}, None, "may-corrected"),
    ],
)
def test_the_label_comes_from_the_form_or_else_from_the_interval(tmp_path, changes, conf, interval, label):
    assert request(tmp_path, changes, conf, interval).job.label == label


def test_the_options_name_the_same_release(tmp_path):
    assert request(tmp_path, TIMED, MAY | {"epsilon": 0.25}).options == [
        "--pinned",
        "--label=2024-05-01_2024-06-01",
        "--from=2024-04-30T22:00:00+00:00",
        "--to=2024-05-31T22:00:00+00:00",
        "--epsilon=0.25",
    ]


@pytest.mark.parametrize(
    ("conf", "interval", "cause"),
    [
        ({}, None, "Give `start` and `end`"),
        ({"label": "corrected"}, MARCH, "Give `start` and `end`"),
        ({"start": "2024-05-01"}, MARCH, "Give both"),
        (MAY | {"end": "June"}, None, "not a date"),
        (MAY | {"epsilon": 1.5}, None, "at most the contract's 1"),
        (MAY | {"epsilon": 0}, None, "epsilon"),
        *[(MAY | {"label": label}, None, "cannot be a label") for label in ("../x", "/etc", "{{ ds }}", "--all-time")],
        *[(MAY | {name: "x"}, None, f"no parameter '{name}'") for name in ("lable", "image", "mounts", "budget")],
    ],
)
def test_a_run_that_asks_for_more_or_for_something_unclear_is_refused(tmp_path, conf, interval, cause):
    with pytest.raises(InputError, match=cause):
        request(tmp_path, TIMED, conf, interval)


@pytest.mark.parametrize("conf", [MAY, {"label": "one"}])
def test_a_backfill_cannot_give_all_its_runs_one_name_or_window(tmp_path, conf):
    with pytest.raises(InputError, match="A backfill names each release"):
        request(tmp_path, TIMED, conf, MARCH, is_manual=False)
