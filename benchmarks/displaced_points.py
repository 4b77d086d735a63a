"""Displacing and repairing 200,000 points, beside a loop over Shapely objects."""

import geopandas
import numpy as np
import shapely

from benchmarks import harness
from privgeo_tasks.pipeline import runner
from tests.support import layers, town

POINTS = 200_000
REPEATS = 3


def per_feature_loop(points):
    """The usual recipe, in memory: jitter each point, clip, then snap and mend each one."""
    xy = np.array([(point.x, point.y) for point in points])
    xy += np.random.default_rng(0).normal(0, 450, xy.shape)
    jittered = geopandas.GeoSeries([shapely.Point(x, y) for x, y in xy]).clip(points.total_bounds)
    mended = jittered.apply(lambda point: shapely.make_valid(shapely.set_precision(point, 0.01)))
    assert mended.is_valid.all()


def our_stages(contract, home):
    """The two stages, with their ledger entries, projections and files."""
    job = town.job(contract, town.new_home(home))
    stages = {}
    for stage in ("ingest", "allocate", "perturb", "synthesize", "repair"):
        stages[stage] = harness.call(lambda stage=stage: runner.run_stage(job, stage)).seconds
    timed = {stage: stages[stage] for stage in ("perturb", "repair")}
    return harness.Timing(sum(timed.values()), stages=timed)


def run(scratch):
    points = shapely.points(np.random.default_rng(0).uniform(-20_000, 20_000, (POINTS, 2)))
    layer = layers.Layer(points, reach_m=20_200)
    contract = layer.write(scratch, {"geometry": {"method": "displace", "radius_m": 100}})
    timings = [our_stages(contract, scratch / f"home {repeat}") for repeat in range(REPEATS)]
    loop = harness.call(lambda: per_feature_loop(geopandas.GeoSeries(points)), REPEATS)
    harness.show(f"{POINTS:,} points", min(timings, key=lambda timing: timing.seconds), "the loop", loop, at_most=0.1)
