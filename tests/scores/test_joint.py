import dataclasses
import json

import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import wasserstein_distance

from privgeo_tasks import checkpoints
from privgeo_tasks.columns.records import Records
from privgeo_tasks.contract import parse_contract
from privgeo_tasks.contract.gate import Thresholds
from privgeo_tasks.errors import GateBlocked
from privgeo_tasks.scores.joint import slices
from privgeo_tasks.scores.joint.layouts import ScoreLayouts
from privgeo_tasks.scores.joint.moran import morans_i
from privgeo_tasks.scores.results import Scores
from privgeo_tasks.scores.rulers import X_AXIS
from privgeo_tasks.scores.verdict import score_fault
from privgeo_tasks.synthesis.points import PointModel
from tests.support import town

NO_NOISE_EXPECTED = dict.fromkeys(("price", "size", "kind", X_AXIS), 0)


def rows(count, seed):
    rng = np.random.default_rng(seed)
    x_m, y_m = rng.normal(0, [[3000], [1000]], (2, count))
    size = rng.uniform(0, 300, count)
    return Records(x_m, y_m, {"price": size + x_m / 20 + 400, "size": size, "kind": (size > 150) + 1.0 * (y_m > 0)})


def layouts_of(released, tmp_path, changes=None):
    contract = parse_contract(town.declared(changes), tmp_path, name="town")
    return ScoreLayouts.of(contract, released, len(released), moran_sigma=30)


def scores_of(real, released, tmp_path, sigma_records=0, changes=None):
    layouts, rng, spatial = layouts_of(released, tmp_path, changes), np.random.default_rng(0), []
    for layout, theirs, ours in zip(layouts.each, layouts.count(real), layouts.count(released), strict=True):
        exact, sigma = layout.statistic(theirs, ours), sigma_records * layout.sensitivity(ours)
        spatial += layout.scores(exact + rng.normal(0, sigma, exact.shape), sigma, ours, NO_NOISE_EXPECTED)
    return Scores(len(released), [], spatial)


def shuffled(records, name):
    values = records.values | {name: np.random.default_rng(0).permutation(records.values[name])}
    return dataclasses.replace(records, values=values)


def test_no_record_moves_a_statistic_by_more_than_its_sensitivity(tmp_path):
    released, rng = rows(500, seed=0), np.random.default_rng(1)
    layouts = layouts_of(released, tmp_path)
    ours, moves = layouts.count(released), []
    for trial in range(150):
        real = layouts.count(rows(int(rng.choice([0, 1, 7, 500])), seed=trial))
        odd = {name: rng.choice([np.nan, 0, 1, 2, 1000], 1) for name in released.values}
        added = layouts.count(Records(*rng.normal(0, rng.choice([1e3, 1e6]), (2, 1)), odd))
        moves.append(
            [
                np.linalg.norm(layout.statistic(before + one, table) - layout.statistic(before, table))
                / layout.sensitivity(table)
                for layout, before, one, table in zip(layouts.each, real, added, ours, strict=True)
            ]
        )
    assert ((np.max(moves, axis=0) > 0.8) & (np.max(moves, axis=0) <= 1)).all()


def test_the_sliced_distance_agrees_with_scipys(tmp_path):
    released, real = rows(20_000, seed=0), rows(20_000, seed=1)
    real = dataclasses.replace(real, x_m=real.x_m + 400)
    along = [[side.x_m * np.cos(a) + side.y_m * np.sin(a) for side in (real, released)] for a in slices.ANGLES]
    (score,) = (score for score in scores_of(real, released, tmp_path).spatial if score.statistic == "wasserstein_m")
    assert score.noisy_distance == pytest.approx(np.mean([wasserstein_distance(*pair) for pair in along]), rel=0.03)


def test_morans_i_is_the_textbooks():
    table = np.random.default_rng(0).integers(50, size=(5, 5)).cumsum(axis=0)
    places = np.indices(table.shape).reshape(2, -1).T
    weights, centred = np.abs(places[:, None] - places).sum(axis=2) == 1, table.ravel() - table.mean()
    textbook = table.size / weights.sum() * (centred @ weights @ centred) / (centred @ centred)
    assert morans_i(table, 0) == pytest.approx((textbook, 0))


def test_morans_i_sees_through_noise_and_knows_its_error():
    rng = np.random.default_rng(0)
    table = np.add.outer(np.arange(8), np.arange(8)) * 100 + rng.normal(0, 150, (8, 8))
    estimates, errors = np.transpose([morans_i(table + rng.normal(0, 200, (8, 8)), 200) for _ in range(400)])
    assert estimates.mean() == pytest.approx(morans_i(table, 0)[0], abs=0.02)
    assert estimates.std() < errors.mean() < 1.5 * estimates.std()


@pytest.mark.parametrize(
    ("gate", "damage", "cause"),
    [
        (
            Thresholds(max_wasserstein_m=50),
            lambda r: dataclasses.replace(r, y_m=r.y_m + 500),
            "'geometry' has a wasserstein_m",
        ),
        (Thresholds(max_moran_error=0.1), lambda r: shuffled(r, "price"), "'price' has a moran_error"),
        (Thresholds(max_pair_error=0.05), lambda r: shuffled(r, "size"), "'columns' has a pair_error"),
    ],
)
def test_each_threshold_passes_a_sound_release_and_blocks_a_damaged_one(tmp_path, gate, damage, cause):
    real, released = rows(40_000, seed=0), rows(40_000, seed=1)
    assert score_fault(scores_of(real, released, tmp_path, 50), gate) is None
    damaged = scores_of(real, damage(released), tmp_path, 50)
    assert cause in score_fault(damaged, gate)
    assert score_fault(damaged, Thresholds(require_links=False)) is None


def test_a_threshold_that_checks_nothing_blocks(tmp_path):
    real, released = rows(300, seed=0), rows(300, seed=1)
    assert "could not fail" in score_fault(scores_of(real, released, tmp_path, 500), Thresholds(max_pair_error=0.05))
    unlinked = scores_of(real, released, tmp_path, changes={"independent": ["price", "size"]})
    assert "no such score" in score_fault(unlinked, Thresholds(max_pair_error=0.05))


def test_a_release_is_scored_and_a_threshold_can_change_for_free(tmp_path):
    with pytest.raises(GateBlocked, match="max_wasserstein_m could not fail"):
        town.release(town.write(tmp_path, {"gate.max_wasserstein_m": 1e6}))
    job = town.release(town.write(tmp_path, {"gate.max_wasserstein_m": 100}))
    subjects = {(score.subject, score.statistic) for score in checkpoints.SCORES.load(job).spatial}
    assert subjects == {("columns", "pair_error"), ("links", "link_loss"), ("geometry", "wasserstein_m")} | {
        (name, "moran_error") for name in ("geometry", "price", "size")
    }
    measurements = json.loads((job.release / "certificate.json").read_text())["measurements"]
    assert sum(entry["portion"] for entry in measurements if entry["charge"] == "scores") == pytest.approx(1)


@pytest.mark.parametrize(
    ("lon", "lat"),
    [(10.7512, np.full(4000, 59.92)), (10.6, np.full(4000, 60.0)), (10.7512, np.linspace(59.87, 59.97, 4000))],
    ids=["one address", "the extent's corner", "a road due north"],
)
def test_records_with_no_width_pass_the_gate(tmp_path, lon, lat):
    job = town.release(town.write(tmp_path, {"columns": None}, pa.table({"lon": np.full_like(lat, lon), "lat": lat})))
    assert all(score.noisy_distance < 0.02 + 4 * score.sigma for score in checkpoints.SCORES.load(job).distances)


def test_points_in_the_wrong_place_block_the_gate(tmp_path, monkeypatch):
    draw = PointModel.draw

    def draw_too_far_north(model, rows, rng):
        x_m, y_m = draw(model, rows, rng)
        return model.border.scatter_inside(x_m, y_m + 1200, rng)

    monkeypatch.setattr(PointModel, "draw", draw_too_far_north)
    with pytest.raises(GateBlocked, match="'geometry y' scores"):
        town.release(town.write(tmp_path, {"columns": None}))
