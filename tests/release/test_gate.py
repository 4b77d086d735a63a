import json

import numpy as np
import pyarrow as pa
import pytest

from privgeo_tasks import checkpoints
from privgeo_tasks.commands.judge import judge
from privgeo_tasks.common import files
from privgeo_tasks.contract.gate import Thresholds
from privgeo_tasks.errors import GateBlocked
from privgeo_tasks.geo import wkb
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.pipeline import runner
from privgeo_tasks.pipeline.stages import allocate
from privgeo_tasks.release import geoparquet, verification
from privgeo_tasks.scores.verdict import score_fault
from privgeo_tasks.workspace.stages import STAGES
from tests.support import town


def break_geometry(monkeypatch):
    from_points = wkb.from_points
    monkeypatch.setattr(wkb, "from_points", lambda x, y: from_points(np.r_[x[0] + 1, x[1:]], y))


def break_budget(monkeypatch):
    make_plan = allocate.make_plan
    monkeypatch.setattr(allocate, "make_plan", lambda contract: make_plan(_with_epsilon(contract, 1.05)))


def break_utility(monkeypatch):
    declared = geoparquet.declared
    monkeypatch.setattr(
        geoparquet,
        "declared",
        lambda values, column: declared(values * (0.6 if column.type == "number" else 1), column),
    )


def _with_epsilon(contract, epsilon):
    return contract.model_copy(update={"privacy": contract.privacy.model_copy(update={"epsilon": epsilon})})


def verdicts(job):
    with Ledger(job.home.ledger_url) as ledger:
        return [
            (verdict["check"], verdict["passed"]) for verdict in ledger.booking(job).judgements[-1].facts["verdicts"]
        ]


@pytest.mark.parametrize(
    ("breaks", "expected"),
    [
        ([break_geometry, break_budget, break_utility], [("geometry", False)]),
        ([break_budget, break_utility], [("geometry", True), ("budget", False)]),
        ([break_utility], [("geometry", True), ("budget", True), ("KS", False)]),
    ],
)
def test_the_gate_stops_at_the_first_broken_thing(tmp_path, home, monkeypatch, breaks, expected):
    job = town.job(town.write(tmp_path))
    for sabotage in breaks:
        sabotage(monkeypatch)

    with pytest.raises(GateBlocked, match=f"Blocked on {expected[-1][0]}"):
        runner.run(job)

    assert verdicts(job) == expected
    assert not home.releases.exists()


@pytest.mark.parametrize("rows", [1, 40])
def test_too_few_records_block_instead_of_passing_a_check_that_cannot_fail(tmp_path, home, rows):
    with pytest.raises(GateBlocked, match="too few records"):
        town.release(town.write(tmp_path, {"accept.likely_block": True}, town.records(rows)))

    assert not home.releases.exists()


def test_the_gate_believes_neither_a_skipped_stage_nor_an_edited_score(tmp_path, home, monkeypatch):
    job = town.job(town.write(tmp_path))
    break_utility(monkeypatch)
    for stage in STAGES[:-2]:
        runner.run_stage(job, stage)
    with pytest.raises(GateBlocked, match="`score` has not completed"):
        runner.run_stage(job, "gate")

    runner.run_stage(job, "score")
    scores = job.work / "score" / "scores.json"
    scores.write_text(json.dumps(json.loads(scores.read_text()) | {"distances": []}))

    with pytest.raises(GateBlocked, match="files have changed"):
        runner.run_stage(job, "gate")
    assert not home.releases.exists()


def test_a_blocked_release_is_judged_again_for_free(tmp_path, home, monkeypatch):
    job = town.job(town.write(tmp_path))
    break_utility(monkeypatch)
    with pytest.raises(GateBlocked):
        runner.run(job)
    with Ledger(home.ledger_url) as ledger:
        before = ledger.booking(job)

        assert town.privgeo("judge", "town", "all", "--max-ks", "0.01").returncode == 4
        assert town.privgeo("judge", "town", "all", "--max-ks", "0.5").returncode == 0
        runner.run_stage(job, "gate")  # under the first threshold, as a cleared task would

        after = ledger.booking(job)
    assert (after.charges, after.measurements) == (before.charges, before.measurements)
    tried = json.loads((job.release / "certificate.json").read_text())["thresholds_tried"]
    assert [(attempt["max_ks"], attempt["passed"]) for attempt in tried] == [(0.05, False), (0.01, False), (0.5, True)]


def with_sparse_column(tmp_path, present, rows=20_000):
    rng = np.random.default_rng(0)
    depth = pa.array(rng.normal(50, 5, rows), mask=np.arange(rows) >= present)
    columns = {
        "kind": town.CONTRACT["columns"]["kind"],
        "depth": {"type": "number", "bounds": [0, 100], "nullable": True},
    }
    changes = {"columns": columns, "accept.likely_block": True}
    return town.job(town.write(tmp_path, changes, town.records(rows).append_column("depth", depth)))


def change_numbers(monkeypatch, change):
    declared = geoparquet.declared
    monkeypatch.setattr(
        geoparquet,
        "declared",
        lambda values, column: declared(change(values) if column.is_ordered else values, column),
    )


def certificate_of(job):
    return files.read_json(job.release / "certificate.json")


@pytest.mark.parametrize("present", [0, 1400])
def test_a_sound_sparse_column_passes(tmp_path, present):
    job = with_sparse_column(tmp_path, present)
    runner.run(job)
    assert list(certificate_of(job)["warnings"]) == ([] if present else ["Nothing was learnt about depth."])


@pytest.mark.parametrize(
    ("present", "change", "cause", "warning"),
    [
        (1000, lambda values: values + 40, "'depth' scores .* among the values that are not null", "Do not rely"),
        (1000, lambda values: values * np.nan, "'depth' has lost all its values", "Nothing was learnt about depth"),
        (300, lambda values: values, "'depth' has about .* too few to tell from noise", "Do not rely"),
    ],
    ids=["wrong values", "all null", "too few to check"],
)
def test_a_sparse_column_cannot_hide_among_its_nulls(tmp_path, monkeypatch, present, change, cause, warning):
    job = with_sparse_column(tmp_path, present)
    change_numbers(monkeypatch, change)
    with pytest.raises(GateBlocked, match=cause):
        runner.run(job)

    judge("town", "all", accept_lost=["depth"])
    assert certificate_of(job)["thresholds_tried"][-1]["lost"] == ["depth"]
    assert warning in (job.release / "report.html").read_text()


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"columns": {"price": town.CONTRACT["columns"]["price"]}},
        {"columns": {"price": town.CONTRACT["columns"]["price"]}, "geometry.method": "public"},
    ],
    ids=["between columns", "on place", "on public places"],
)
def test_lost_dependence_blocks_and_can_be_accepted_for_free(tmp_path, home, monkeypatch, changes):
    job = town.job(town.write(tmp_path, changes))
    change_numbers(monkeypatch, np.random.default_rng(0).permutation)
    with pytest.raises(GateBlocked, match="most of the dependence"):
        runner.run(job)
    with Ledger.of(home) as ledger:
        before = ledger.booking(job).measurements
        judge("town", "all", accept_lost_links=True)
        assert ledger.booking(job).measurements == before

    assert [tried["require_links"] for tried in certificate_of(job)["thresholds_tried"]] == [True, False]
    report = (job.release / "report.html").read_text()
    assert "Most of the dependence between columns, or on place, is lost." in report[: report.index("</header>")]
    assert "Broad patterns from place to place" not in report
    assert verification.faults(job.release) == []


def test_links_that_the_contract_cuts_are_not_missed(tmp_path):
    job = town.release(town.write(tmp_path, {"independent": ["price", "kind"]}))
    assert certificate_of(job)["warnings"] == {}


def test_scores_and_thresholds_of_the_first_version_are_judged_as_they_were(tmp_path):
    score = {
        "subject": "price",
        "statistic": "ks",
        "noisy_distance": 0.2,
        "sigma": 0.01,
        "expected": 0.01,
        "largest": 1,
    }
    job = town.job(town.write(tmp_path))
    files.write_json(checkpoints.SCORES.path(job), {"rows": 6000, "distances": [score], "spatial": []})
    stored = dict.fromkeys(["max_wasserstein_m", "max_moran_error", "max_pair_error"])

    faults = [score_fault(checkpoints.SCORES.load(job), Thresholds(**stored, max_ks=limit)) for limit in (0.05, 0.2)]
    assert faults == ["'price' scores 0.200, over its band of 0.089.", None]
