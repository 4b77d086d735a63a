"""Displaced lines, whose edges must stay inside a boundary."""

import geopandas
import numpy as np
import pytest
import shapely

from tests.support import town

CRS = 25832
ORIGIN = np.array([597_000, 6_643_000])


def placed(shapes):
    return geopandas.GeoSeries(shapely.transform(shapes, lambda xy: xy + ORIGIN), crs=CRS)


def released(folder, lines, land, topology, crs):
    placed([land]).to_file(folder / "land.gpkg")
    placed(lines).to_crs(crs).to_file(folder / "lines.gpkg")
    changes = {"source": {"path": "lines.gpkg"}, "boundary": "land.gpkg", "columns": None}
    geometry = {"method": "displace", "radius_m": 0.5, "topology": topology}
    job = town.release(town.write(folder, changes | {"geometry": geometry}))
    return geopandas.read_parquet(job.release / "data.parquet").to_crs(CRS).geometry, placed([land])[0].buffer(0.02)


@pytest.mark.parametrize(("topology", "crs"), [("independent", CRS), ("network", 4326)])
def test_an_edge_bends_round_a_corner_of_the_boundary(topology, crs, tmp_path):
    corners = np.array([(x, y) for x in range(0, 1000, 200) for y in range(0, 1000, 200)])
    land = shapely.box(-100, -100, 1000, 1000).difference(
        shapely.multipolygons(shapely.box(*corners.T, *corners.T + 80))
    )
    lines = shapely.linestrings(corners[:, None] + [[-40, 41], [41, -42]])  # each just misses a pond

    lines, land = released(tmp_path, lines, land, topology, crs)

    assert lines.within(land).all() and (lines.geom_type == "LineString").all()
    assert lines.count_coordinates().max() > 2 and lines.length.max() < 140


@pytest.mark.parametrize("topology", ["independent", "network"])
def test_an_edge_with_no_way_round_is_cut_unless_it_joins_a_network(topology, tmp_path):
    land = shapely.multipolygons([shapely.box(0, 0, 400, 900), shapely.box(500, 0, 900, 900)])
    streets = shapely.linestrings([[(100, 100), (300, 400)], [(300, 400), (600, 400)], [(600, 400), (800, 800)]])

    lines, land = released(tmp_path, streets, land, topology, 4326)

    is_cut = topology != "network"
    assert lines.within(land).sum() == 2 + is_cut and lines.count_geometries().sum() == 3 + is_cut
    assert lines.length.sum() == pytest.approx(shapely.length(streets).sum() - 100 * is_cut, abs=30)
