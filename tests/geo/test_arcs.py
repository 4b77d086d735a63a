"""Under `displace`, every arc becomes the same number of segments, whatever its sweep."""

import json
import math
import struct
from contextlib import closing

import numpy as np
import psycopg2
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely

from privgeo_tasks.geo import arcs
from tests.support import town
from tests.support.postgis import PostGIS

VERTICES = arcs.SEGMENTS_PER_ARC + 1
UTM = "EPSG:25832"


def curve(kind, points):
    return struct.pack("<BII", 1, kind, len(points)) + np.array(points, "<f8").tobytes()


def holding(kind, *members):
    return struct.pack("<BII", 1, kind, len(members)) + b"".join(members)


def arc(degrees, radius=1.0, centre=(0, 0)):
    angles = np.radians([0, degrees / 2, degrees])
    return curve(arcs.ARCS, centre + radius * np.column_stack([np.cos(angles), np.sin(angles)]))


def straightened(*rows):
    return shapely.from_wkb(arcs.straightened(pa.array(rows, pa.binary())).to_numpy(zero_copy_only=False))


@pytest.mark.parametrize("degrees", [0.001, 10, -90, 180, 350])
def test_an_arc_lies_on_its_circle_with_the_same_number_of_vertices(degrees):
    xy = shapely.get_coordinates(straightened(arc(degrees)))
    angles = np.radians(np.linspace(0, degrees, VERTICES))
    assert xy == pytest.approx(np.column_stack([np.cos(angles), np.sin(angles)]), abs=1e-9)


def test_a_flat_arc_and_a_whole_circle_are_no_exception():
    flat, circle = straightened(curve(8, [(0, 0), (1, 0), (5, 0)]), curve(8, [(1, 0), (-1, 0), (1, 0)]))
    assert shapely.get_num_points([flat, circle]).tolist() == [VERTICES] * 2
    assert flat.length == pytest.approx(5) and circle.length == pytest.approx(math.tau, rel=0.01)


def test_an_arc_drawn_both_ways_has_the_very_same_vertices():
    points = np.random.default_rng(0).normal(size=(3, 2))
    there, back = straightened(curve(8, points), curve(8, points[::-1]))
    assert there.equals_exact(back.reverse(), 0)


def test_curves_of_every_type_keep_their_parts_and_lose_z():
    top = curve(1008, [(-1, 0, 7), (0, 1, 7), (1, 0, 7)])
    ring = holding(arcs.COMPOUND_CURVE, top, curve(2, [(1, 0), (-1, 0)]))
    half_disc, square = holding(arcs.CURVE_POLYGON, ring), shapely.box(2, 2, 3, 3)
    rows = [half_disc, holding(arcs.MULTI_SURFACE, half_disc, square.wkb), holding(arcs.MULTI_CURVE, ring, top)]
    *shapes, plain, missing = straightened(*rows, square.wkb, None)
    assert [shape.geom_type for shape in shapes] == ["Polygon", "MultiPolygon", "MultiLineString"]
    assert shapely.area(shapes) == pytest.approx([math.pi / 2, math.pi / 2 + 1, 0], rel=0.01)
    assert plain == square and missing is None and not shapely.has_z(shapes).any()


@pytest.mark.parametrize(
    "row",
    [arc(90)[:-1], curve(8, [(0, 0), (1, 1)]), b"\x01\x09\0\0\0\x01\0\0\0" * 9999, b"\x01\x0b\0\0\0\xff\xff\xff\xff"],
)
def test_a_damaged_curve_is_unreadable(row):
    assert straightened(row).tolist() == [None]


@pytest.mark.parametrize("name", ["bends.gpkg", "bends.fgb"])
def test_no_displaced_arc_shows_its_sweep_in_its_vertex_count(name, tmp_path):
    bends = [arc(degrees, 300, (597_000 + 10 * degrees, 6_643_000)) for degrees in (10, 45, 170, 300)]
    pyogrio.write_arrow(pa.table({"g": bends}), tmp_path / name, geometry_name="g", geometry_type="Unknown", crs=UTM)
    assert released_vertex_counts({"path": name}, tmp_path) == [VERTICES] * len(bends)


def released_vertex_counts(source, folder):
    changes = {"source": source, "columns": {}, "geometry": {"method": "displace", "radius_m": 0.001}}
    (folder / "bends.yaml").write_text(json.dumps(town.declared(changes)))
    written = pq.read_table(town.release(folder / "bends.yaml").release / "data.parquet")["geometry"]
    return shapely.get_num_points(shapely.from_wkb(written.to_numpy())).tolist()


@pytest.mark.slow
@pytest.mark.xdist_group("postgis")
def test_nor_does_one_from_postgis(tmp_path, monkeypatch):
    server = PostGIS()
    try:
        monkeypatch.setenv("PRIVGEO_SOURCE_URL", url := server.new_database())
        with closing(psycopg2.connect(url)) as connection, connection, connection.cursor() as cursor:
            cursor.execute("CREATE EXTENSION postgis; CREATE TABLE bends (geom geometry(CircularString, 25832))")
            for degrees in (10, 170):
                bend = arc(degrees, 300, (597_000, 6_643_000))
                cursor.execute("INSERT INTO bends VALUES (ST_GeomFromWKB(%s, 25832))", [bend])
        assert released_vertex_counts({"table": "bends"}, tmp_path) == [VERTICES] * 2
    finally:
        server.remove()
