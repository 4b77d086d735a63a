from pathlib import Path

import numpy as np
import pytest
import shapely
from pyproj import CRS

from privgeo_tasks.contract import parse_contract
from privgeo_tasks.geo import sampling
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.placing import WeightedLayer, place_layer
from tests.support import streets, town

FRAME = Frame.build(parse_contract(town.declared({"crs": streets.CRS}), Path()), CRS(4326))
AZIMUTHAL_FRAME = Frame.build(parse_contract(town.declared(), Path()), CRS(4326))
ORIGIN_M = streets.junctions_m()[0, 0]


def placed(shapes, weights=None):
    """The sites of shapes that are given in metres from a place in the town."""
    shapes_m = shapely.transform(np.array(shapes), lambda xy: xy + ORIGIN_M)
    return place_layer(WeightedLayer(CRS(streets.CRS), shapes_m, weights and np.array(weights, float)), FRAME)


@pytest.mark.parametrize(
    ("shapes", "weights", "share"),
    [
        (["LINESTRING (0 0, 100 0)", "LINESTRING (0 500, 300 500)"], None, 1 / 4),
        (["LINESTRING (0 0, 100 0)", "LINESTRING (0 500, 300 500)"], [6, 1], 2 / 3),
        (["POLYGON ((0 0, 10 0, 0 10, 0 0))", "POLYGON ((0 500, 30 500, 0 510, 0 500))"], None, 1 / 4),
        (["POLYGON ((0 0, 10 0, 0 10, 0 0))", "POLYGON ((0 500, 30 500, 0 510, 0 500))"], [6, 1], 6 / 7),
        (["POINT (0 0)", "MULTIPOINT (0 500, 9 500)"], [1, 4], 1 / 5),
    ],
)
def test_mass_follows_length_area_and_weight(shapes, weights, share):
    layer = placed(shapely.from_wkt(shapes), weights)
    assert np.average(layer.xy_m[:, 1] < ORIGIN_M[1] + 100, weights=layer.masses) == pytest.approx(share)


@pytest.mark.parametrize(
    ("lines", "junctions"),
    [
        (["(0 0, 50 0, 100 0)", "(50 0, 50 50)"], 1),
        (["(0 0, 50 0)", "(50 0, 100 0)"], 0),
        (["(0 0, 50 0, 100 0)", "(100 0, 50 0, 50 0, 0 0)"], 0),
        (["(0 0, 100 0)", "(50 -50, 50 50)"], 0),
    ],
    ids=["a tee", "a street in two pieces", "a street drawn both ways", "a bridge"],
)
def test_a_junction_is_a_vertex_with_three_arms(lines, junctions):
    assert placed(shapely.from_wkt([f"LINESTRING {line}" for line in lines])).is_junction.sum() == junctions


def test_a_large_layer_is_spaced_more_widely_and_every_polygon_keeps_a_site(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_SITES", 500)
    bow_tie = shapely.from_wkt("POLYGON ((0 -90, 9 -80, 9 -90, 0 -80, 0 -90))")
    ring, shed = shapely.Point(900, 900).buffer(800) - shapely.Point(900, 900).buffer(300), shapely.box(0, 0, 1, 1)
    layer = placed([bow_tie, ring, shed])
    inside = [
        shapely.contains_xy(shapely.make_valid(each), *(layer.xy_m - ORIGIN_M).T) for each in (bow_tie, ring, shed)
    ]
    assert np.any(inside, axis=1).all()
    assert np.any(inside, axis=0).all()
    assert 500 <= len(layer) < 600


def test_a_layer_counts_by_its_content_in_any_order():
    lines = list(shapely.transform(streets.streets_m(), lambda xy: xy - ORIGIN_M))
    layer, reordered = placed(lines), placed(lines[::-1])
    assert (layer.digest, layer.sites_digest) == (reordered.digest, reordered.sites_digest)
    assert len({layer.digest, placed(lines[1:]).digest, placed(lines, list(range(1, len(lines) + 1))).digest}) == 3


def test_a_polygon_on_the_far_side_of_the_globe_gets_no_site():
    home, antipodes = shapely.box(10.7, 59.9, 10.701, 59.901), shapely.box(-175, -65, -165, -55)
    layer = place_layer(WeightedLayer(CRS(4326), np.array([home, antipodes]), None), AZIMUTHAL_FRAME)
    assert shapely.contains_xy(home.buffer(1e-7), *AZIMUTHAL_FRAME.to_lonlat(*layer.xy_m.T)).all()
