"""Each step of repair by itself, on a few shapes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import shapely

from privgeo_tasks.geo.graph import edges_of
from privgeo_tasks.topology.borders import boundary_of, gaps_within, longest_neighbours
from privgeo_tasks.topology.conflicts import find_conflicts
from privgeo_tasks.topology.connections import Connections, compare_connections
from privgeo_tasks.topology.holes import find_holes
from privgeo_tasks.topology.overlay import assign_faces
from privgeo_tasks.topology.placeholders import carve_placeholders
from privgeo_tasks.topology.slivers import drop_sliver_parts
from privgeo_tasks.topology.smoothing import is_folded, smooth
from privgeo_tasks.topology.thinning import thin
from privgeo_tasks.topology.tiles import cut_tiles
from privgeo_tasks.topology.untangling import untangle
from tests.support import layers


@pytest.fixture
def executor():
    with ThreadPoolExecutor(1) as executor:
        yield executor


def with_noise(geometries, sigma_m):
    shapes = layers.shapes_of(geometries, sigma_m)
    return replace(shapes, xy_m=np.random.default_rng(0).normal(shapes.xy_m, sigma_m))


def test_thinning_averages_a_dense_line_down_to_less_noise():
    noisy = with_noise(shapely.segmentize([shapely.LineString([(0, 0), (2000, 0)])], 1), 10)
    thinned = thin(noisy)
    assert 4 <= len(thinned.xy_m) < 200 and thinned.xy_m[:, 1].std() < 4


def test_thinning_leaves_vertices_that_are_far_apart():
    noisy = with_noise(layers.parcels(20, 3000), 0.1)
    assert np.array_equal(thin(noisy).xy_m, noisy.xy_m)


def test_smoothing_unfolds_a_layer_that_noise_dwarfs():
    exact, noisy = layers.shapes_of(layers.blocks(30)), with_noise(layers.blocks(30), 150)
    ends = edges_of(noisy.structure).ends
    xy_m, sigma_m = smooth(noisy.xy_m, noisy.sigma_m, ends)
    assert is_folded(noisy.xy_m, noisy.sigma_m, ends) and not is_folded(xy_m, noisy.sigma_m, ends)
    assert (xy_m - exact.xy_m).std() < 50 and (sigma_m < 150).all()


def test_smoothing_leaves_a_layer_that_is_not_crowded():
    noisy = with_noise(layers.blocks(10), 6)
    assert np.array_equal(smooth(noisy.xy_m, noisy.sigma_m, edges_of(noisy.structure).ends)[0], noisy.xy_m)


@pytest.mark.parametrize(("sigma_m", "is_mended"), [(1, True), (0.01, False)])
def test_untangling_undoes_a_loop_only_within_the_noise(sigma_m, is_mended, executor):
    ring = np.array([(0, 0), (6, 1), (4, 1), (10, 0), (10, 10), (5, 11), (0, 10)], float)
    ends = np.column_stack([np.arange(7), np.roll(np.arange(7), -1)])
    moved = untangle(ring, np.full(7, sigma_m), ends, np.zeros_like(ends), executor)
    assert shapely.Polygon(moved).is_valid == is_mended
    assert np.array_equal(moved[4:], ring[4:])


@pytest.mark.parametrize("boxes", [layers.parcels(100), np.repeat(layers.blocks(1), 100)], ids=["spread", "stacked"])
def test_each_item_is_owned_by_one_tile_which_sees_its_neighbours(boxes):
    tiles = list(cut_tiles(shapely.bounds(boxes), np.arange(100), most_own=10))
    owned = [tile.items[tile.is_own] for tile in tiles]
    assert sorted(np.concatenate(owned)) == list(range(100)) and max(map(len, owned)) <= 10
    for tile, own in zip(tiles, owned, strict=True):
        assert np.isin(shapely.STRtree(boxes).query(boxes[own])[1], tile.items).all()


@pytest.mark.parametrize(
    ("second", "if_disjoint", "if_coverage"),
    [((2, 0, 4, 2), False, False), ((2, 1, 4, 3), False, True), ((1, 0, 3, 2), True, True), ((0, 0, 2, 2), True, True)],
    ids=["matched", "unmatched", "overlapping", "identical"],
)
def test_conflicts(second, if_disjoint, if_coverage, executor):
    polygons = np.array([shapely.box(0, 0, 2, 2), shapely.box(*second), shapely.box(8, 8, 9, 9)])
    for must_match, is_conflict in ((False, if_disjoint), (True, if_coverage)):
        assert find_conflicts(polygons, np.arange(3), must_match, executor).tolist() == ([0, 1] if is_conflict else [])


@pytest.mark.parametrize("seed", range(24))
def test_conflicts_around_a_hub_are_those_that_geos_finds_in_the_whole_layer(seed, executor, monkeypatch):
    monkeypatch.setattr("privgeo_tasks.topology.conflicts.HUB_NEIGHBOURS_PER_TILE", 10)
    polygons, rng = layers.blocks_in_a_road(8), np.random.default_rng(seed)
    block = rng.integers(64)
    polygons[block] = [
        polygons[block],
        polygons[block].buffer(-1, join_style="mitre"),
        polygons[block].buffer(1, join_style="mitre"),
        shapely.segmentize(polygons[block], 15),
        shapely.transform(polygons[block], lambda xy: xy + rng.uniform(-30, 30, 2)),
        shapely.transform(polygons[block].centroid.buffer(1), lambda xy: xy + 15),  # wholly on the road
        polygons[block - 1],
        polygons[-1],
    ][seed % 8]
    polygons, every = shapely.orient_polygons(polygons), np.arange(65)
    is_invalid = ~shapely.is_empty(shapely.coverage_invalid_edges(polygons))
    overlaps = shapely.relate_pattern(polygons[:, None], polygons, "T********").sum(axis=1) > 1
    assert is_invalid.any() == (seed % 8 > 1)
    for must_match, expected in ((True, is_invalid), (False, is_invalid & overlaps)):
        found = np.isin(every, find_conflicts(polygons, every, must_match, executor))
        assert (found >= expected).all() and (found <= (expected | overlaps)).all()


def test_each_face_of_a_deep_pile_goes_to_the_smallest_polygon():
    sides = np.random.default_rng(0).permutation(100) + 1
    cut = assign_faces(shapely.box(0, 0, sides, sides), np.ones(100, bool), None)
    assert shapely.area(cut).tolist() == (2 * sides - 1).tolist()


def test_an_overlap_goes_to_the_smaller_polygon_and_nothing_lies_past_the_limit():
    polygons = shapely.box([0, 3], 0, [4, 6], 1)
    cut = assign_faces(polygons, np.ones(2, bool), shapely.box(-1, -1, 5, 2))
    assert shapely.equals(cut, shapely.box([0, 3], 0, [3, 5], 1)).all() and shapely.coverage_is_valid(cut)


def test_a_gap_is_found_with_the_neighbour_that_borders_most_of_it(executor):
    cells = layers.blocks(3)
    boundary = boundary_of(shapely.orient_polygons([cells[1], shapely.union_all(np.delete(cells, [1, 4]))]), executor)
    gaps = gaps_within(boundary)
    assert shapely.equals(gaps, cells[4]).tolist() == [True] and longest_neighbours(gaps, boundary).tolist() == [1]


def test_a_lake_is_told_from_a_border_that_was_drawn_twice():
    cells = layers.blocks(5)
    cells[18] = shapely.segmentize(cells[18], 15)
    shapes = layers.shapes_of(np.delete(cells, 6), 0.1)
    holes = find_holes(shapes, edges_of(shapes.structure), shapes)
    assert shapely.Polygon(shapes.xy_m[holes.lake_vertex_ids]).equals(cells[6])
    on_sliver = shapely.points(shapes.xy_m[holes.on_sliver])
    assert len(on_sliver) == 8 and shapely.intersects(cells[18], on_sliver).all()


@pytest.mark.parametrize(("part_count", "sigma", "dropped"), [(1, 0.5, 1), (2, 0.5, 0), (1, 0.01, 0)])
def test_only_a_new_part_that_is_narrower_than_the_noise_is_dropped(part_count, sigma, dropped):
    feature = shapely.multipolygons(shapely.box([0, 1], 0, [0.1, 11], 10))
    (kept,), count = drop_sliver_parts(np.array([feature]), np.array([part_count]), np.array([sigma]))
    assert count == dropped and kept.area == pytest.approx(101 - dropped)


def test_placeholders_are_cut_from_the_nearest_polygon():
    polygons = np.array([*shapely.box([0, 10], 0, [10, 20], 10), *[shapely.Polygon()] * 3])
    carved = carve_placeholders(polygons, np.full((5, 2), (18.0, 5.0)), territory=None)
    assert carved[0] == polygons[0] and shapely.contains(polygons[1], carved[1:]).all()
    assert shapely.area(carved).sum() == pytest.approx(200) and shapely.coverage_is_valid(carved)


def test_connections_count_the_neighbours_that_parted(executor):
    row = shapely.box([0, 1, 2], 0, [1, 2, 3], 1)
    parted = np.array([*row[:2], shapely.box(5, 0, 6, 1)])
    assert compare_connections(layers.shapes_of(row).structure, parted, executor) == Connections(2, 0.5, 1, 2)
