"""Each topology's promises, on the geometry as it is written."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely

from privgeo_tasks.common import parallel
from privgeo_tasks.topology import tiles, untangling
from tests.support import layers, town


def share_kept(truth, released):
    before = layers.neighbours(truth)
    return len(before & layers.neighbours(released)) / len(before)


def overlap(truth, released):
    truth, released = np.asarray(truth), shapely.make_valid(released)
    return shapely.area(shapely.intersection(truth, released)) / shapely.area(shapely.union(truth, released))


def in_true_order(truth, released):
    """As written, so that no projection parts two neighbours."""
    place = {geometry: index for index, geometry in enumerate(released.in_metres)}
    return released.written[[place[geometry] for geometry in layers.matching(truth, released.in_metres)]]


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_a_coverage_keeps_its_neighbours_and_its_lakes(crs, tmp_path):
    cells = layers.parcels(300)
    lakes = shapely.multipoints([(0, 0), (120, -90), (-140, 100)])
    cells = cells[shapely.distance(cells, lakes) > 12]
    released = layers.Layer(cells, crs=crs).release(tmp_path, sigma_m=1.5, topology="coverage")
    assert shapely.coverage_is_valid(released.written)
    assert share_kept(cells, in_true_order(cells, released)) >= 0.99
    assert len(layers.holes(released.written)) == len(layers.holes(cells)) == 3
    assert released.facts["neighbours_kept_share"] >= 0.99 and released.facts["components"] == 1


def test_dense_borders_are_averaged(tmp_path):
    cells = shapely.transform(shapely.segmentize(layers.blocks(4, 400), 2), np.round)
    released = layers.Layer(cells).release(tmp_path, sigma_m=20, topology="coverage")
    assert overlap(cells, layers.matching(cells, released.in_metres)).mean() > 0.93
    assert shapely.get_num_geometries(released.written).max() == 1 and not layers.holes(released.written)


@pytest.mark.parametrize("sigma_m", [None, 1.5])
@pytest.mark.parametrize("flaw", ["extra vertices", "no shared vertices"])
def test_an_inexact_coverage_comes_out_exact_with_only_its_lake(flaw, sigma_m, tmp_path):
    cells = layers.blocks(12)
    if flaw == "extra vertices":
        cells[::3] = shapely.segmentize(cells[::3], 11)
    else:
        corners = shapely.get_coordinates(cells).reshape(-1, 5, 2)[:, :4]
        cells = shapely.polygons(corners + np.random.default_rng(0).normal(0, 0.01, corners.shape))
    cells = cells[shapely.distance(cells, shapely.Point(0, 0)) > 5]
    released = layers.Layer(cells).release(tmp_path, sigma_m=sigma_m, topology="coverage")
    is_noded = sigma_m is not None and flaw == "extra vertices"  # so that no sliver opens
    assert shapely.coverage_is_valid(released.written) and (released.facts["slivers_removed"] == 0) == is_noded
    (lake,) = layers.Layer(cells).in_metres(layers.holes(released.written))
    assert lake.area == pytest.approx(3600, rel=0.2)


def bricks(side=12):
    """Courses of which no two share a vertex."""
    column, row = np.indices((side, side)).reshape(2, -1) - side // 2
    west = 40 * column + 20 * (row % 2)
    return shapely.box(west, 20 * row, west + 40, 20 * row + 20)


@pytest.mark.parametrize("sigma_m", [0.3, 1.5])
def test_polygons_that_touch_with_no_shared_vertex_stay_neighbours(sigma_m, tmp_path):
    cells = bricks()
    released = layers.Layer(cells).release(tmp_path, sigma_m=sigma_m, topology="coverage")
    assert shapely.coverage_is_valid(released.written) and not layers.holes(released.written)
    assert share_kept(cells, in_true_order(cells, released)) == 1
    assert released.facts["neighbouring_pairs"] == len(layers.neighbours(cells))


def test_a_street_that_ends_on_another_still_meets_it(tmp_path):
    lanes = [[(x, 0), (x, 80)] for x in range(-400, 401, 50)]
    lines = shapely.linestrings([[(-500, 0), (500, 0)], *lanes, [(425, -50), (425, 50)]])  # the last is a bridge
    released = layers.Layer(lines).release(tmp_path, sigma_m=2, topology="network")
    assert released.facts["neighbouring_pairs"] == len(lanes) and released.facts["components"] == 2
    assert len(layers.neighbours(released.written)) == len(lanes) + 1


def test_polygons_that_would_overlap_in_the_crs_of_an_export_are_cut_to_fit(tmp_path):
    def overlaps(polygons):
        return shapely.relate_pattern(polygons[:, None], polygons, "T********").sum() - len(polygons)

    layer = layers.Layer(shapely.transform(bricks(6), lambda xy: 100 * xy), crs="EPSG:25832")
    on_the_grid = shapely.transform(layer.geometries, lambda xy: xy + np.array([597_000, 6_643_000]))
    layer.stored = lambda: on_the_grid
    released = layer.release(tmp_path, {"output": {"formats": ["gpkg"], "crs": "EPSG:3857"}}, topology="disjoint")
    plainly_moved = geopandas.GeoSeries(released.written, crs=layer.crs).to_crs(3857).to_numpy()
    exported = geopandas.read_file(released.job.release / "data.gpkg").geometry.to_numpy()
    assert overlaps(released.written) == overlaps(exported) == 0 < overlaps(plainly_moved)
    assert shapely.area(exported) == pytest.approx(shapely.area(plainly_moved), rel=1e-3)


def test_a_bay_that_is_shut_is_reopened_and_not_filled(tmp_path):
    bowl = shapely.box(-500, -500, 500, 500) - shapely.box(-300, -300, 300, 600)
    lid = shapely.box(-450, 450, 450, 530)  # it shares no vertex, and overlaps both rims
    thin_rimmed = bowl - shapely.box(-600, 300, -310, 600)
    released = layers.Layer(np.array([thin_rimmed, lid])).release(tmp_path, sigma_m=3, topology="coverage")
    assert not layers.holes(released.written)
    assert not shapely.contains_xy(released.in_metres, 0, 0).any()


@pytest.mark.parametrize("topology", ["independent", "disjoint", "coverage"])
@pytest.mark.parametrize("sigma_m", [30, 3000, 1e6])
def test_no_feature_is_lost_however_large_the_noise(topology, sigma_m, tmp_path):
    cells = layers.blocks(14, gap_m=5) if topology == "disjoint" else layers.parcels(196)
    written = layers.Layer(cells).release(tmp_path, sigma_m=sigma_m, topology=topology).written
    assert len(written) == 196 and shapely.is_valid(written).all() and (shapely.area(written) > 0).all()
    assert topology == "independent" or shapely.coverage_is_valid(written)


def test_a_few_stacked_flats_each_get_ground_of_their_own(tmp_path):
    cells = np.concatenate([layers.blocks(3), [layers.blocks(3)[4]] * 10])
    released = layers.Layer(cells).release(tmp_path, sigma_m=1, topology="coverage")
    assert shapely.coverage_is_valid(released.written) and released.facts["features_rehoused"] == 10


@pytest.mark.parametrize("sigma_m", [0.001, 4, 1e5])
def test_a_network_keeps_its_junctions_and_components(sigma_m, tmp_path):
    lines = shapely.segmentize(layers.streets(), 5)
    changes = {"privacy.epsilon": 4}
    released = layers.Layer(lines).release(tmp_path, changes, sigma_m=sigma_m * 2, topology="network")

    def junction_degrees(network):
        ends = np.concatenate([shapely.get_coordinates(shapely.get_point(network, end)) for end in (0, -1)])
        return sorted(np.unique(ends, axis=0, return_counts=True)[1])

    assert junction_degrees(released.written) == junction_degrees(lines)
    assert released.facts["components"] == released.facts["components_before"] > 1


@pytest.mark.parametrize("topology", ["independent", "disjoint", "coverage", "network"])
def test_public_geometry_that_needs_no_repair_is_untouched(topology, tmp_path):
    layer = layers.Layer(layers.streets(40) if topology == "network" else layers.parcels(40), crs="EPSG:25832")
    extent = [round(edge, 12) for edge in layer.extent]
    written = layer.release(tmp_path, {"extent": extent}, topology=topology).written
    standard = (lambda lines: lines) if topology == "network" else shapely.normalize
    assert set(shapely.to_wkb(standard(written))) == set(shapely.to_wkb(standard(layer.stored())))


def test_public_polygons_may_fill_the_whole_globe(tmp_path):
    x, y = np.indices((4, 2)).reshape(2, -1) * 90.0 - [[180], [90]]
    layer = layers.Layer(shapely.box(x, y, x + 90, y + 90), reach_m=1)
    layer.stored = lambda: layer.geometries
    written = layer.release(tmp_path, {"extent": [-180, -90, 180, 90]}, topology="coverage").written
    assert shapely.area(written).tolist() == [8100] * 8


def test_a_coverage_may_cross_the_antimeridian(tmp_path):
    cells = layers.parcels(50, 300)
    released = layers.Layer(cells, origin=(180, -17)).release(tmp_path, sigma_m=3, topology="coverage")
    assert overlap(cells, layers.matching(cells, released.in_metres)).mean() > 0.9
    assert np.ptp(shapely.get_coordinates(released.written)[:, 0]) < 1


@pytest.mark.slow
@pytest.mark.parametrize("shares_vertices", [True, False])
def test_promises_hold_across_seams_and_workers_change_no_byte(shares_vertices, tmp_path, monkeypatch):
    monkeypatch.setattr(untangling, "EDGES_PER_TILE", 300)
    monkeypatch.setattr(tiles, "POLYGONS_PER_TILE", 100)
    cells = layers.parcels(900)
    cells = cells if shares_vertices else shapely.buffer(cells, -0.01, join_style="mitre")
    releases = []
    for workers in (1, 3):
        with ThreadPoolExecutor(workers) as executor:
            monkeypatch.setattr(parallel, "executor", lambda executor=executor: executor)
            releases.append(layers.Layer(cells).release(tmp_path / str(workers), sigma_m=4, topology="coverage"))
    assert releases[0].table.equals(releases[1].table)
    assert shapely.coverage_is_valid(releases[0].written) and not layers.holes(releases[0].written)
    assert releases[0].facts["neighbours_kept_share"] >= 0.99


@pytest.mark.slow
@pytest.mark.parametrize("name", ["town-parcels", "town-streets"])
def test_the_examples_are_promoted(name):
    job = town.release(Path(__file__).parents[2] / "examples" / f"{name}.yaml")
    facts = json.loads((job.release / "certificate.json").read_text())["geometry"]
    assert facts["neighbours_kept_share"] >= 0.99 and facts["components"] == facts["components_before"]
