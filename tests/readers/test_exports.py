"""Files as portals and desktop tools export them."""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing, nullcontext
from datetime import datetime

import geopandas
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from pyarrow import feather, orc
from pyproj import CRS

from privgeo_tasks.commands.first_contract import first_contract
from privgeo_tasks.contract import Column, Window
from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError
from privgeo_tasks.pipeline import runner
from privgeo_tasks.readers import delimited
from tests.readers.test_refusals import url, vrt  # noqa: F401
from tests.support import formats, town
from tests.support.formats import XY, ingest, stored_rows

RECORDS = [{"lon": 10.7, "lat": 59.9, "v": "a"}, {"lon": 10.8, "lat": 59.95, "v": "b"}]
TABLE = pa.Table.from_pylist(RECORDS)
FRAME = geopandas.GeoDataFrame({"v": ["a", "b"]}, geometry=shapely.points(TABLE["lon"], TABLE["lat"]), crs=4326)
V, NONE, LONLAT = {"columns": {"v": {"type": "category"}}}, {"columns": {}}, {"crs": "EPSG:4326"}


def rows(folder, name, text=None, changes=V, **keys):
    if text is not None:
        (folder / name).write_text(text, "utf-8")
    return stored_rows(ingest(folder, {"path": name, **keys}, changes)[0])


def zipped_geodatabase(path):
    (path.parent / "in").mkdir()
    FRAME.to_file(path.parent / "in" / "a.gdb", driver="OpenFileGDB")
    shutil.make_archive(path.with_suffix(""), "zip", path.parent / "in")


def text(form, start="", end="", between="\n"):
    return lambda path: path.write_text(start + between.join(map(form, RECORDS)) + end, "utf-8")


@pytest.mark.parametrize(
    ("name", "write", "keys"),
    [
        ("a.gdb", lambda path: FRAME.to_file(path, driver="OpenFileGDB"), {}),
        ("a.zip", zipped_geodatabase, {}),
        ("a.zip", lambda path: formats.save_zip(path, {"x/a.json": json.dumps(RECORDS)}), XY),
        ("a.json", text(json.dumps, "[", "]", ","), XY),
        ("a.json", text(json.dumps, '{"n": 2, "data": [', "]}", ","), XY | {"layer": "data"}),
        ("a.jsonl", text(lambda row: json.dumps({"at": row, "v": row["v"]})), LONLAT | {"x": "at.lon", "y": "at.lat"}),
        ("a.dta", lambda path: pd.DataFrame(RECORDS).astype({"v": "category"}).to_stata(path), XY),
        ("a.feather", lambda path: feather.write_feather(TABLE, path), XY),
        ("a.orc", lambda path: orc.write_table(TABLE, path), XY),
        ("a.gpx", text('<wpt lon="{lon}" lat="{lat}"><v>{v}</v></wpt>'.format_map, "<gpx>", "</gpx>"), {}),
        ("a.csv", text('{lon}, {lat}, "{v}"'.format_map, '"lon", "lat", "v"\n'), XY),
        ("a.csv", text('"7 Elm St\n({lat}, {lon})",{v}'.format_map, "geom,v\n"), LONLAT | {"axis_order": "lat-lon"}),
        ("a.csv", text('"{lon},{lat}",{v}'.format_map, "geom,v\n"), LONLAT | {"axis_order": "lon-lat"}),
        ("a.tsv", text('{{"type": "Point", "coordinates": [{lon}, {lat}]}}\t{v}'.format_map, "geom\tv\n"), LONLAT),
        ("a.csv", text("SRID=4326;POINT({lon} {lat}),{v}".format_map, "geom,v\n"), LONLAT),
    ],
)
def test_each_export_gives_the_same_records(name, write, keys, tmp_path):
    pq.write_table(TABLE, tmp_path / "clean.parquet")
    clean = ingest(tmp_path, {"path": "clean.parquet", **XY}, V)[0].fingerprints
    write(tmp_path / name)
    assert ingest(tmp_path, {"path": name, **keys}, V)[0].fingerprints == clean


ROW, TABS = "10.7,59.9,a,\n", "10.7\t59.9\ta\n"
EWKB = shapely.to_wkb(shapely.set_srid(shapely.Point(10.7, 59.9), 4230), hex=True, include_srid=True)


@pytest.mark.parametrize(
    ("name", "content", "keys", "cause"),
    [
        ("a.csv", "lon,lat,v,note\n" + ROW * 50 + "10.7,59.9,a, b,\n", XY, "some rows have more fields"),
        ("a.tsv", 'lon\tlat\tv\n10.7\t59.9\t"a\n10.7\t59.9\t12"\n' + TABS, XY, "quote that is not closed"),
        ("a.csv", 'lon,lat,v,note\n10.7,59.9,a,"\n' + ROW * 5 + '10.7,59.9,a,12"\n', XY, "quote that is not closed"),
        ("a.txt", "lon\tlat\tv\n1\t" + TABS, XY, "row.names = FALSE"),
        ("a.csv", "geom,v\nSRID=4230;POINT (10.7 59.9),a\n", LONLAT, "SRID of another CRS"),
        ("a.csv", f"geom,v\n{EWKB},a\n", LONLAT, "SRID of another CRS"),
        ("a.csv", 'geom,v\n"(59.9, 10.7)",a\n', LONLAT, "source.axis_order"),
        ("a.csv", "lon,lat,v,note\n" + ROW, XY | {"decimal": "comma"}, "do not fit the declared decimal mark"),
        ("a.json", '{"spatialReference": {}, "features": []}', {}, "Esri JSON"),
        ("a.json", json.dumps({"data": RECORDS}), XY, "source.layer"),
        ("a.sav", "x", XY, "SPSS.*Save it"),
    ],
)
def test_a_refusal_names_its_cause(name, content, keys, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        rows(tmp_path, name, content, **keys)


def test_a_key_that_is_set_or_cannot_help_is_not_advised(tmp_path):
    timed = {"columns": {}, "time": {"column": "v", "timezone": "UTC"}}
    window = Window.parse("2021-01-01T00:00Z", "2022-01-01T00:00Z")
    for cell, cause in (("25/04/2021", "do not fit source.date_order"), ("", "fill it in"), ("5", "date_format")):
        (tmp_path / "a.csv").write_text(f"lon,lat,v\n10.7,59.9,{cell}\n")
        with pytest.raises(InputError, match=cause) as refusal:
            ingest(tmp_path, {"path": "a.csv", **XY, "date_order": "month-first"}, timed, window)
        assert "set source.date_order" not in refusal.value.message


def test_only_wholly_blank_rows_go_uncounted_and_the_origin_is_no_place(tmp_path):
    cells = [["lon", "lat", "v"], [10.7, 59.9, "a"], [None, None, "b"], [None, " ", None], [0, 0, "c"]]
    (tmp_path / "a.csv").write_text(formats.as_csv(cells))
    formats.save_workbook(tmp_path / "a.xlsx", {"a": cells})
    for name in ("a.csv", "a.xlsx"):
        _, tally = ingest(tmp_path, {"path": name, **XY}, NONE | {"extent": [-1, -1, 11, 60]})
        assert tally.lines()[:2] == ["3 records read, 1 used", "2 dropped: no readable location"]


def test_blank_rows_are_found_in_any_block(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 200)
    (tmp_path / "a.csv").write_text("lon,lat,v,note\n" + (ROW * 50 + ",,,\n10.7,59.9\n,,b,\n") * 3)
    assert ingest(tmp_path, {"path": "a.csv", **XY}, NONE)[1].lines()[0] == "156 records read, 153 used"


def test_na_is_nobodys_id(tmp_path):
    (tmp_path / "a.csv").write_text("lon,lat,p\n" + "".join(f"10.7,59.9,{p}\n" for p in [*range(60), "NA", "-9"]))
    changes = NONE | {"privacy.unit": {"column": "p", "max_records": 1}}
    assert +ingest(tmp_path, {"path": "a.csv", **XY, "missing": [-9]}, changes)[1].dropped == {"no person's id": 2}


def test_keys_that_decide_a_window_or_a_person_are_bound(tmp_path):
    def bound(changes):
        job = town.job(town.write(tmp_path, changes), all_time=True)
        return [{key for key in keys if key.startswith("source.")} for keys in (job.contract.neighbours(), job.terms())]

    keys, time = {"source.date_format": "%Y", "source.missing": ["?"]}, {"time": {"column": "day", "timezone": "UTC"}}
    assert bound(keys) == bound(time) == [set()] * 2
    assert bound(keys | time) == [set(keys)] * 2
    assert bound(time | {"columns.day": {"type": "date", "format": "%Y", "missing": ["?"]}}) == [set(keys)] * 2
    assert bound(keys | {"privacy.unit": {"column": "owner", "max_records": 1}}) == [{"source.missing"}] * 2


@pytest.mark.parametrize("odd", [2.5, "2,5"])
def test_a_columns_own_mark_leaves_its_typed_cells_alone(odd, tmp_path):
    formats.save_workbook(tmp_path / "a.xlsx", {"a": [["lon", "lat", "v"], [10.7, 59.9, 1.234], [10.7, 59.9, odd]]})
    changes = {"columns": {"v": {"type": "number", "decimal": "comma"}}}
    assert rows(tmp_path, "a.xlsx", None, changes, **XY) == [[1.234], [2.5]]


def test_found_categories_take_in_their_other_spellings(tmp_path):
    (tmp_path / "a.csv").write_text("lon,lat,v\n" + "".join(f"10.7,59.9,{v}\n" for v in ("Flat", "FLAT", "Hut")))
    snapshot, _ = ingest(tmp_path, {"path": "a.csv", **XY}, V)
    assert snapshot.values(0, {"v": Column(type="category", values=["Flat", "other"])})["v"].tolist() == [0, 0, 1]


@pytest.mark.slow
def test_a_release_has_one_spelling_and_no_stand_in(tmp_path, home):
    table = town.records(4000).select(["lon", "lat"])
    cells = {"v": ["Flat"] * 6 + ["FLAT", "hut"], "n": [40, -999] * 4, "d": [1312020, 2012020] * 4}
    table = pa.table(table.to_pydict() | {name: each * 500 for name, each in cells.items()})
    columns = {
        "v": {"type": "category"},
        "n": {"type": "integer", "bounds": [0, 50], "nullable": True, "missing": [-999]},
        "d": {"type": "date", "bounds": ["2020-01-31", "2020-02-01"], "format": "%m%d%Y"},
    }
    job = town.release(town.write(tmp_path, {"columns": columns}, table), home)
    released = pd.read_parquet(job.release / "data.parquet")
    assert job.certificate()["columns"]["v"]["values"] == ["Flat", "hut", "other"]
    assert (released["v"] == "Flat").mean() == pytest.approx(7 / 8, abs=0.03)
    assert released["n"].isna().mean() == pytest.approx(0.5, abs=0.03)


def test_a_sheet_is_read_as_excel_shows_it(tmp_path):
    book = openpyxl.Workbook()
    for row in ([], [None, "lon", "lat", "v"], *([None, 10.7, 59.9, v] for v in (501, None, None, 7))):
        book.active.append(row)
    book.active["D3"].number_format = "00000"
    book.active.merge_cells("D3:D4")
    book.save(tmp_path / "a.xlsx")
    changes = {"columns": {"v": {"type": "category", "nullable": True}}}
    assert rows(tmp_path, "a.xlsx", None, changes, **XY) == [["00501"], ["00501"], [None], ["7"]]


def test_a_merged_cell_of_an_ods_sheet_counts_in_each_of_its_rows(tmp_path):
    def cell(text, keys=""):
        return f'<table:table-cell office:value-type="string" {keys}><text:p>{text}</text:p></table:table-cell>'

    def row(*cells, times=1):
        blanks = '<table:table-cell table:number-columns-repeated="2"/>'
        return f'<table:table-row table:number-rows-repeated="{times}">{blanks}{"".join(cells)}</table:table-row>'

    place, merged = cell(10.7) + cell(59.9), cell("a", 'table:number-rows-spanned="2"')
    records = [row(times=2), row(*map(cell, ("lon", "lat", "v"))), row(place, cell("b"), times=2), row(place, merged)]
    records += [row(place, "<table:covered-table-cell/>"), row(place)]
    sheets = {"notes": row(times=6) + row(cell("x") * 2, merged), "records": "".join(records)}
    tables = "".join(f'<table:table table:name="{name}">{body}</table:table>' for name, body in sheets.items())
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f"<office:document-content {spaces}>{tables}</office:document-content>")

    changes = {"columns": {"v": {"type": "category", "nullable": True}}}
    assert rows(tmp_path, "a.ods", None, changes, **XY) == [["b"], ["b"], ["a"], ["a"], [None]]


@pytest.mark.parametrize(
    ("year", "bounds", "is_refused"),
    [
        ("67", None, True),
        ("67", ["1900-01-01", "2100-01-01"], True),
        ("67", ["1925-01-01", "2024-01-01"], False),
        ("67", ["2000-01-01", "2080-01-01"], False),
        ("2067", None, False),
        ("21", None, False),
    ],
)
def test_a_two_digit_year_in_the_future_is_refused_if_it_could_be_a_century_earlier(tmp_path, year, bounds, is_refused):
    born = {"type": "date"} | ({"bounds": bounds} if bounds else {})
    table = town.records().append_column("born", pa.array([f"3 Apr {year}", "9 May 2001"] * 3000))
    job = town.job(town.write(tmp_path, {"columns": {"born": born}}, table))

    with pytest.raises(InputError, match=r"born: .*two digits.*`bounds`") if is_refused else nullcontext():
        runner.check(job)


def test_an_ansi_shapefile_is_windows_1252(tmp_path):
    FRAME.assign(v=["\u201ca\u201d", "€"]).to_file(tmp_path / "a.shp", encoding="cp1252")
    (tmp_path / "a.cpg").unlink()
    dbf = (tmp_path / "a.dbf").read_bytes()
    (tmp_path / "a.dbf").write_bytes(dbf[:29] + b"\x57" + dbf[30:])
    assert rows(tmp_path, "a.shp") == [["\u201ca\u201d"], ["€"]]


def test_a_kml_folder_is_a_layer(tmp_path):
    mark = "<Placemark><Point><coordinates>10.7,59.9</coordinates></Point></Placemark>"
    kml = f"<kml><Folder><name>A</name>{mark}</Folder><Folder><name>B</name>{mark * 2}</Folder></kml>"
    assert [len(rows(tmp_path, "a.kml", kml, NONE, layer=layer)) for layer in (None, "A", "B")] == [3, 1, 2]
    with pytest.raises(InputError, match="A, B"):
        rows(tmp_path, "a.kml", kml, NONE, layer="C")


def test_no_table_in_a_zip_or_folder_is_passed_over(tmp_path):
    formats.save_zip(tmp_path / "a.zip", {"a.geojson": FRAME.to_json(), "b.csv": "lon,lat,v\n10.7,59.9,c", "c.txt": ""})
    with pytest.raises(InputError, match=r"a\.geojson, b\.csv\."):
        rows(tmp_path, "a.zip")
    assert rows(tmp_path, "a.zip", **XY, layer="b") == [["c"]]
    pq.write_to_dataset(TABLE, tmp_path / "parts")
    (tmp_path / "parts" / "late.csv").write_text("lon,lat,v")
    with pytest.raises(InputError, match=r"late\.csv"):
        rows(tmp_path, "parts", **XY)


def test_a_geodatabase_holds_nothing_else_that_gdal_would_open(url, tmp_path):  # noqa: F811
    FRAME.to_file(tmp_path / "a.gdb", driver="OpenFileGDB")
    for name, cause in (("a00000001.gdbtable", "damaged"), ("a.vrt", "no part of a File Geodatabase")):
        (tmp_path / "a.gdb" / name).write_text(vrt(f"/vsicurl/{url}"))
        formats.save_zip(tmp_path / "a.zip", {f"a.gdb/{p.name}": p.read_bytes() for p in tmp_path.glob("a.gdb/*")})
        for path in ("a.gdb", "a.zip"):
            with pytest.raises(InputError, match=cause):
                rows(tmp_path, path)


@pytest.mark.parametrize("srs_id", [-1, 0])
def test_source_crs_settles_an_undefined_crs(srs_id, tmp_path):
    FRAME.to_crs(25832).to_file(tmp_path / "a.gpkg")
    with closing(sqlite3.connect(tmp_path / "a.gpkg")) as database, database:
        database.execute("UPDATE gpkg_geometry_columns SET srs_id = ?", [srs_id])
    assert len(rows(tmp_path, "a.gpkg", crs="EPSG:25832")) == 2
    with pytest.raises(InputError, match=r"Add source\.crs"):
        rows(tmp_path, "a.gpkg")


class Wkb(pa.ExtensionType):
    def __init__(self, crs):
        self.crs = crs
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self):
        return json.dumps({"crs": self.crs}).encode()

    @classmethod
    def __arrow_ext_deserialize__(cls, storage, serialized):
        return cls(json.loads(serialized)["crs"])


@pytest.mark.parametrize("crs", ["srid:25832", "projjson:key", None])
def test_parquet_names_its_crs_in_other_ways(crs, tmp_path):
    shapes = pa.array(FRAME.to_crs(25832).geometry.to_wkb(), pa.binary())
    table = pa.table({"g": Wkb(crs).wrap_array(shapes) if crs else shapes})
    geo = json.dumps({"primary_column": "g", "columns": {"g": {"encoding": "WKB"}}})
    with pq.ParquetWriter(tmp_path / "a.parquet", table.schema, store_schema=False) as writer:
        writer.write(table)
        writer.add_key_value_metadata({"key": CRS(25832).to_json()} if crs else {"geo": geo})
    assert len(rows(tmp_path, "a.parquet", None, NONE, crs=None if crs else "EPSG:25832")) == 2


def test_parquet_gives_fields_of_structs_and_sparks_distant_times(tmp_path):
    nested = pa.array([{"in": {"v": "a"}, "w": 1}, None])
    table = TABLE.append_column("s", nested).append_column("t", pa.array([datetime(2500, 1, 1)] * 2))
    pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    changes = {"columns": {"s.in.v": {"type": "category", "nullable": True}, "t": {"type": "date"}}}
    assert rows(tmp_path, "a.parquet", None, changes, **XY) == [["a", 193_579], [None, 193_579]]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"INTPTLAT": "59.9", "INTPTLON": "10.7"}, "x: INTPTLON"),
        ({"Lat1": "59.9", "Longitude1": "10.7"}, "x: Longitude1"),
        ({"place": "POINT (10.7 59.9)"}, "geometry: place"),
        ({"place": "(59.91, 10.75)"}, "axis_order: TODO"),
        ({"x": "1", "y": "2", "place": "(59.91, 10.75)"}, "may repeat the location"),
        ({"tract": "0123"}, "area: tract"),
        (dict.fromkeys(["end_lat", "end_lng", "start_lat", "start_lng"], "1"), "{type: point, x: end_lng, y: end_lat}"),
        ({"x": "1", "y": "2", "sold": "20230623"}, "sold: {type: date}"),
        ({"x": "1", "y": "2", "SaleDate": "1573304707000"}, "{type: datetime, format: epoch-milliseconds}"),
        ({"x": "1", "y": "2", "Visit Date": "10142018"}, "{type: date, format: TODO}"),
        ({"x": "1", "y": "2", "Number of rooms": "3"}, "{type: integer}"),
        *(({"x": "1", "y": "2", name: "1"}, "may identify") for name in ("MRN", "Case No.", "Date of Birth")),
        ({"x": "1", "y": "2", "hcn": "7000{:02}"}, "may identify"),
    ],
)
def test_init_recognises(columns, expected, tmp_path):
    cells = [list(columns), *([value.format(row) for value in columns.values()] for row in range(20))]
    (tmp_path / "a.csv").write_text(formats.as_csv(cells))
    assert expected in first_contract(Source(path=str(tmp_path / "a.csv")))
