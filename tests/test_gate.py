import json

import numpy as np
import pytest

from privgeo_tasks import pipeline, wkb
from privgeo_tasks.errors import GateBlocked
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.release import geoparquet
from privgeo_tasks.stages import STAGES, allocate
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
        pipeline.run(job)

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
        pipeline.run_stage(job, stage)
    with pytest.raises(GateBlocked, match="`score` has not completed"):
        pipeline.run_stage(job, "gate")

    pipeline.run_stage(job, "score")
    scores = job.work / "score" / "scores.json"
    scores.write_text(json.dumps(json.loads(scores.read_text()) | {"distances": []}))

    with pytest.raises(GateBlocked, match="files have changed"):
        pipeline.run_stage(job, "gate")
    assert not home.releases.exists()


def test_a_blocked_release_is_judged_again_for_free(tmp_path, home, monkeypatch):
    job = town.job(town.write(tmp_path))
    break_utility(monkeypatch)
    with pytest.raises(GateBlocked):
        pipeline.run(job)
    with Ledger(home.ledger_url) as ledger:
        before = ledger.booking(job)

        assert town.privgeo("judge", "town", "all", "--max-ks", "0.01").returncode == 4
        assert town.privgeo("judge", "town", "all", "--max-ks", "0.5").returncode == 0
        pipeline.run_stage(job, "gate")  # under the first threshold, as a cleared task would

        after = ledger.booking(job)
    assert (after.charges, after.measurements) == (before.charges, before.measurements)
    tried = json.loads((job.release / "certificate.json").read_text())["thresholds_tried"]
    assert [(attempt["max_ks"], attempt["passed"]) for attempt in tried] == [(0.05, False), (0.01, False), (0.5, True)]
