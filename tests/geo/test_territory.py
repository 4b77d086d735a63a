"""The exact test, the polygon and the raster of a territory agree, and both ways of moving strays end inside."""

import numpy as np
import pytest
import shapely
from pyproj import CRS

from privgeo_tasks.contract import parse_contract
from privgeo_tasks.geo.border import Border
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.geo.hilbert import END, HilbertCurve
from privgeo_tasks.geo.polygons import PolygonLayer
from privgeo_tasks.geo.projection import extent_contains
from privgeo_tasks.geo.territory import Territory
from tests.support import town

ISLAND_WITH_LAKE = shapely.Point(10.85, 59.92).buffer(0.1).difference(shapely.Point(10.83, 59.92).buffer(0.02))


@pytest.mark.parametrize(
    ("extent", "crs", "boundary"),
    [
        (town.CONTRACT["extent"], 4326, None),
        (town.CONTRACT["extent"], 32632, PolygonLayer("boundary", CRS(4326), np.array([ISLAND_WITH_LAKE]), [""])),
        ([179.9, -17, -179.8, -16.8], 4326, None),
    ],
)
def test_every_view_of_a_territory_agrees(tmp_path, extent, crs, boundary):
    frame = Frame.build(parse_contract(town.declared({"extent": extent}), tmp_path), CRS(crs), boundary)
    territory, curve, rng = Territory(frame), HilbertCurve.over(frame.bounds_m), np.random.default_rng(0)
    border = Border.trace(curve, territory.edges_m(), territory.contains_m)
    xy_m = np.column_stack(curve.positions(rng.integers(END, size=2000)))

    inside = territory.contains_m(*xy_m.T)
    assert 0.1 < inside.mean() < 0.99
    assert (territory.contains(*frame.to_source(*xy_m.T)) == inside).all()
    assert (territory.holds(territory.to_output(xy_m)) == inside).all()
    assert np.diff(border.edges) @ border.inside_shares / END == pytest.approx(inside.mean(), abs=0.03)
    for moved_m in (territory.confine(xy_m), np.column_stack(border.scatter_inside(*xy_m.T, rng))):
        assert territory.contains_m(*moved_m.T).all()
        assert (moved_m == xy_m).all(axis=1)[inside].mean() > 0.99


@pytest.mark.parametrize(
    ("extent", "crs"),
    [
        ([8, 48, 12, 51], None),
        ([8, 48, 12, 51], "EPSG:3035"),
        ([178, -19, -178, -16], None),  # across the antimeridian
        ([178.1, -2, -178, 2], "EPSG:3857"),  # across a seam of the map
        ([-180, 86, 180, 90], None),  # around the pole
        ([100, -74, 110, -70], "EPSG:3031"),  # turned on its side
    ],
)
def test_the_inner_box_changes_no_answer(tmp_path, extent, crs):
    frame = Frame.build(parse_contract(town.declared({"extent": extent, "crs": crs}), tmp_path), CRS(4326))
    x_m, y_m = np.random.default_rng(0).uniform(frame.bounds_m[:2], frame.bounds_m[2:], (50_000, 2)).T
    expected = extent_contains(frame.extent, *frame.to_lonlat(x_m, y_m))
    assert 0 < expected.mean() < 1
    assert np.array_equal(Territory(frame).contains_m(x_m, y_m), expected)
