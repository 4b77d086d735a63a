"""Every reader and writer beside its library, on the same rows."""

import gzip
import json
import os
import shutil
import zipfile
from contextlib import closing
from functools import partial

import psycopg2
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import shapely
from pyarrow import csv
from pyproj import CRS
from python_calamine import CalamineWorkbook

from benchmarks.harness import call, show
from privgeo_tasks.columns.reading import read_column, read_coordinates
from privgeo_tasks.confidential.ingest.opening import open_source
from privgeo_tasks.contract import parse_contract
from privgeo_tasks.geo import wkb
from privgeo_tasks.geo.frame import Frame
from privgeo_tasks.readers.source import WKB, X, Y
from privgeo_tasks.release import exports, geoparquet
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import Job
from tests.support import formats, town
from tests.support.postgis import PostGIS

AT_MOST = 1.5
REPEATS = 3
ROWS = 1_000_000
SLOW_FORMAT_ROWS = 100_000
COLUMNS = {"columns.day": {"type": "date"}}
NAMES = ["price", "size", "kind", "day"]


def run(scratch):
    table = town.records(ROWS).drop_columns("owner")
    _read_text(table, scratch)
    _read_parquet(table, scratch)
    _read_others(table[:SLOW_FORMAT_ROWS], scratch)
    _read_postgis(table[:SLOW_FORMAT_ROWS], scratch)
    _write(table, ["csv"], scratch)
    _write(table[:SLOW_FORMAT_ROWS], ["geojson", "gpkg", "shapefile", "flatgeobuf"], scratch)


def _compare_reading(title, rows, source, folder, library, baseline):
    """Reading is held to the target. Typing, which checks and counts each value, is shown beside it."""
    contract = parse_contract(town.declared({"source": source} | COLUMNS), folder)
    job = Job(Home.locate(folder / "home"), contract, "all", None)

    def read():
        return list(open_source(job).batches({name: name for name in NAMES}))

    def type_all(batches):
        for batch in batches:
            wkb.to_points(batch[WKB]) if WKB in batch else read_coordinates(batch[X], batch[Y], contract.source)
            for name, column in contract.columns.items():
                read_column(batch[name], column, contract.source)

    show(f"read {title}, {rows:,} rows", call(read, REPEATS), library, call(baseline, REPEATS), AT_MOST)
    print(f"    then typing: {call(partial(type_all, read()), REPEATS)}")


def _read_text(table, folder):
    csv.write_csv(table, folder / "a.csv")
    text = (folder / "a.csv").read_bytes()
    (folder / "a.csv.gz").write_bytes(gzip.compress(text, 6))
    (folder / "b.csv").write_bytes(text.replace(b",", b";").replace(b".", b","))
    points = pa.array(shapely.to_wkt(formats.points(table), rounding_precision=-1))
    csv.write_csv(table.select(NAMES).append_column("wkt", points), folder / "c.csv")

    def stream(name, delimiter=",", mark="."):
        options = csv.ParseOptions(delimiter=delimiter, newlines_in_values=True), csv.ConvertOptions(decimal_point=mark)
        return csv.open_csv(folder / name, None, *options).read_all()

    for title, name, baseline in [
        ("CSV", "a.csv", stream),
        ("gzipped CSV", "a.csv.gz", stream),
        ("CSV with decimal commas", "b.csv", partial(stream, delimiter=";", mark=",")),
    ]:
        _compare_reading(title, len(table), {"path": name, **formats.XY}, folder, "pyarrow", partial(baseline, name))
    source = {"path": "c.csv", "crs": "EPSG:4326"}
    _compare_reading(
        "CSV with WKT", len(table), source, folder, "pyarrow, shapely", lambda: shapely.from_wkt(stream("c.csv")["wkt"])
    )


def _read_parquet(table, folder):
    pq.write_table(table, folder / "a.parquet")
    formats.as_frame(table).to_parquet(folder / "b.parquet")
    formats.as_frame(table).to_parquet(folder / "c.parquet", geometry_encoding="geoarrow")
    pq.write_to_dataset(table, folder / "parts", ["kind"], min_rows_per_group=len(table) // 10)
    for title, source in [
        ("Parquet", {"path": "a.parquet", **formats.XY}),
        ("GeoParquet", {"path": "b.parquet"}),
        ("GeoParquet in GeoArrow", {"path": "c.parquet"}),
        ("a folder of Parquet", {"path": "parts", **formats.XY}),
    ]:
        _compare_reading(title, len(table), source, folder, "pyarrow", partial(_table_and_crs, folder / source["path"]))


def _table_and_crs(path):
    table = pq.read_table(path)
    geo = (table.schema.metadata or {}).get(b"geo")
    return table, geo and CRS(json.loads(geo)["columns"]["geometry"]["crs"])


def _read_others(table, folder):
    for form in (formats.shapefile, formats.geopackage_layer, formats.flatgeobuf, formats.geojson):
        source = form(table, folder)
        baseline = partial(pyogrio.read_arrow, folder / source["path"], layer=source.get("layer"))
        _compare_reading(source["path"].partition(".")[2], len(table), source, folder, "pyogrio", baseline)
    with zipfile.ZipFile(folder / "a.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
        for suffix in ("shp", "shx", "dbf", "prj", "cpg"):
            zipped.write(folder / f"a.{suffix}", f"a.{suffix}")
    baseline = partial(pyogrio.read_arrow, folder / "a.zip")
    _compare_reading("zipped shp", len(table), {"path": "a.zip"}, folder, "pyogrio", baseline)

    def cells():
        return (
            CalamineWorkbook.from_path(folder / "a.xlsx")
            .get_sheet_by_name("Sales", load_merged_cells=False)
            .to_python()
        )

    _compare_reading("xlsx", len(table), formats.workbook(table, folder), folder, "calamine", cells)


def _read_postgis(table, folder):
    server = PostGIS()
    try:
        url = os.environ["PRIVGEO_SOURCE_URL"] = server.new_database()
        csv.write_csv(table, folder / "load.csv")
        with closing(psycopg2.connect(url)) as connection, (folder / "load.csv").open() as file:
            cursor = connection.cursor()
            cursor.execute("CREATE EXTENSION postgis")
            cursor.execute("CREATE TABLE plain (lon float8, lat float8, price int, size float8, kind text, day date)")
            cursor.copy_expert("COPY plain FROM STDIN CSV HEADER", file)
            cursor.execute(
                "CREATE TABLE sales AS SELECT *, ST_Point(lon, lat, 4326)::geometry(Point, 4326) g FROM plain"
            )
            connection.commit()

        def fetch():
            with closing(psycopg2.connect(url)) as connection, connection.cursor() as cursor:
                cursor.execute("SELECT ST_AsBinary(g), price, size, kind, day FROM sales")
                return cursor.fetchall()

        _compare_reading("PostGIS", len(table), {"table": "sales"}, folder, "psycopg2", fetch)
    finally:
        del os.environ["PRIVGEO_SOURCE_URL"]
        server.remove()


def _write(table, names, folder):
    contract = parse_contract(town.declared(COLUMNS), folder)
    frame, schema = Frame.build(contract, CRS(4326)), geoparquet.schema(contract.columns, "EPSG:4326", ["Point"])
    arrays = {name: table[name].combine_chunks() for name in NAMES}
    arrays["geometry"] = wkb.from_points(table["lon"].to_numpy(), table["lat"].to_numpy())
    data = folder / "data.parquet"
    ours = call(partial(geoparquet.write, data, schema, [arrays]), REPEATS)
    library = call(partial(pq.write_table, pa.table(arrays), folder / "plain.parquet"), REPEATS)
    show(f"write GeoParquet, {len(table):,} rows", ours, "pyarrow", library, AT_MOST)

    def in_new_folder(write):
        shutil.rmtree(folder / "out", ignore_errors=True)
        (folder / "out").mkdir()
        os.link(data, folder / "out" / data.name)
        write(folder / "out" / data.name)

    def with_library(name, path):
        if name == "csv":
            return csv.write_csv(pq.read_table(folder / "a.parquet"), path.with_suffix(".csv"))
        suffix = {"shapefile": ".shp", "flatgeobuf": ".fgb"}.get(name, f".{name}")
        options = {"geometry_name": "geometry", "geometry_type": "Point", "crs": "EPSG:4326"}
        options["layer_options"] = {"RFC7946": "YES"} if name == "geojson" else {}
        return pyogrio.write_arrow(pq.read_table(path), path.with_suffix(suffix), **options)

    for name in names:
        exporting = parse_contract(town.declared({"output.formats": [name]}), folder)
        ours = call(partial(in_new_folder, partial(exports.write, exporting, frame)), REPEATS)
        library = call(partial(in_new_folder, partial(with_library, name)), REPEATS)
        show(f"write {name}, {len(table):,} rows", ours, "pyarrow" if name == "csv" else "pyogrio", library, AT_MOST)
