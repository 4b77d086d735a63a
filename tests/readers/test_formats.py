"""Every format gives the same records, and no row changes how another is read."""

import json
import math
from datetime import datetime
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio.raw
import pytest
import shapely

from privgeo_tasks.contract.source import Source
from privgeo_tasks.readers.opening import open_layer
from tests.support import formats, town
from tests.support.formats import XY, ingest, stored_rows

WITH_DAY = {"columns.day": {"type": "date", "bounds": ["2024-01-01", "2024-12-31"]}}
BY_OWNER = {"privacy.unit": {"column": "owner", "max_records": 2}}
PLACE = {"type": "Point", "coordinates": [10.7, 59.9]}


def shapes_in(path):
    layer = open_layer(path, Source(path=str(path)))
    return [
        shapely.from_wkb(wkb) for batch in layer.batches([layer.geometry]) for wkb in batch[layer.geometry].tolist()
    ]


@pytest.mark.parametrize("form", formats.FORMS)
def test_every_form_gives_the_same_records(form, tmp_path):
    table = town.records(300)
    pq.write_table(table, tmp_path / "clean.parquet")
    clean, clean_tally = ingest(tmp_path, {"path": "clean.parquet", **XY}, WITH_DAY | BY_OWNER)
    snapshot, tally = ingest(tmp_path, form(table, tmp_path), WITH_DAY | BY_OWNER)
    assert snapshot.fingerprints == clean.fingerprints
    assert tally.lines() == clean_tally.lines()


@pytest.mark.slow
def test_the_same_records_give_the_same_bytes(tmp_path):
    releases = set()
    for form in (formats.european_csv, formats.workbook, formats.partitioned_folder, formats.zipped_shapefile):
        folder = tmp_path / form.__name__
        home = town.new_home(folder / "home")
        job = town.release(town.write(folder, {"source": form(town.records(4000), folder)}), home)
        releases.add((job.release / "data.parquet").read_bytes())
    assert len(releases) == 1


def save_features(folder, properties):
    features = [{"type": "Feature", "geometry": PLACE, "properties": each} for each in properties]
    (folder / "a.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return {"path": "a.geojson"}


def save_cells(folder, properties):
    rows = [[10.7, 59.9, *each.values()] for each in properties]
    formats.save_workbook(folder / "a.xlsx", {"a": [["lon", "lat", "v"], *rows]})
    return {"path": "a.xlsx", **XY}


@pytest.mark.parametrize("save", [save_features, save_cells])
@pytest.mark.parametrize("decimal", ["point", "comma"])
@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        ({"type": "number"}, 1.234, 1.234),
        ({"type": "category"}, 123456789012345, "123456789012345"),
        ({"type": "category"}, True, "true"),
        ({"type": "category"}, "2024-01-02T10:00:00+02:00", "2024-01-02T10:00:00+02:00"),
        ({"type": "datetime"}, "1970-01-01T02:00:00", 7200),
    ],
)
def test_an_odd_value_changes_no_other(save, decimal, column, value, expected, tmp_path):
    for odd in (value, "text", 0.5, "1970-01-01T00:00:00+05:00"):
        source = save(tmp_path, [{"v": odd}, *[{"v": value}] * 20]) | {"decimal": decimal}
        snapshot, _ = ingest(tmp_path, source, {"columns": {"v": column}})
        assert stored_rows(snapshot)[1:] == [[expected]] * 20


def test_each_feature_spells_its_own_properties(tmp_path):
    source = save_features(tmp_path, [{"v": 1}, {"V": 2}, {"V": 0, "v": 3}, {"other": 4}, None])
    snapshot, _ = ingest(tmp_path, source, {"columns": {"v": {"type": "number", "nullable": True}}})
    read = [value for (value,) in stored_rows(snapshot)]
    assert read[:3] == [1, 2, 3]
    assert all(map(math.isnan, read[3:]))


def test_a_workbook_keeps_times_of_day(tmp_path):
    source = save_cells(tmp_path, [{"v": datetime(1970, 1, 2, 0, 1, 5)}, {"v": datetime(1970, 1, 3)}])
    snapshot, _ = ingest(tmp_path, source, {"columns": {"v": {"type": "datetime"}}})
    assert stored_rows(snapshot) == [[86_465], [172_800]]


@pytest.mark.parametrize(
    "wkt",
    [
        "MULTIPOINT (1 2, 3 4)",
        "LINESTRING Z (0 0 5, 1 1 5)",
        "MULTILINESTRING ((0 0, 1 1), (2 2, 3 3))",
        "POLYGON ((0 0, 9 0, 9 9, 0 0), (5 1, 8 4, 8 1, 5 1))",
        "MULTIPOLYGON (((0 0, 1 0, 1 1, 0 0)), ((5 5, 6 5, 6 6, 5 5)))",
        "GEOMETRYCOLLECTION (POINT (1 2), LINESTRING (0 0, 1 1))",
    ],
)
def test_shapes_come_alike_from_geojson_and_wkt(wkt, tmp_path):
    shape = shapely.from_wkt(wkt)
    (tmp_path / "a.json").write_text(json.dumps({"type": "Feature", "geometry": shape.__geo_interface__}))
    (tmp_path / "a.csv").write_text(f'geometry\n"{wkt}"')
    assert shapes_in(tmp_path / "a.json") == shapes_in(tmp_path / "a.csv") == [shapely.force_2d(shape)]


def test_kml_gives_polygons_with_their_holes_and_data(tmp_path):
    ring = "<{0}BoundaryIs><LinearRing><coordinates>{1}</coordinates></LinearRing></{0}BoundaryIs>".format
    (tmp_path / "a.kml").write_text(
        '<kml xmlns="http://www.opengis.net/kml/2.2"><Folder><Placemark><name>North</name>'
        '<ExtendedData><Data name="ward"><value>07</value></Data></ExtendedData><MultiGeometry>'
        "<Point><coordinates>1,1</coordinates></Point>"
        f"<Polygon>{ring('inner', '5,1 8,4 8,1 5,1')}{ring('outer', '0,0,0 9,0,0 9,9,0 0,0,0')}</Polygon>"
        "</MultiGeometry></Placemark></Folder></kml>"
    )
    assert [shape.area for shape in shapes_in(tmp_path / "a.kml")] == [36]
    (batch,) = open_layer(tmp_path / "a.kml", Source(path="a.kml")).batches(["name", "ward"])
    assert batch.to_pylist() == [{"name": "North", "ward": "07"}]


def test_topojson_joins_its_arcs(tmp_path):
    members = [{"type": "Polygon", "arcs": [[0, -2]]}, {"type": "Point", "coordinates": [1, 1]}, {"type": None}]
    topology = {
        "transform": {"scale": [2, 1], "translate": [10, 50]},
        "arcs": [[[0, 0], [1, 0], [0, 1]], [[0, 0], [1, 1]]],
        "objects": {"wards": {"type": "GeometryCollection", "geometries": members}},
    }
    (tmp_path / "a.topojson").write_text(json.dumps(topology))
    expected = shapely.from_wkt(["POLYGON ((10 50, 12 50, 12 51, 10 50))", "POINT (12 51)", None])
    assert shapes_in(tmp_path / "a.topojson") == expected.tolist()


def test_arcs_become_segments(tmp_path):
    arc = b"\x01\x08\0\0\0" + shapely.from_wkt("LINESTRING (-1 0, 0 1, 1 0)").wkb[5:]
    table = pa.table({"g": [shapely.from_wkt("LINESTRING (0 0, 2 0)").wkb, arc]})
    pyogrio.write_arrow(table, tmp_path / "a.gpkg", geometry_name="g", geometry_type="Unknown", crs="EPSG:4326")
    assert shapely.length(shapes_in(tmp_path / "a.gpkg")) == pytest.approx([2, math.pi], rel=1e-3)


def test_a_shapefile_is_read_in_the_encoding_that_it_or_the_contract_names(tmp_path):
    table = pa.table({"lon": [10.7], "lat": [59.9], "kind": ["Grünerløkka"]})
    formats.save_with_gdal(table, tmp_path / "a.shp")
    changes = {"columns": {"kind": {"type": "category"}}}
    assert stored_rows(ingest(tmp_path, {"path": "a.shp"}, changes)[0]) == [["Grünerløkka"]]
    (tmp_path / "a.cpg").unlink()
    assert stored_rows(ingest(tmp_path, {"path": "a.shp"}, changes)[0]) == [["Grünerløkka"]]
    dbf = tmp_path / "a.dbf"
    dbf.write_bytes(dbf.read_bytes().replace("Grünerløkka".encode(), "Grünerløkka  ".encode("cp1252")))
    assert stored_rows(ingest(tmp_path, {"path": "a.shp", "encoding": "cp1252"}, changes)[0]) == [["Grünerløkka"]]


@pytest.mark.parametrize(("header_end", "row_end"), [("", ","), (",note", ""), (",,", " ")])
def test_empty_fields_at_the_end_of_a_line_do_not_matter(header_end, row_end, tmp_path):
    (tmp_path / "a.csv").write_text(f'lon,lat,v{header_end}\n10.7,59.9,"a,b"{row_end}\n10.7,59.9,c{row_end}\n')
    snapshot, _ = ingest(tmp_path, {"path": "a.csv", **XY}, {"columns": {"v": {"type": "category"}}})
    assert stored_rows(snapshot) == [["a,b"], ["c"]]


def test_no_record_can_pass_for_the_header(tmp_path):
    (tmp_path / "a.csv").write_text("lon,lat,v\n10.7,59.9,a;lon;lat;v;b\n10.7,59.9,c\n")
    assert ingest(tmp_path, {"path": "a.csv", **XY}, {"columns": {}})[1].kept == 2


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array([UUID(int=1).bytes], pa.uuid()), "0" * 31 + "1"),
        (pa.array([b"a"]), "a"),
        (pa.array(["a"], pa.string_view()), "a"),
        (pa.array([1.5], pa.float16()), "1.5"),
        (pa.array([60], pa.time32("s")), "00:01:00.000"),
    ],
)
def test_rarer_parquet_types_are_read_as_text(array, expected, tmp_path):
    pq.write_table(
        pa.table({"lon": [10.7, 0], "lat": [59.9, 0], "v": pa.concat_arrays([array] * 2)}), tmp_path / "a.parquet"
    )
    snapshot, _ = ingest(tmp_path, {"path": "a.parquet", **XY}, {"columns": {"v": {"type": "category"}}})
    assert stored_rows(snapshot) == [[expected]]


def test_stray_rows_and_values_are_counted_and_the_rest_is_used(tmp_path):
    header, *rows = formats.rows_of(town.records(100))
    rows[0][2], rows[1][2], rows[2][2], rows[3][0], rows[4][6] = "ask", "N/A", 5000, "east", "two\nlines"
    (tmp_path / "a.csv").write_text(formats.as_csv([header, *rows, [*rows[5], "more"]]))
    _, tally = ingest(tmp_path, {"path": "a.csv", **XY})
    assert tally.lines()[:2] == ["101 records read, 99 used", "2 dropped: no readable location"]
    assert +tally.columns["price"].counts == {"unreadable": 1, "missing": 1, "clamped": 1}
    assert tally.columns["price"].examples == ["ask"]
