"""A measured lower bound on ε, by the method of Steinke, Nasr and Jagielski (2023).

Each canary is a lonely record that a coin puts in or leaves out. The auditor guesses each coin from the release.
Under ε-DP, no guess is right with odds over e^ε, so many right guesses prove a lower bound.
"""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyproj import Transformer
from scipy import special, stats
from scipy.spatial import KDTree

from privgeo_tasks.geo import wkb
from tests.support import town
from tests.support.programs import ROOT

CONFIDENCE = 0.99
JITTER_M = 45  # the standard deviation on each axis
SIDE, SPACING, DELTA = 40, 0.0035, 1e-9
GUESSED_SHARE = 0.25  # at each end: the auditor abstains where it is least sure
CANARIES = np.indices((SIDE, SIDE)).reshape(2, -1).T * SPACING + [10.68, 59.856]


def lower_bound(publish, trials):
    rng, right, guesses = np.random.default_rng(0), 0, 0
    for trial in range(trials):
        is_in = rng.random(len(CANARIES)) < 0.5
        distances, _ = KDTree(publish(CANARIES[is_in], trial)).query(CANARIES, k=2)
        evidence = np.exp(-((distances / (SPACING / 2)) ** 2)).sum(axis=1)
        ranked, count = is_in[np.argsort(evidence)], int(GUESSED_SHARE * len(CANARIES))
        right, guesses = right + (~ranked[:count]).sum() + ranked[-count:].sum(), guesses + 2 * count
    doubt = 1 - CONFIDENCE - 2 * DELTA * len(CANARIES) * trials
    return float(special.logit(stats.beta.ppf(doubt, right, guesses - right + 1)))


@pytest.mark.slow
@pytest.mark.parametrize("epsilon", [1, 4])
def test_the_measured_epsilon_stays_under_the_claim(tmp_path, long, epsilon):
    def publish(points, trial):
        spend = {"epsilon": epsilon, "delta": DELTA}
        changes = {
            "columns": None,
            "privacy": {**spend, "unit": "record", "budget": spend},
            "dataset": f"trial-{trial}",
        }
        job = town.release(town.write(tmp_path, changes, pa.table({"lon": points[:, 0], "lat": points[:, 1]})))
        return np.column_stack(wkb.to_points(pq.read_table(job.release / "data.parquet")[0].combine_chunks())[:2])

    bound = lower_bound(publish, trials=60 if long else 3)

    print(f"privgeo at ε={epsilon}: measured ε > {bound:.2f}, at {CONFIDENCE:.0%} confidence")
    assert bound < epsilon


def test_the_same_attack_breaks_plain_jitter(long):
    def jitter(points, trial):
        degree_m = 111_000 * np.array([np.cos(np.radians(points[:, 1].mean())), 1])
        return points + np.random.default_rng(trial).normal(0, JITTER_M, points.shape) / degree_m

    bound = lower_bound(jitter, trials=60 if long else 3)

    print(f"jitter of {JITTER_M} m: measured ε > {bound:.2f}, at {CONFIDENCE:.0%} confidence")
    assert bound > 5


def test_plain_jitter_shows_whether_the_most_remote_house_is_in_the_file():
    sales = pq.read_table(ROOT / "examples" / "king-county-sales.parquet")
    to_utm = Transformer.from_crs(4326, 32610, always_xy=True)
    houses_m = np.column_stack(to_utm.transform(sales["lon"].to_numpy(), sales["lat"].to_numpy()))
    gaps_m = KDTree(houses_m).query(houses_m, k=2)[0][:, 1]
    remote, rng = gaps_m.argmax(), np.random.default_rng(0)

    def times_seen(layer_m):
        moved_m = (rng.normal(layer_m, JITTER_M) for _ in range(100))
        return sum(np.hypot(*(each - houses_m[remote]).T).min() < 1000 for each in moved_m)

    assert round(gaps_m[remote] / 1000) == 23
    assert (times_seen(houses_m), times_seen(np.delete(houses_m, remote, axis=0))) == (100, 0)
