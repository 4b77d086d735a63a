"""What the ledger page takes from Airflow."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from fastapi import HTTPException

from privgeo_airflow import page
from privgeo_tasks.common import files
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.privacy.plan import make_plan
from tests.support import town


def test_each_label_links_to_its_active_run_or_else_to_its_latest(monkeypatch):
    dates = {"data_interval_start": None, "data_interval_end": None}
    states = [("first", "running"), ("first", "failed"), ("second", "success"), ("second", "failed"), ("a b", "failed")]
    runs = [SimpleNamespace(conf={"label": name}, state=state, run_id=f"{state}+1", **dates) for name, state in states]
    monkeypatch.setattr(page, "create_session", lambda: nullcontext(SimpleNamespace(execute=lambda query: runs)))

    assert page._runs(SimpleNamespace(dataset="town", neighbours={})) == {
        "first": ("/dags/privgeo_town/runs/running%2B1", True),
        "second": ("/dags/privgeo_town/runs/failed%2B1", False),
    }


def test_a_dataset_is_shown_only_to_its_dags_team(tmp_path, home, monkeypatch):
    job = town.job(town.write(tmp_path))
    with Ledger(home.ledger_url) as ledger:
        ledger.reserve(job, job.terms(), make_plan(job.contract))
    by_team = SimpleNamespace(is_authorized_dag=lambda method, details, user: details.team_name in (None, user))
    monkeypatch.setattr(page, "get_auth_manager", lambda: by_team)
    monkeypatch.setattr(page.DagModel, "get_team_name", {"privgeo_town": "health"}.get)

    assert [len(page._accounts(team, None)) for team in ("health", "police")] == [1, 0]


def test_a_file_that_a_withdrawal_left_behind_is_not_served(home, monkeypatch):
    files.write_text(home.releases / "town" / "all" / "report.html", "report")
    booking = SimpleNamespace(promoted_files={"report.html": ""}, withdrawal=None)
    monkeypatch.setattr(page, "_promoted", lambda *request: (None, booking))
    assert page.release_file("town", "all", "report.html", None).status_code == 200

    booking.withdrawal = "a wrong extract"

    with pytest.raises(HTTPException, match="404"):
        page.release_file("town", "all", "report.html", None)
