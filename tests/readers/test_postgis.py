"""A PostGIS table as the source, on a real server."""

from contextlib import closing

import psycopg2
import pyarrow.parquet as pq
import pytest
from psycopg2.extras import execute_values

from privgeo_tasks.commands.first_contract import first_contract
from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError
from tests.support import formats, town
from tests.support.postgis import PostGIS

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("postgis")]

RECORDS = town.records(300)
AWKWARD = 'Town.sales"; DROP TABLE sales; --'
COLUMNS = {"columns.day": {"type": "date"}, "privacy.unit": {"column": "owner", "max_records": 2}}
SCHEMA = """
    CREATE EXTENSION postgis;
    CREATE TABLE sales (lon float8, lat float8, price int, size numeric, kind varchar(3), day date, owner bigint);
    ALTER TABLE sales ADD geom geometry(Point, 4326) GENERATED ALWAYS AS (ST_Point(lon, lat, 4326)) STORED;
    CREATE SCHEMA "Town";
    CREATE VIEW "Town"."sales""; DROP TABLE sales; --" AS
        SELECT price AS "Price", size, kind, day::timestamp AT TIME ZONE 'UTC' AS day, owner,
            geom::geography(Point, 4326) AS "a""%s" FROM sales;
    CREATE VIEW loose AS SELECT *, ST_Force3D(geom) AS raised FROM sales;
"""


@pytest.fixture(scope="module")
def url():
    server = PostGIS()
    try:
        url = server.new_database()
        with closing(psycopg2.connect(url)) as connection, connection, connection.cursor() as cursor:
            cursor.execute(SCHEMA)
            execute_values(cursor, "INSERT INTO sales VALUES %s", formats.rows_of(RECORDS)[1:])
            cursor.execute("ALTER ROLE privgeo SET DateStyle = 'SQL, DMY'")
        yield url
    finally:
        server.remove()


@pytest.fixture(autouse=True)
def connection(url, home, monkeypatch):
    monkeypatch.setenv("PRIVGEO_SOURCE_URL", url)


@pytest.mark.parametrize(
    "source",
    [
        {"table": "sales"},
        {"table": "public.sales", **formats.XY, "decimal": "comma"},
        {"table": AWKWARD},
        {"table": "loose", "geometry": "raised", "crs": "EPSG:4326"},
    ],
)
def test_a_table_gives_the_same_records_as_a_file(source, tmp_path):
    pq.write_table(RECORDS, tmp_path / "a.parquet")
    from_file, _ = formats.ingest(tmp_path, {"path": "a.parquet", **formats.XY}, COLUMNS)
    assert formats.ingest(tmp_path, source, COLUMNS)[0].fingerprints == from_file.fingerprints


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"table": "Sales"}, "no table 'Sales'"),
        ({"table": "loose"}, "source.geometry: write one of .*geom, raised"),
        ({"table": "loose", "geometry": "raised"}, "Add source.crs"),
        ({"table": "loose", "geometry": "raised", "crs": "EPSG:4230"}, "SRID of another CRS"),
    ],
)
def test_an_unclear_table_is_refused(source, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        formats.ingest(tmp_path, source)


@pytest.mark.parametrize("setting", ["", "secret@", "postgresql://me:secret@{server}"])
def test_a_bad_connection_is_named_without_its_password(setting, url, tmp_path, monkeypatch):
    monkeypatch.setenv("PRIVGEO_SOURCE_URL", setting.format(server=url.partition("@")[2]))
    with pytest.raises(InputError, match="PRIVGEO_SOURCE_URL") as refusal:
        formats.ingest(tmp_path, {"table": "sales"})
    assert "secret" not in refusal.value.message + refusal.value.detail


def test_init_describes_a_table():
    contract = first_contract(Source(table="sales"))
    assert "table: sales" in contract
    assert "day: {type: date}" in contract
    assert "crs" not in contract
