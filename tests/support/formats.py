"""One table of records, saved in every form that privgeo reads."""

import csv
import gzip
import io
import json
import zipfile

import geopandas
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import shapely

from privgeo_tasks.common import partitions
from privgeo_tasks.confidential.ingest.drafting import draft_snapshot
from privgeo_tasks.confidential.ingest.opening import open_source
from privgeo_tasks.contract import parse_contract
from privgeo_tasks.pipeline.stages.ingest import build_frame
from privgeo_tasks.privacy.keys import Key
from privgeo_tasks.workspace.home import Home
from privgeo_tasks.workspace.job import Job
from tests.support import town

XY = {"x": "lon", "y": "lat", "crs": "EPSG:4326"}


def ingest(folder, source, changes=None, window=None):
    """The snapshot and the tally of a source in `folder`, under the town's contract."""
    contract = parse_contract(town.declared({"source": source, **(changes or {})}), folder)
    job = Job.request(Home.locate(), contract, window=window, all_time=window is None)
    opened = open_source(job)
    return draft_snapshot(job, Key.load(job.home), opened, build_frame(contract, opened.crs), folder / "snapshot")


def stored_rows(snapshot):
    tables = map(partitions.read_table, partitions.listed(snapshot.folder))
    return [list(row.values())[2:] for table in tables for row in table.to_pylist()]


def rows_of(table):
    return [table.column_names, *(list(row.values()) for row in table.to_pylist())]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def points(table):
    return shapely.points(table["lon"], table["lat"])


def as_frame(table):
    attributes = table.drop_columns(["lon", "lat"]).to_pandas()
    return geopandas.GeoDataFrame(attributes, geometry=points(table), crs="EPSG:4326")


def as_features(table):
    return [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [row.pop("lon"), row.pop("lat")]},
            "properties": row,
        }
        for row in table.to_pylist()
    ]


def save_with_gdal(table, path, **options):
    pyogrio.write_dataframe(as_frame(table), path, use_arrow=True, **options)


def save_workbook(path, sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


def save_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, content in members.items():
            zipped.writestr(name, content)


def _text(folder, name, text, encoding="utf-8", **keys):
    (folder / name).write_bytes(text.encode(encoding))
    return {"path": name, **keys}


def plain_csv(table, folder):
    return _text(folder, "a.csv", as_csv(rows_of(table)), **XY)


def gzipped_tsv(table, folder):
    (folder / "a.TSV.GZ").write_bytes(gzip.compress(as_csv(rows_of(table), delimiter="\t").encode()))
    return {"path": "a.TSV.GZ", **XY}


def european_csv(table, folder):
    header, *rows = rows_of(table)
    rows = [[str(cell).replace(".", ",") for cell in row] for row in rows]
    title = [["sep=;"], ["Sales, by place"], [], [f" {name.upper()} " for name in header]]
    text = as_csv([*title, *rows[:5], [], [""] * len(header), ["  "], *rows[5:]], delimiter=";", lineterminator="\r\n")
    return _text(folder, "a.csv", text, "utf-8-sig", **XY)


def respelt_csv(table, folder):
    header, *rows = rows_of(table)
    respell = {
        "price": lambda price: f"${price:,.2f}",
        "kind": lambda kind: f" {kind.lower()}\xa0",
        "day": lambda day: f"{day.month}/{day.day}/{day.year}",
    }
    rows = [[respell.get(name, str)(cell) for name, cell in zip(header, row, strict=True)] for row in rows]
    text = as_csv([header, *rows], quoting=csv.QUOTE_ALL, lineterminator="\r")
    return _text(folder, "a.txt", text, "utf-16", **XY, date_order="month-first") | {"encoding": "utf-16"}


def wkt_csv(table, folder):
    text = [f"SRID=4326;{point}" for point in shapely.to_wkt(points(table), rounding_precision=-1)]
    table = table.drop_columns(["lon", "lat"]).append_column("WKT", pa.array(text))
    return _text(folder, "a.csv", as_csv(rows_of(table)), crs="4326")


def hex_csv(table, folder):
    encoded = shapely.to_wkb(shapely.set_srid(points(table), 4326), hex=True, include_srid=True)
    table = table.drop_columns(["lon", "lat"]).append_column("where", pa.array(encoded))
    return _text(folder, "a.csv", as_csv(rows_of(table)), geometry="where", crs="EPSG:4326")


def workbook(table, folder):
    header, *rows = ([None, *row] for row in rows_of(table))
    sales = [[], [None, "Sales"], [], header, *rows[:5], [], *rows[5:]]
    save_workbook(folder / "a.xlsx", {"Notes": [["Exported in May"]], "Sales": sales, "Empty": []})
    return {"path": "a.xlsx", **XY}


def geoparquet_without_crs_key(table, folder):
    geo = {"version": "1.0.0", "primary_column": "g", "columns": {"g": {"encoding": "WKB", "geometry_types": []}}}
    table = table.append_column("g", pa.array(shapely.to_wkb(points(table))))
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), folder / "a.parquet")
    return {"path": "a.parquet"}


def geoarrow(table, folder):
    as_frame(table).astype({"kind": "category"}).to_parquet(folder / "a.parquet", geometry_encoding="geoarrow")
    return {"path": "a.parquet"}


def partitioned_folder(table, folder):
    pq.write_to_dataset(table, folder / "sales", ["kind"])
    (folder / "sales" / "_temporary").mkdir()
    pq.write_table(table, folder / "sales" / "_temporary" / "unfinished.parquet")
    return {"path": "sales", **XY}


def geojson(table, folder):
    collection = {"type": "FeatureCollection", "features": as_features(table)}
    return _text(folder, "a.geojson", json.dumps(collection, default=str), "utf-8-sig")


def geojson_lines(table, folder):
    return _text(folder, "a.geojsonl", "\n".join(json.dumps(feature, default=str) for feature in as_features(table)))


def shapefile(table, folder):
    save_with_gdal(table, folder / "a.shp")
    return {"path": "a.shp"}


def zipped_shapefile(table, folder):
    shapefile(table, folder)
    parts = {f"export/Sales{path.suffix.upper()}": path.read_bytes() for path in folder.glob("a.*")}
    save_zip(folder / "b.zip", parts | {"__MACOSX/export/._Sales.shp": b"", "notes.txt": b"a,b"})
    return {"path": "b.zip"}


def zipped_csv(table, folder):
    save_zip(folder / "a.zip", {"sales.csv": as_csv(rows_of(table)), "README.txt": "Sales"})
    return {"path": "a.zip", **XY}


def geopackage_layer(table, folder):
    save_with_gdal(table[:3], folder / "a.gpkg", layer="other")
    save_with_gdal(table, folder / "a.gpkg", layer="sales")
    return {"path": "a.gpkg", "layer": "sales"}


def flatgeobuf(table, folder):
    save_with_gdal(table, folder / "a.fgb")
    return {"path": "a.fgb"}


FORMS = [
    *(plain_csv, gzipped_tsv, european_csv, respelt_csv, wkt_csv, hex_csv, zipped_csv, workbook),
    *(geoparquet_without_crs_key, geoarrow, partitioned_folder, geojson, geojson_lines),
    *(shapefile, zipped_shapefile, geopackage_layer, flatgeobuf),
]
