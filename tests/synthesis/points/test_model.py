"""From records to points, without the pipeline around them."""

from functools import partial

import numpy as np
import pytest
import shapely
from scipy.spatial import KDTree

from privgeo_tasks.confidential.mechanisms import tree
from privgeo_tasks.geo.border import Border
from privgeo_tasks.geo.hilbert import END, HilbertCurve, subdivide
from privgeo_tasks.measurements import cells as limits
from privgeo_tasks.measurements.cells import NoisyCells, NoisySize
from privgeo_tasks.privacy.noise import Noise
from privgeo_tasks.synthesis.points.base_measure import BaseMeasure
from privgeo_tasks.synthesis.points.counts import estimate_counts
from privgeo_tasks.synthesis.points.model import PointModel

SIDE_M = 10_000
CURVE = HilbertCurve(0, 0, SIDE_M)
REGION = shapely.box(50, 50, SIDE_M - 50, SIDE_M - 50)
BORDER = Border.trace(CURVE, REGION.boundary, partial(shapely.contains_xy, REGION))
LAND = BaseMeasure.land_area(BORDER)


def villages(rows=10_000):
    """All in the western half."""
    rng = np.random.default_rng(0)
    village = rng.integers(30, size=rows)
    centres_m, spreads_m = rng.uniform([1000, 1000], [4000, 9000], (30, 2)), rng.uniform(30, 250, (30, 1))
    return centres_m[village] + spreads_m[village] * rng.normal(size=(rows, 2))


def measure(records_m, epsilon=1.0):
    count = partial(tree.count_slots, lambda look: [look(*records_m.T)], CURVE)
    for_size, for_tree, for_cells = (
        Noise(bytes([index]) * 32, "laplace", scale / epsilon) for index, scale in enumerate((100, 150, 3))
    )
    size = NoisySize(len(records_m) + int(for_size.at(np.zeros(1, int))[0]), for_size.scale)
    depth = CURVE.greatest_depth - limits.POOL_HALVINGS
    regions = tree.grow_regions(count, for_tree.at, for_tree.scale, limits.region_threshold(size.count), depth)
    exact_counts = count(regions[:-1], np.diff(regions), limits.pool_halvings(len(regions) - 1))
    return tree.refine_cells(exact_counts, regions, for_cells.at, for_cells.scale, size.count), size


def fitted(cells, size, base=LAND):
    return PointModel.fit(cells, estimate_counts(cells, size, base), BORDER, base)


def drawn(cells, size, base=LAND):
    model = fitted(cells, size, base)
    return np.column_stack(model.draw(range(model.size), np.random.default_rng(0)))


def test_error_falls_as_epsilon_rises():
    records_m = villages()

    def counts_near_records(points_m):
        return KDTree(points_m).query_ball_point(records_m[:500], 150, return_length=True)

    exact = counts_near_records(records_m)
    errors = [
        np.abs(counts_near_records(drawn(*measure(records_m, epsilon))) - exact).mean() for epsilon in (0.25, 1, 4, 16)
    ]
    assert errors == sorted(errors, reverse=True)
    assert errors[1] < 0.1 * exact.mean()


def test_the_size_is_close_and_empty_land_stays_clear():
    points_m = drawn(*measure(villages()))
    assert len(points_m) == pytest.approx(10_000, rel=0.02)
    assert np.count_nonzero(points_m[:, 0] > 6000) < 15


def test_a_busy_address_stays_a_point():
    points_m = drawn(*measure(np.vstack([villages(), np.tile([7003.0, 7011.0], (1500, 1))])))
    assert np.count_nonzero(np.hypot(*(points_m - [7003, 7011]).T) < 10) == pytest.approx(1500, rel=0.03)


@pytest.mark.parametrize("rows", [0, 1, 20])
def test_very_few_records_still_give_points_inside(rows):
    points_m = drawn(*measure(villages()[:rows]))
    assert 1 <= len(points_m) < 150
    assert shapely.contains_xy(REGION, *points_m.T).all()


def test_a_slope_has_no_steps_at_the_edges_of_cells():
    edges = subdivide(np.array([0, END]), np.array([6]))
    column = CURVE.positions(edges[:-1])[0] // (SIDE_M / 8)
    counts = (1000 * (1 + column)).astype(np.int64)
    x_m = drawn(NoisyCells(edges, counts, 1), NoisySize(counts.sum(), 1))[:, 0]
    strips = np.histogram(x_m, 32, (0, SIDE_M))[0][4:-4]
    assert np.diff(strips) == pytest.approx(500, abs=250)  # unsmoothed: 0, 0, 0, 2000


def test_partitions_drawn_apart_join_up_along_the_curve():
    model = fitted(*measure(villages()))
    halves = (range(model.size)[:4000], range(model.size)[4000:])
    joined = np.hstack([model.draw(rows, np.random.default_rng(1)) for rows in halves])
    whole = np.array(model.draw(range(model.size), np.random.default_rng(2)))
    assert np.median(np.hypot(*(joined - whole))) < 15
    assert np.median(np.hypot(*np.diff(joined))) < 30


def test_the_model_stays_within_its_limits_however_many_records(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BUSY_REGIONS", 16)
    monkeypatch.setattr(limits, "MAX_BUSY_CELLS", 200)
    cells, _ = measure(villages(100_000), epsilon=100)
    assert 200 < len(cells.noisy_counts) < 600
    assert cells.noisy_counts.sum() == 100_000


def test_a_huge_cell_is_emptied_only_if_its_count_could_be_noise():
    edges = subdivide(np.arange(5) * (END // 4), np.array([8, 0, 0, 0]))
    noisy_counts = np.array([4] + [40] * 255 + [5, 30, 0])
    counts = estimate_counts(NoisyCells(edges, noisy_counts, 3), NoisySize(noisy_counts.sum(), 1), LAND)
    assert counts[[0, -3, -2]] == pytest.approx([4, 0, 30], abs=0.5)


def test_points_follow_any_base_measure():
    """One cell, with all of the mass in the curve's first and last quarters, three to one."""
    base = BaseMeasure(CURVE, np.arange(5) * (END // 4), np.array([0.0, 3, 3, 3, 4]))
    points_m = drawn(NoisyCells(np.array([0, END]), np.array([4000]), 1), NoisySize(4000, 1), base)
    quarters = np.bincount(CURVE.keys(*points_m.T) // (END // 4))
    assert quarters == pytest.approx([3000, 0, 0, 1000], abs=10)
