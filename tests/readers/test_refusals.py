"""Bad input names its cause, quotes no record where a log would keep it, and spends nothing."""

import json
import socket
import sqlite3
import sys
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from privgeo_tasks import cli
from privgeo_tasks.errors import InputError
from privgeo_tasks.ledger import Ledger
from privgeo_tasks.readers import archive
from tests.support import formats, town
from tests.support.formats import XY, ingest

HEADER = "lon,lat,price,size,kind\n"
ROW = "10.7,59.9,777,50,NO\n"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"source.path": "gone.parquet"}, "no such file"),
        ({"source.crs": None}, "Add source.crs"),
        ({"columns.prise": {"type": "integer"}}, "no column 'prise'.\nDid you mean 'price'?"),
        ({"source.x": "lat", "source.y": "lon"}, "look swapped"),
        ({"extent": [0, 0, 1, 1]}, "No record lies in the extent"),
        ({"privacy.epsilom": 1}, "privacy.epsilom: unknown key; did you mean `epsilon`?"),
        ({"columns.kind.values": ["NO"]}, "columns.kind: over 5% of the values are not listed under `values`"),
        ({"source.x": None, "source.y": None}, "has no geometry"),
        ({"output.crs": "EPSG:0"}, "output.crs is not a CRS"),
    ],
)
def test_run_exits_2_with_the_cause_and_no_charge(changes, cause, tmp_path, home, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["privgeo", "run", str(town.write(tmp_path, changes, town.records(200)))])
    with pytest.raises(SystemExit) as stopped:
        cli.main()
    assert stopped.value.code == 2
    assert cause in capsys.readouterr().err
    with Ledger(home.ledger_url) as ledger:
        assert ledger.account("town") is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        (HEADER, "holds no records"),
        (HEADER.strip(), "holds no records"),
        (ROW * 9, "no column 'lon'"),
        (HEADER + '"10,7","59,9",777,50,NO\n', r"source.x and source.y \(lon, lat\).*source.decimal"),
        (HEADER + '10.7,59.9,"1,777",50,NO\n' + ROW * 99, "columns.price.*source.decimal"),
        (HEADER.replace(",", ";") + "10,7;59,9;1.777;50;NO\n", "'price'.*source.decimal"),
        (HEADER.replace(",", ";") + "10.7;59.9;1,777;50;NO\n", "'price'.*source.decimal"),
        (HEADER + "10.7,59.9,777 kr,50,NO\n", "columns.price.*not of type integer"),
        (HEADER + "10.7,59.9,NA,777,NO\n", "columns.price.*nullable"),
        (HEADER + "10.7,59.9,1,777,50,NO\n" + ROW, "more fields"),
        (HEADER + ROW * 99 + '10.7,59.9,777,50,"NO\n' + ROW * 99, "quote that is not closed"),
        (HEADER.replace("size", "price") + ROW, "more than one column 'price'"),
        (HEADER + ",,777,50,NO\n", "No record has a location"),
    ],
)
def test_a_csv_that_would_be_misread_is_refused(text, cause, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=cause) as refusal:
        ingest(tmp_path, {"path": "a.csv", **XY})
    assert "777" not in refusal.value.message


def test_dates_need_a_declared_order_even_where_other_rows_show_it(tmp_path):
    (tmp_path / "a.csv").write_text("lon,lat,day\n10.7,59.9,03/04/2021\n10.7,59.9,25/04/2021\n")
    with pytest.raises(InputError, match=r"columns.day.*source.date_order"):
        ingest(tmp_path, {"path": "a.csv", **XY}, {"columns": {"day": {"type": "date"}}})


def test_the_date_order_of_a_time_column_belongs_to_the_account(tmp_path):
    changes = {"time": {"column": "day", "timezone": "UTC"}, "source.date_order": "day-first"}
    assert town.job(town.write(tmp_path, changes), all_time=True).contract.neighbours()["source.date_order"]
    del changes["time"]
    assert "source.date_order" not in town.job(town.write(tmp_path, changes)).contract.neighbours()


@pytest.mark.parametrize(("encoding", "clean_rows"), [("cp1252", 0), ("cp1252", 5000), ("utf-16", 0), ("utf-16-le", 0)])
def test_another_encoding_is_named_not_guessed(encoding, clean_rows, tmp_path):
    (tmp_path / "a.csv").write_text(HEADER + ROW * clean_rows + ROW.replace("NO", "NÖ"), encoding)
    with pytest.raises(InputError, match=r"source\.encoding"):
        ingest(tmp_path, {"path": "a.csv", **XY})


@pytest.mark.parametrize("form", [form for form in formats.FORMS if "csv" not in form.__name__] + [formats.zipped_csv])
def test_a_file_that_is_cut_short_is_refused(form, tmp_path):
    source = form(town.records(200), tmp_path)
    path = tmp_path / source["path"]
    path = next(path.glob("kind=*/*")) if path.is_dir() else path
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3 + 1])
    with pytest.raises(InputError, match="damaged"):
        ingest(tmp_path, source)


def test_layers_sheets_and_zipped_files_are_not_guessed(tmp_path):
    table = town.records(5)
    formats.geopackage_layer(table, tmp_path)
    formats.save_workbook(tmp_path / "a.xlsx", dict.fromkeys(["other", "sales"], formats.rows_of(table)))
    formats.save_zip(tmp_path / "a.zip", {"other.csv": HEADER + ROW, "sales.csv": HEADER + ROW * 5})
    for source in ({"path": "a.gpkg"}, {"path": "a.xlsx", **XY}, {"path": "a.zip", **XY}):
        with pytest.raises(InputError, match=r"source.layer.*other.*sales"):
            ingest(tmp_path, source)
        assert ingest(tmp_path, source | {"layer": "sales"})[1].kept == 5


def test_a_shapefile_needs_its_other_parts(tmp_path):
    source = formats.shapefile(town.records(5), tmp_path)
    (tmp_path / "a.prj").unlink()
    with pytest.raises(InputError, match=r"Add source\.crs"):
        ingest(tmp_path, source)
    (tmp_path / "a.dbf").unlink()
    with pytest.raises(InputError, match=r"\.dbf file is not beside it"):
        ingest(tmp_path, source)


def test_malformed_geometry_is_refused_unless_stray(tmp_path):
    features = formats.as_features(town.records(30).drop_columns("day"))
    features[0]["geometry"], features[1]["geometry"]["coordinates"] = None, ["east", "north"]
    (tmp_path / "a.json").write_text(json.dumps({"features": features}))
    assert ingest(tmp_path, {"path": "a.json"})[1].kept == 28
    (tmp_path / "a.json").write_text(json.dumps({"features": features[:5]}))
    with pytest.raises(InputError, match="geometry that breaks its format"):
        ingest(tmp_path, {"path": "a.json"})
    (tmp_path / "a.csv").write_text("geometry\nPOINT (10.7 59.9)\nMain Street 7\n")
    with pytest.raises(InputError, match="neither WKT nor WKB in 'geometry'"):
        ingest(tmp_path, {"path": "a.csv", "crs": "EPSG:4326"}, {"columns": {}})


def test_a_column_of_lists_is_refused(tmp_path):
    pq.write_table(pa.table({"lon": [10.7], "lat": [59.9], "tags": [["a"]]}), tmp_path / "a.parquet")
    with pytest.raises(InputError, match="'tags' holds lists"):
        ingest(tmp_path, {"path": "a.parquet", **XY}, {"columns": {"tags": {"type": "category"}}})


def test_input_past_a_limit_is_refused(tmp_path, monkeypatch):
    depth = 100_000
    (tmp_path / "a.csv").write_text(f"wkt\n{'GEOMETRYCOLLECTION (' * depth}POINT (1 2){')' * depth}")
    (tmp_path / "a.json").write_text('{"type": "FeatureCollection", "features": ' + "[" * depth)
    formats.save_zip(tmp_path / "a.zip", {"a.csv": HEADER + ROW * 99})
    monkeypatch.setattr(archive, "MAX_UNZIPPED_BYTES", 1000)
    for name in ("a.csv", "a.json", "a.zip"):
        with pytest.raises(InputError, match=r"the limit|damaged"):
            ingest(tmp_path, {"path": name, "crs": "EPSG:4326"}, {"columns": {}})


@pytest.fixture
def url(monkeypatch):
    """Of a loopback server, which nothing may call."""
    monkeypatch.setenv("GDAL_HTTP_TIMEOUT", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield f"http://127.0.0.1:{server.getsockname()[1]}/a.geojson"
        with pytest.raises(BlockingIOError):
            server.accept()


def vrt(target):
    layer = f'<OGRVRTLayer name="a"><SrcDataSource>{target}</SrcDataSource></OGRVRTLayer>'
    return f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>"


@pytest.mark.parametrize("form", ["{}", "/vsicurl/{}", "GeoJSON:{}", "zip+{}", "/vsizip/a.zip/a.shp", "//vsimem/a.shp"])
def test_no_url_or_vsi_path_is_read(form, url, tmp_path):
    with pytest.raises(InputError, match=r"local file|no such file"):
        ingest(tmp_path, {"path": form.format(url)})


@pytest.mark.parametrize("suffix", [".vrt", ".shp", ".gpkg", ".fgb", ".geojson", ".json", ".kml", ".csv", ".xlsx"])
@pytest.mark.parametrize("zipped", [False, True])
def test_no_vrt_is_read_whatever_its_name(suffix, zipped, url, tmp_path):
    members = {"a.shx": "", "a.dbf": "", f"a{suffix}": vrt(f"/vsicurl/{url}")}
    formats.save_zip(tmp_path / "a.zip", members)
    for name, content in members.items():
        (tmp_path / name).write_text(content)
    with pytest.raises(InputError):
        ingest(tmp_path, {"path": "a.zip" if zipped else f"a{suffix}"})


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("start", [b"\0\0\x27\x0a", b"fgb\x03fgb\x01\x10\0"])
def test_no_vrt_is_read_behind_a_true_signature(start, url, tmp_path):
    name = "a.fgb" if start.startswith(b"fgb") else "a.shp"
    for part in (name, "a.shx", "a.dbf"):
        (tmp_path / part).write_bytes(start + vrt(f"/vsicurl/{url}").encode())
    with pytest.raises(InputError):
        ingest(tmp_path, {"path": name})


def test_a_plain_sqlite_file_is_no_geopackage(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.gpkg")) as database:
        database.execute("CREATE TABLE a (lon, lat)")
    with pytest.raises(InputError, match="not what its name says"):
        ingest(tmp_path, {"path": "a.gpkg", **XY})


def test_a_crs_that_is_a_link_is_not_fetched(url, tmp_path):
    crs = {"type": "link", "properties": {"href": url, "type": "proj4"}}
    collection = {"type": "FeatureCollection", "crs": crs, "features": formats.as_features(town.records(3))}
    (tmp_path / "a.geojson").write_text(json.dumps(collection, default=str))
    with pytest.raises(InputError, match=r"Add source\.crs"):
        ingest(tmp_path, {"path": "a.geojson"})


def test_gdal_never_gets_a_path_that_it_would_split(tmp_path):
    (tmp_path / "wow!").mkdir()
    formats.shapefile(town.records(5), tmp_path)
    for path in list(tmp_path.glob("a.*")):
        path.rename(tmp_path / "wow!" / path.name)
    with pytest.raises(InputError, match="no `!`"):
        ingest(tmp_path, {"path": "wow!/a.shp"})
