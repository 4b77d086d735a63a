"""Each export opens in GDAL's own tools with the release's values, types and CRS."""

import csv
import json
import re
import subprocess
import time
import zoneinfo
from datetime import UTC, date, datetime
from importlib import resources
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pyproj
import pytest
import shapely

from privgeo_tasks.common import files
from privgeo_tasks.contract import Column, parse_contract
from privgeo_tasks.errors import InputError
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.release import exports, geoparquet, verification
from privgeo_tasks.release.exports.shapefile import short_names
from tests.support import town
from tests.support.programs import program

FORMATS = ["csv", "flatgeobuf", "geojson", "gpkg", "shapefile"]
SUFFIXES = [".csv", ".fgb", ".geojson", ".gpkg", ".shp"]
MOMENT = datetime(2024, 7, 1, 10, 30, 5, tzinfo=UTC)
COLUMNS = {
    "fid": (Column(type="integer", nullable=True), [2**53, None]),
    "size": (Column(type="number"), [-1234567890.125, 1e-5]),
    "kind": (Column(type="category"), ["[1]", 'Å "b",\nc']),
    "sold": (Column(type="boolean", nullable=True), [True, None]),
    "day": (Column(type="date"), [date(2024, 2, 29), date(1950, 1, 1)]),
    "at": (Column(type="datetime", timezone="Europe/Oslo"), [MOMENT, MOMENT]),
    "clock": (Column(type="datetime"), [datetime(2024, 7, 1, 23, 59)] * 2),
}
POINTS = shapely.points([10.7, 10.8], [59.9, 59.95])


def export(folder, columns=COLUMNS, shapes=POINTS, formats=FORMATS, crs=None, left_out=()):
    contract = parse_contract(town.declared({"output": {"formats": formats, "crs": crs}}), folder)
    kinds = sorted({shape.geom_type for shape in shapes})
    schema = geoparquet.schema({name: column for name, (column, _) in columns.items()}, "EPSG:4326", kinds)
    arrays = {name: pa.array(cells, schema.field(name).type) for name, (_, cells) in columns.items()}
    geoparquet.write(folder / "data.parquet", schema, [arrays | {"geometry": pa.array(shapely.to_wkb(shapes))}])
    found = exports.write(contract, Frame.build(contract, pyproj.CRS(4326)), folder / "data.parquet")
    assert list(found) == list(left_out)
    return folder / "data"


def check(changes):
    contract = parse_contract(town.declared(changes), Path())
    exports.check(contract, Frame.build(contract, pyproj.CRS(4326)))


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    return export(tmp_path_factory.mktemp("exports"), crs="EPSG:25832")


def ogrinfo(path):
    command = [program("ogrinfo", apt="gdal-bin", conda="gdal"), "-al", "-so", path]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not shown.stderr
    return shown.stdout


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_ogrinfo_sees_the_crs_and_the_types(suffix, exported):
    shown = ogrinfo(exported.with_suffix(suffix))
    assert ('GEOGCRS["WGS 84"' if suffix == ".geojson" else 'PROJCRS["ETRS89 / UTM zone 32N"') in shown
    assert "Geometry: Point\nFeature Count: 2" in shown
    types = dict(re.findall(r"^(\w+): (Integer64|Integer|Real|String|DateTime|Date)\b", shown, re.MULTILINE))
    assert [types[name] for name in COLUMNS] == [
        *("Integer64", "Real", "String", "Integer"),
        "DateTime" if suffix == ".fgb" else "Date",
        "String" if suffix == ".shp" else "DateTime",
        "String" if suffix in (".shp", ".gpkg") else "DateTime",
    ]


def test_a_geopackage_passes_gdals_validator(exported):
    ogrinfo_path = program("ogrinfo", apt="gdal-bin", conda="gdal").resolve()
    validator = [ogrinfo_path.with_name("python3"), "-m", "osgeo_utils.samples.validate_gpkg"]  # GDAL's own Python
    command = [*validator, "--extra", "--warning-as-error", exported.with_suffix(".gpkg")]

    result = subprocess.run(command, capture_output=True, text=True, check=False)

    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_values_and_positions_survive(suffix, exported):
    about, table = pyogrio.read_arrow(exported.with_suffix(suffix), datetime_as_string=True)
    first, second = table.sort_by("size").to_pylist()
    for name in ("fid", "size", "kind", "sold"):
        assert [first[name], second[name]] == COLUMNS[name][1]
    assert str(first["day"]).startswith("2024-02-29")
    assert datetime.fromisoformat(first["at"]) == MOMENT
    assert first["clock"].startswith("2024-07-01T23:59:00")
    place = shapely.from_wkb(first[table.column_names[-1]])
    back = pyproj.Transformer.from_crs(about["crs"], 4326, always_xy=True).transform(place.x, place.y)
    assert back == pytest.approx((10.7, 59.9), abs=1e-8)


@pytest.mark.parametrize("suffix", [".fgb", ".geojson", ".gpkg", ".shp.xml"])
def test_metadata_says_that_it_is_synthetic(suffix, exported):
    assert b"synthetic" in exported.with_suffix(suffix).read_bytes()


def test_the_bytes_do_not_depend_on_the_clock_or_the_folder(exported, tmp_path):
    time.sleep(0.01)
    export(tmp_path, crs="EPSG:25832")
    assert files.digest_folder(tmp_path) == files.digest_folder(exported.parent)
    assert exported.with_suffix(".dbf").read_bytes()[1:4] == bytes([70, 1, 1])


def test_polygons_keep_their_shape_and_geojson_follows_rfc_7946(tmp_path):
    clockwise = shapely.box(10.7, 59.9, 10.8, 59.95, ccw=False)
    shapes = [clockwise, shapely.MultiPolygon([clockwise, shapely.box(10.61, 59.9, 10.62, 59.91)])]
    data = export(tmp_path, {}, shapes)
    for suffix in SUFFIXES:
        read = sorted(pyogrio.read_dataframe(data.with_suffix(suffix)).geometry, key=shapely.area)
        assert shapely.equals(read, shapes).all()
    assert "Feature Count: 2" in ogrinfo(data.with_suffix(".csv"))
    collection = json.loads(data.with_suffix(".geojson").read_text("utf-8"))
    assert "crs" not in collection
    assert shapely.LinearRing(collection["features"][0]["geometry"]["coordinates"][0][0]).is_ccw


def test_geojson_is_cut_at_the_antimeridian(tmp_path):
    data = export(tmp_path, {}, [shapely.box(179, -17, 181, -16)], ["geojson"])
    (read,) = pyogrio.read_dataframe(data.with_suffix(".geojson")).geometry
    assert sorted(part.bounds for part in read.geoms) == [(-180, -17, -179, -16), (179, -17, 180, -16)]


@pytest.mark.parametrize("suffix", [".fgb", ".geojson", ".gpkg"])
def test_no_name_makes_gdal_take_a_column_for_its_own(suffix, tmp_path):
    names = ["OGC_FID", "fid", "geom", "wkb_geometry", 'a"b; --', "<b>"]
    data = export(tmp_path, {name: (Column(type="integer"), [7, 7]) for name in names})
    names[0] = "ogc_fid"
    assert pyogrio.read_dataframe(data.with_suffix(suffix))[names].to_numpy().tolist() == [[7] * len(names)] * 2


def test_a_shapefile_merges_no_columns_and_records_their_names(tmp_path):
    names = ["population_2020", "population_2021", "Population", "größe über all", "a b", "a_b"]
    assert list(short_names(names).values()) == ["populati_2", "populati_3", "Population", "größe_ü", "a_b_2", "a_b"]
    data = export(tmp_path, {name: (Column(type="integer"), [at, at]) for at, name in enumerate(names)})
    row = pyogrio.read_dataframe(data.with_suffix(".shp")).iloc[0]
    listed = ElementTree.parse(data.with_suffix(".shp.xml")).iter("attr")
    assert {column.findtext("attalias"): row[column.findtext("attrlabl")] for column in listed} == {
        name: at for at, name in enumerate(names)
    }


@pytest.mark.parametrize("cells", [["é" * 128, "a"], [" a", "a"], [1e30, 0.0], [1e-20, 2e-20]])
def test_a_shapefile_cuts_no_value(cells, tmp_path):
    found = Column(type="category" if isinstance(cells[0], str) else "number")
    export(tmp_path, {"v.w": (found, cells)}, formats=["csv", "shapefile"], left_out=["shapefile"])
    assert sorted(path.suffix for path in tmp_path.glob("data*")) == [".csv", ".csvt", ".parquet", ".prj"]

    declared = {"type": found.type, **({"values": cells} if found.type == "category" else {"bounds": sorted(cells)})}
    with pytest.raises(InputError, match=r"column 'v'.*gpkg"):
        check({"columns.v": declared, "output.formats": ["shp"]})


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"output": {"formats": ["shp"], "crs": "+proj=ob_tran +o_proj=longlat +o_lat_p=30 +datum=WGS84"}}, "CRS"),
        ({"output.formats": ["gpkg"], "columns.kind.values": ["a\0b", "a"]}, "NUL"),
        ({"output.formats": ["shp"], "columns.a\1b": {"type": "boolean"}}, "control character"),
    ],
)
def test_what_the_contract_shows_would_be_lost_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        check(changes)


def test_columns_of_every_type_pass_the_check_with_or_without_a_domain():
    columns = {kind: {"type": kind} for kind in ("integer", "number", "category", "boolean", "date", "datetime")}
    columns["ever"] = {"type": "datetime", "bounds": ["0001-01-01", "9999-12-31"], "timezone": "America/Lima"}
    check({"columns": columns, "output.formats": FORMATS})


@pytest.mark.parametrize("name", ["new!", "a?b#c", "a%20b;c", "a.zip"])
def test_any_folder_gets_the_same_files(name, exported, tmp_path):
    export(tmp_path / name, crs="EPSG:25832")
    assert files.digest_folder(tmp_path / name) == files.digest_folder(exported.parent)


def test_a_zone_that_the_system_lacks_keeps_its_offset(tmp_path):
    (tmp_path / "zones" / "Town").mkdir(parents=True)
    oslo = resources.files("tzdata") / "zoneinfo" / "Europe" / "Oslo"
    (tmp_path / "zones" / "Town" / "Hall").write_bytes(oslo.read_bytes())
    zoneinfo.reset_tzpath([tmp_path / "zones"])
    try:
        columns = {"at": (Column(type="datetime", timezone="Town/Hall", nullable=True), [MOMENT, None])}
        data = export(tmp_path, columns)
    finally:
        zoneinfo.reset_tzpath()
    assert data.with_suffix(".csv").read_text().splitlines()[1:] == [
        '10.7,59.9,"2024-07-01T12:30:05+02:00"',
        "10.8,59.95,",
    ]
    assert b"2024-07-01T12:30:05+02:00" in data.with_suffix(".dbf").read_bytes()


def test_a_failure_of_gdal_leaves_no_part_of_its_format_and_names_no_folder(tmp_path, monkeypatch):
    def too_large(reader, path, **options):
        path.write_bytes(b"half")
        raise pyogrio.errors.DataLayerError(f"2GB file size limit reached for {path}.")

    contract = parse_contract(town.declared({"output.formats": ["shp"]}), tmp_path)
    data = export(tmp_path, formats=[]).with_suffix(".parquet")
    monkeypatch.setattr(pyogrio, "write_arrow", too_large)

    left_out = exports.write(contract, Frame.build(contract, pyproj.CRS(4326)), data)

    assert "limit reached for data.shp." in left_out["shapefile"]
    assert list(tmp_path.rglob("data*")) == [data]


@pytest.mark.slow
def test_an_export_that_fails_late_does_not_cost_the_release(tmp_path, home):
    def history():
        with Ledger.of(home) as ledger:
            return ledger.history("town")

    table = town.records().drop_columns("kind").append_column("kind", pa.array(["x" * 300, "short"] * 3000))
    contract = town.write(tmp_path, {"columns.kind.values": None, "output.formats": ["shp", "gpkg"]}, table)

    result = town.privgeo("run", contract)

    release = home.releases / "town" / "all"
    assert result.returncode == 0
    assert "The shapefile copy was left out" in result.stderr
    assert {path.suffix for path in release.glob("data.*")} == {".parquet", ".gpkg"}
    assert "x" * 300 in pyogrio.read_arrow(release / "data.gpkg")[1]["kind"].to_pylist()
    assert verification.faults(release) == []
    before = history(), release.stat().st_ino
    town.release(contract)
    assert (history(), release.stat().st_ino) == before


def test_no_text_in_a_csv_runs_as_a_formula(tmp_path):
    cells = ["=1+1", "+A1", "-1+A1", "@SUM(A1)", "\t=1", " =1", "-1", "a=1"]
    columns = {"=name": (Column(type="category"), cells), "Longitude": (Column(type="number"), [-1.5] * len(cells))}
    data = export(tmp_path, columns, np.repeat(POINTS[0], len(cells)), ["csv"])
    with data.with_suffix(".csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["longitude_2", "latitude", "'=name", "Longitude"]
    assert [row[2] for row in rows] == [*(f"'{cell}" for cell in cells[:-2]), "-1", "a=1"]
    assert rows[0][3] == "-1.5"


def test_the_geoparquet_metadata_follows_its_specification(exported):
    geo = json.loads(pq.read_schema(exported.with_suffix(".parquet")).metadata[b"geo"])
    column = geo["columns"][geo["primary_column"]]
    assert (geo["version"], column["encoding"], column["geometry_types"]) == ("1.1.0", "WKB", ["Point"])
    projjson = files.read_json(Path(pyproj.datadir.get_data_dir(), "projjson.schema.json"))
    jsonschema.Draft7Validator(projjson).validate(column["crs"])


@pytest.mark.slow
def test_formats_can_be_added_to_a_finished_release_for_free(tmp_path, home):
    def charged():
        with Ledger(home.ledger_url) as ledger:
            return ledger.booking(job).measurements

    job = town.release(town.write(tmp_path))
    before, spent = files.digest_folder(job.release), charged()
    town.release(town.write(tmp_path, {"output.formats": ["GeoPackage", "csv"]}))
    after = files.digest_folder(job.release)
    assert after.keys() - before.keys() == {"data.gpkg", "data.csv", "data.csvt", "data.prj"}
    assert after["data.parquet"] == before["data.parquet"]
    assert files.read_json(job.release / "certificate.json")["sha256"]["data.gpkg"] == after["data.gpkg"]
    assert charged() == spent
