"""The noise is what the certificate says, and the output's order tells nothing of the source's."""

import math

import numpy as np
import pytest
import shapely
from pyproj import Geod, Transformer

from privgeo_tasks.checkpoints.shapes import load_shapes
from privgeo_tasks.common.ragged import offsets_of
from privgeo_tasks.geo.ordering import in_standard_order
from privgeo_tasks.geo.structure import LINES, POLYGONS, Structure
from privgeo_tasks.measurements import lattice
from privgeo_tasks.pipeline import runner
from privgeo_tasks.workspace.stages import STAGES
from tests.support import layers, town

QUITO, FAIRBANKS = (-78.5, 0.0), (-147.7, 65.0)
IN_FEET = {QUITO: "+proj=utm +zone=17 +datum=WGS84 +units=ft", FAIRBANKS: "EPSG:26733"}
DISPLACE = {"geometry": {"method": "displace", "radius_m": 20}}
STACKED = {"accept": {"repeated_geometry": True}}
KIND = {"columns": {"kind": {"type": "category", "values": ["a", "b"]}}, "privacy.epsilon": 4}


@pytest.mark.parametrize("origin", [QUITO, FAIRBANKS])
@pytest.mark.parametrize("unit", ["degrees", "feet", "web mercator"])
def test_displacement_on_the_ground_is_the_certified_sigma(origin, unit, tmp_path):
    crs = {"degrees": "EPSG:4326", "feet": IN_FEET[origin], "web mercator": "EPSG:3857"}[unit]
    layer = layers.Layer(shapely.points(np.zeros((20_000, 2))), origin, crs, reach_m=5000)
    released = layer.release(tmp_path, DISPLACE | STACKED)
    to_degrees = Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform
    lon, lat = to_degrees(*shapely.get_coordinates(released.written).T)
    bearing, _, distance_m = Geod(ellps="WGS84").inv(*np.broadcast_arrays(*origin, lon, lat))

    for along in (np.sin, np.cos):
        moves_m = distance_m * along(np.radians(bearing))
        assert np.sqrt(np.mean(moves_m**2)) == pytest.approx(released.facts["sigma_m"], rel=0.02)
    assert np.median(distance_m) == pytest.approx(released.facts["typical_displacement_m"], rel=0.02)
    # No Gaussian mechanism is (1, 1e-6)-DP below 4.22 radii (Balle and Wang 2018).
    assert 4.22 * 20 < released.facts["sigma_m"] < 4.7 * 20


@pytest.mark.parametrize(("protect", "stretches"), [("feature", (math.sqrt(2), 3)), ("vertex", (1, 1))])
def test_a_shared_vertex_has_the_noise_of_its_largest_feature(protect, stretches, tmp_path):
    starts = shapely.get_coordinates(shapely.centroid(layers.blocks(40, 1000)))
    short = shapely.linestrings(starts[:, None] + [[0, 0], [0, 200]])
    long = shapely.linestrings(starts[:, None] + np.arange(9)[:, None] * [60, 0])
    geometry = {"method": "displace", "radius_m": 0.1, "protect": protect, "topology": "network"}
    released = layers.Layer(np.concatenate([short, long])).release(tmp_path, {"geometry": geometry})

    xy = np.unique(shapely.get_coordinates(released.in_metres), axis=0)
    assert len(xy) == 10 * len(starts)  # the junctions moved as one
    east_m, north_m = ((xy - 500 + 100) % 1000 - 100).T
    errors_m = (east_m + 30) % 60 - 30
    is_junction = (north_m < 100) & (east_m < 30)
    for which, stretch in zip((north_m > 100, is_junction), stretches, strict=True):
        assert errors_m[which].std() == pytest.approx(0.46 * stretch, rel=0.06)


@pytest.mark.parametrize("kind", ["lines", "polygons"])
def test_independent_features_that_share_a_position_share_no_noise(kind, tmp_path):
    cells = layers.blocks(20, 1000)
    geometries = cells if kind == "polygons" else shapely.boundary(cells)
    released = layers.Layer(geometries).release(tmp_path, {"geometry": {"method": "displace", "radius_m": 1}})

    corners = shapely.get_coordinates(shapely.extract_unique_points(released.in_metres))
    assert len(np.unique(corners, axis=0)) == len(corners) == (5 if kind == "lines" else 4) * len(cells)
    _, junction = np.unique(np.rint(corners / 1000) + 0.0, axis=0, return_inverse=True)
    errors_m = ((corners[:, 0] + 500) % 1000 - 500)[np.argsort(junction, kind="stable")]
    is_pair = np.diff(np.sort(junction)) == 0
    assert np.diff(errors_m)[is_pair].std() == pytest.approx(math.sqrt(2) * released.facts["sigma_m"], rel=0.15)
    assert released.facts["own_draws"] and not {"neighbouring_pairs", "components_before"} & set(released.facts)


def test_vertex_counts_are_only_ever_rounded_up(tmp_path):
    contract = layers.Layer(layers.blocks(2)).release(tmp_path, DISPLACE).job.contract
    counts = np.arange(1, 100_000)
    ratios = lattice.stretches(contract, counts) / np.sqrt(counts)
    assert ratios.min() == 1 and ratios.max() < 1.016


@pytest.mark.parametrize("sigma_m", [None, 3])
@pytest.mark.parametrize("kind", ["points", "lines", "polygons"])
def test_the_order_of_rows_changes_no_byte(kind, sigma_m, tmp_path):
    cells = layers.parcels(600)
    geometries = {"points": shapely.centroid(cells), "lines": shapely.boundary(cells), "polygons": cells}[kind]
    geometries = np.concatenate([geometries, geometries[:100]])  # with twins that differ only in their attributes
    kinds = np.where(np.arange(len(geometries)) < 300, "a", "b")
    tables = [
        layers.Layer(geometries[order])
        .release(tmp_path / name, KIND, columns={"kind": kinds[order]}, sigma_m=sigma_m)
        .table
        for name, order in (("given", slice(None)), ("shuffled", np.random.default_rng(0).permutation(len(kinds))))
    ]
    assert tables[0].equals(tables[1])


def scrambled(dimension, features, rng):
    """The structure of features → parts → paths → ids, listed, started and turned at random."""

    def shuffled(items):
        return [items[index] for index in rng.permutation(len(items))]

    def turned(path):
        if dimension == POLYGONS:
            path = np.roll(path, rng.integers(9)).tolist()
        elif path[0] == path[-1]:
            path = np.roll(path[:-1], rng.integers(9)).tolist()
            path.append(path[0])
        return path[:: rng.choice([1, -1])]

    features = [shuffled(feature) for feature in shuffled(features)]
    parts = [[part[0], *shuffled(part[1:])] for feature in features for part in feature]
    paths = [turned(path) for part in parts for path in part]
    offsets = (offsets_of(np.array([*map(len, level)])) for level in (paths, parts, features))
    return Structure(dimension, np.concatenate(paths), *offsets)


@pytest.mark.parametrize("dimension", [LINES, POLYGONS])
@pytest.mark.parametrize("seed", range(10))
def test_standard_order_forgets_how_the_source_listed_anything(dimension, seed):
    rng = np.random.default_rng(seed)

    def some(make, most):
        return [make() for _ in range(rng.integers(1, most + 1))]

    def path():  # so few ids that paths tie, touch themselves and close
        return rng.integers(6 if seed % 2 else 60, size=rng.integers(3, 7)).tolist()

    features = [some(lambda: some(path, 3 if dimension == POLYGONS else 1), 3) for _ in range(25)]
    first, second = (in_standard_order(scrambled(dimension, features, rng))[0] for _ in range(2))
    for name in ("vertex_ids", "path_offsets", "part_offsets", "feature_offsets"):
        assert getattr(first, name).tolist() == getattr(second, name).tolist()


def test_ids_and_rows_do_not_follow_true_positions(tmp_path):
    """Each line has as many vertices as its place from the west, and the noise dwarfs the layer."""
    lines = [shapely.linestrings(np.full(count, count / 100), np.arange(count) / 100) for count in range(2, 202)]
    job = layers.Layer(np.array(lines), reach_m=5000).release(tmp_path, STACKED, sigma_m=300).job
    structure = load_shapes(job).structure
    true_place = np.repeat(np.diff(structure.path_offsets), np.diff(structure.path_offsets))
    assert abs(np.corrcoef(true_place, structure.vertex_ids)[0, 1]) < 0.03
    assert (np.diff(np.minimum.reduceat(structure.vertex_ids, structure.path_offsets[:-1])) > 0).all()


def test_points_are_kept_inside_the_extent_and_never_become_objects(tmp_path, monkeypatch):
    layer = layers.Layer(shapely.points([[0, 0]] * 999 + [[150, 0]]), reach_m=100)
    job = town.job(layer.write(tmp_path, DISPLACE | STACKED))
    with monkeypatch.context() as patch:
        patch.delattr(shapely, "points")
        patch.delattr(shapely, "from_wkb")
        for stage in STAGES[:-1]:
            runner.run_stage(job, stage)
    runner.run(job)
    written = layers.Released(layer, job).written
    assert len(written) == 1000 and shapely.contains(shapely.box(*layer.extent), written).all()


def test_multipoints_keep_their_parts(tmp_path):
    groups = shapely.multipoints(np.random.default_rng(0).uniform(-500, 500, (50, 3, 2)))
    released = layers.Layer(groups).release(tmp_path, sigma_m=1)
    assert shapely.hausdorff_distance(groups, layers.matching(groups, released.in_metres)).max() < 6


@pytest.mark.parametrize("sigma_m", [None, 3])
def test_attributes_follow_the_released_geometry(sigma_m, tmp_path):
    cells = np.random.default_rng(0).permutation(layers.parcels(2000))
    kinds = np.where(shapely.get_x(shapely.centroid(cells)) < 0, "a", "b")
    released = layers.Layer(cells).release(tmp_path, KIND, columns={"kind": kinds}, sigma_m=sigma_m)
    is_west = shapely.get_x(shapely.centroid(released.in_metres)) < 0
    assert np.mean((released.table["kind"].to_numpy() == "a") == is_west) > 0.85


@pytest.mark.parametrize("kind", ["points", "lines", "polygons"])
def test_a_boundary_is_applied_after_the_noise(kind, tmp_path):
    land = shapely.Point(0, 0).buffer(200) - shapely.Point(50, 0).buffer(40) - shapely.box(-300, -10, -80, 10)
    cells = layers.parcels(200)
    cells = cells[shapely.contains(land, shapely.centroid(cells))]
    geometries = {"points": shapely.centroid(cells), "lines": shapely.boundary(cells), "polygons": cells}[kind]
    layers.Layer(np.array([land])).write(tmp_path / "land")
    changes = {"boundary": "land/layer.parquet", "extent": None}
    topology = {"points": "independent", "lines": "network", "polygons": "coverage"}[kind]
    released = layers.Layer(geometries).release(tmp_path, changes, sigma_m=5, topology=topology)
    inside = released.in_metres if kind == "polygons" else shapely.extract_unique_points(released.in_metres)
    assert len(inside) == len(cells) and shapely.covers(land.buffer(0.02), inside).all()


def test_attributes_have_no_say_in_the_order_of_public_points(tmp_path):
    spots = shapely.get_coordinates(shapely.centroid(layers.blocks(12)))
    pairs = shapely.multipoints(np.stack([spots, spots + 5], axis=1))
    layer = layers.Layer(np.concatenate([pairs, pairs, shapely.points(spots)]))
    geometries = [
        layer.release(tmp_path / str(seed), KIND | STACKED, columns={"kind": kinds}).table["geometry"]
        for seed, kinds in enumerate(np.random.default_rng(0).choice(["a", "b"], (2, 3 * len(spots))))
    ]
    assert geometries[0].equals(geometries[1])


def test_an_independent_round_trip_does_not_show_that_it_ends_where_it_began(tmp_path):
    starts = shapely.get_coordinates(shapely.centroid(layers.blocks(5, 1000)))
    trips = shapely.linestrings(starts[:, None] + [[0, 0], [400, 0], [400, 400], [0, 0]])

    released = layers.Layer(trips).release(tmp_path, {"geometry": {"method": "displace", "radius_m": 1}})

    assert not shapely.is_closed(released.written).any()
