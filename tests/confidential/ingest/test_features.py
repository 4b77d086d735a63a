"""A layer that cannot be released whole is refused with all its causes, before any charge."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from pyproj import CRS

from privgeo_tasks.confidential.ingest import features
from privgeo_tasks.contract import parse_contract
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo import wkb
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.ledger import Ledger
from tests.support import layers, town

SQUARES = list(layers.blocks(4))


@pytest.fixture
def refusal(home):
    def refuse(contract_file):
        with pytest.raises(InputError) as raised:
            town.release(contract_file)
        with Ledger(home.ledger_url) as ledger:
            assert ledger.account("town") is None
        return raised.value

    return refuse


def test_every_cause_is_named_and_counts_are_for_the_custodian_only(refusal, tmp_path):
    unusable = [
        None,
        shapely.Polygon(),
        shapely.GeometryCollection([SQUARES[0]]),
        shapely.Polygon([(0, 0), (1, 1), (1, 1), (0, 0)]),
        shapely.LineString([(0, 0), (1, 1)]),
        shapely.box(900_000, 0, 900_010, 10),
    ]
    error = refusal(layers.Layer(np.array(SQUARES + unusable), reach_m=100).write(tmp_path, sigma_m=1))
    for cause in (features.EMPTY, features.COLLECTION, features.COLLAPSED, features.FAR, "mixes lines and polygons"):
        assert cause in error.message
    assert f"2 features {features.EMPTY}" in error.detail and "2 features" not in error.message


@pytest.mark.parametrize(
    ("geometries", "changes", "options", "cause"),
    [
        (SQUARES, {}, {"topology": "network"}, "`network` is for lines, but these are polygons"),
        (shapely.centroid(SQUARES), {}, {"topology": "coverage"}, "is for polygons, but these are points"),
        ([*SQUARES, shapely.box(900, 0, 910, 10)], {}, {}, features.OUTSIDE),
        (SQUARES, {"extent": [10, 59, 10.1, 59.1]}, {"sigma_m": 1}, "No feature lies in the extent"),
        (SQUARES, {"extent": [59.9, 10.7, 60, 10.8]}, {}, "swapped"),
        ([*shapely.centroid(SQUARES), shapely.Point()], {}, {"sigma_m": 1}, features.EMPTY),
        ([None], {}, {}, features.EMPTY),
    ],
)
def test_one_cause(geometries, changes, options, cause, refusal, tmp_path):
    layer = layers.Layer(np.array(geometries), reach_m=100)
    assert cause in refusal(layer.write(tmp_path, changes, **options)).message


@pytest.mark.parametrize(
    ("encoded", "cause"),
    [
        (shapely.to_wkb(shapely.LineString([(10.75, 59.92), (np.inf, 59.92)])), features.NOT_FINITE),
        (b"\x01\x07\x00\x00\x00\x01\x00\x00\x00" * 200_000, "Some features"),  # collections nested without end
        (b"\x01\x02\x00\x00\x00\xff\xff\xff\x7f", features.EMPTY),  # claims two billion vertices
    ],
    ids=["infinite", "nested", "truncated"],
)
def test_damaged_geometry(encoded, cause, refusal, tmp_path):
    contract_file = layers.Layer(shapely.boundary(SQUARES)).write(tmp_path, sigma_m=1)
    table = pq.read_table(tmp_path / "layer.parquet")
    pq.write_table(pa.concat_tables([table, pa.table([[encoded]], table.schema)]), tmp_path / "layer.parquet")
    assert cause in refusal(contract_file).message


@pytest.mark.parametrize(
    ("stray", "sigma_m"),
    [
        (shapely.Point(100_000, 0), 1),
        (shapely.Point(0, -1200), 1),
        (shapely.LineString([(0, 0), (5000, 0)]), 1),
        (shapely.LineString([(0, 0), (5000, 0)]), None),
        (shapely.box(0, 0, 5000, 10), 1),
    ],
)
def test_one_feature_that_would_be_dragged_far(stray, sigma_m, refusal, tmp_path):
    others = (shapely.centroid, shapely.boundary, list)[shapely.get_dimensions(stray)](SQUARES)
    error = refusal(layers.Layer(np.array([*others, stray]), reach_m=1000).write(tmp_path, sigma_m=sigma_m))
    assert features.FAR in error.message and "Widen `extent`" in error.message


def test_a_point_inside_the_extent_but_far_from_the_boundary(refusal, tmp_path):
    layers.Layer(np.array([shapely.box(-100, -100, 100, 100)])).write(tmp_path / "land")
    layer = layers.Layer(np.array([*shapely.centroid(SQUARES), shapely.Point(990, 0)]), reach_m=1000)
    assert features.FAR in refusal(layer.write(tmp_path, {"boundary": "land/layer.parquet"}, sigma_m=1)).message


@pytest.mark.parametrize("origin", [layers.OSLO, (180, -17)])
def test_features_just_outside_are_counted_and_not_refused(origin):
    layer = layers.Layer(shapely.points([(0, 0), (1090, 0), (-1090, 0), (0, 1090), (1110, 0)]), origin, reach_m=1000)
    contract, counts = parse_contract(layer.declared(sigma_m=1), Path()), Counter()
    structure, xy = features.from_points(*shapely.get_coordinates(layer.stored()).T, counts)
    features.count_strays(structure, xy, contract, Frame.build(contract, CRS(layer.crs)), counts)
    assert (counts[features.AT_EDGE], counts[features.FAR], counts[features.OUTSIDE]) == (3, 1, 4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({}, "accept.repeated_geometry"), ({"sigma_m": 1}, "the mean"), ({"topology": "disjoint"}, "Dissolve")],
)
def test_one_row_for_each_case_on_its_polygon(options, cause, refusal, tmp_path):
    assert cause in refusal(layers.Layer(np.array(SQUARES * 30)).write(tmp_path, **options)).message


def test_too_many_vertices(refusal, tmp_path, monkeypatch):
    monkeypatch.setattr(features, "MAX_VERTICES", 100)
    layer = layers.Layer(np.array([*SQUARES, shapely.segmentize(SQUARES[0], 1)]))
    assert features.TOO_BIG in refusal(layer.write(tmp_path)).message


def test_a_map_that_is_torn_inside_the_extent(refusal, tmp_path):
    layer = layers.Layer(layers.blocks(4, gap_m=1), origin=(180, -17), crs="EPSG:3857")
    assert "edge of the source's map" in refusal(layer.write(tmp_path)).message


def test_a_layer_with_no_crs_hears_of_its_other_faults_too(refusal, tmp_path):
    import geopandas

    counties = [shapely.box(-178, 52, -177, 53), shapely.box(179, 52, 179.5, 53), shapely.box(-66, 18, -65, 19), None]
    with pytest.warns(UserWarning, match="crs"):
        geopandas.GeoDataFrame(geometry=counties).to_file(tmp_path / "counties.gpkg")
    changes = {"source": {"path": "counties.gpkg"}, "extent": [-180, 17, 180, 72], "columns": {}}
    geometry = {"geometry": {"method": "displace", "radius_m": 100}}
    (tmp_path / "counties.yaml").write_text(json.dumps(town.declared(changes | geometry)))
    message = refusal(tmp_path / "counties.yaml").message
    assert "CRS" in message and features.EMPTY in message and "much of the globe" in message


@pytest.mark.parametrize("flavor", ["iso", "extended"])
@pytest.mark.parametrize("byte_order", [0, 1])
def test_the_guard_against_nesting_lets_every_large_flat_geometry_through(flavor, byte_order):
    rings = shapely.buffer(shapely.centroid(SQUARES), 9, quad_segs=200) - shapely.multipoints([(15, 15)]).buffer(1)
    large = [rings[10], shapely.multipolygons(rings), rings[10].boundary]
    large += [shapely.extract_unique_points(rings[0]), shapely.from_wkt(f"MULTIPOINT ZM ({'1 2 3 4,' * 999} 1 2 3 4)")]
    large += shapely.set_srid(shapely.force_3d(large[:4]), 4326).tolist()
    encoded = shapely.to_wkb(large, flavor=flavor, byte_order=byte_order, include_srid=flavor == "extended")
    assert shapely.equals_identical(wkb.parse(pa.array(encoded)), large).all()
