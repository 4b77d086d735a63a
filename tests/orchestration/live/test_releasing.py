"""A manual trigger, a scheduled run and a backfill, and clearing each."""

import json
from datetime import datetime, timedelta
from itertools import pairwise
from urllib.error import HTTPError
from zoneinfo import ZoneInfo

import pytest

from deploy.client import fetch, wait_for
from privgeo_tasks.workspace.stages import STAGES
from tests.orchestration.cluster import LIVE, MONTHLY

pytestmark = LIVE

MONTHS = [f"{start}_{end}" for start, end in pairwise(f"2014-{month:02}-01" for month in range(9, 13))]


def assert_clearing_changes_nothing(cluster, dataset, label, run, stages=STAGES):
    def state():
        index = (cluster.home.releases / dataset / "index.json").read_bytes()
        return cluster.released(dataset, label), cluster.history(dataset, label), index, cluster.asset_events(run)

    before = state()
    cluster.clear(run, stages)
    cluster.expect("success", run)
    assert [len(cluster.engine.tries(label, stage)) for stage in stages] == [2] * len(stages)
    assert state() == before


def test_a_broken_contract_is_an_import_error_beside_the_other_dags(cluster):
    (error,) = wait_for(lambda: cluster.api.call("/importErrors")["import_errors"], "an import error")

    assert "broken.yaml" in error["stack_trace"]
    assert "did you mean `epsilon`?" in error["stack_trace"]
    assert len(cluster.api.call("/dags")["dags"]) == 7


def test_a_manual_trigger_promotes_the_demo(cluster, demo, long):
    assert cluster.api.call(demo)["logical_date"] is None
    assert list(cluster.tasks(demo)) == list(STAGES)
    cluster.assert_paid_and_promoted_once("king-county-sales", "all")
    assert cluster.asset_events(demo) == [{"label": "all", "window": None}]
    assert_clearing_changes_nothing(cluster, "king-county-sales", "all", demo, STAGES if long else ["ingest", "gate"])


def test_a_scheduled_run_releases_the_latest_settled_month_once_it_is_unpaused(cluster, long):
    assert cluster.api.call("/dags/privgeo_recent/dagRuns")["total_entries"] == 0
    cluster.unpause("recent")
    (run,) = cluster.runs("recent", "scheduled", 1)
    cluster.expect("success", run)

    queued_at = datetime.fromisoformat(cluster.api.call(run)["queued_at"])
    end = (queued_at - timedelta(days=2)).astimezone(ZoneInfo("Europe/Oslo")).replace(day=1)
    label = f"{end - timedelta(days=1):%Y-%m}-01_{end:%Y-%m-%d}"
    assert cluster.index("recent") == [label]
    cluster.assert_paid_and_promoted_once("recent", label)
    if long:
        assert_clearing_changes_nothing(cluster, "recent", label, run)


@pytest.mark.long
def test_a_backfill_releases_three_months_side_by_side(cluster):
    backfill = {"dag_id": f"privgeo_{MONTHLY}", "from_date": "2014-09-01T00:00Z", "to_date": "2014-11-01T00:00Z"}
    cluster.api.call("/backfills", "POST", backfill)
    cluster.unpause(MONTHLY)
    runs = cluster.runs(MONTHLY, "backfill", 3)
    cluster.expect("success", *runs)

    assert cluster.index(MONTHLY) == MONTHS
    for label in MONTHS:
        cluster.assert_paid_and_promoted_once(MONTHLY, label)
    november = json.loads(cluster.released(MONTHLY, MONTHS[-1])["certificate.json"])
    assert november["window"] == ["2014-11-01T07:00:00+00:00", "2014-12-01T08:00:00+00:00"]
    assert november["rows"] == pytest.approx(1411, rel=0.15)

    # The example's sales end in 2015, so the run that unpausing began finds none to release.
    (latest,) = cluster.runs(MONTHLY, "scheduled", 1)
    cluster.expect("failed", latest)
    assert cluster.index(MONTHLY) == MONTHS

    contract = cluster.contracts / "king-county-monthly.yaml"
    contract.write_text(contract.read_text().replace("[0, 8000]", "[0, 9000]"))  # an edit breaks no past month
    assert_clearing_changes_nothing(cluster, MONTHLY, MONTHS[0], runs[0])


def test_a_run_that_comes_back_with_another_epsilon_is_refused(cluster, demo):
    """Reprocessing replaces a run's parameters, and a deleted run's id can be used again."""
    before = cluster.history("king-county-sales", "all")

    with pytest.raises(HTTPError, match="400") as refusal:
        cluster.trigger("king-county-sales", epsilon=0.5)

    assert "'all' began with ε=1, and keeps it" in json.load(refusal.value)["detail"]
    assert cluster.history("king-county-sales", "all") == before


@pytest.mark.parametrize(
    ("dataset", "conf", "cause"),
    [
        ("town", {"epsilon": 2.5}, "at most the contract's 2"),
        ("town", {"epsilom": 0.1}, "no parameter 'epsilom'"),
        ("town", {"label": "con"}, "cannot be a label"),
        ("recent", {}, "Give From and To"),
    ],
)
def test_the_api_refuses_a_mistake_before_a_run_exists_and_tells_a_stranger_nothing(cluster, dataset, conf, cause):
    with pytest.raises(HTTPError, match="400") as refusal:
        cluster.trigger(dataset, **conf)
    assert cause in json.load(refusal.value)["detail"]

    with pytest.raises(HTTPError, match="401"):
        fetch(f"{cluster.airflow.url}/api/v2/dags/privgeo_{dataset}/dagRuns", "POST", {"conf": {"epsilon": 9}})
