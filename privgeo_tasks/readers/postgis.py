"""A table or view in PostGIS, read in read-only queries. The connection comes from the environment alone."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import psycopg2
import pyarrow as pa
from psycopg2 import sql
from psycopg2.extensions import parse_dsn

from privgeo_tasks.common import postgres
from privgeo_tasks.contract.source import DATABASE_VARIABLE, Source
from privgeo_tasks.errors import InputError, PrivgeoError
from privgeo_tasks.readers import cells, headers
from privgeo_tasks.readers.crs import refuse_other_srids
from privgeo_tasks.readers.layer import BATCH_ROWS, SourceLayer

LOCK_WAIT_S = 120
STATEMENT_WAIT_S = 3600  # for each batch of rows; a view may do all its work before the first
OUTAGE = f"The database that {DATABASE_VARIABLE} names is down, busy or out of reach. Run this again once it answers."
SPATIAL_TYPES = ("geometry", "geography")
NATIVE_TYPES = ("int2", "int4", "int8", "float4", "float8", "numeric", "bool", "bytea")  # the rest are read as text
SETTINGS = "SET DateStyle = ISO; SET TimeZone = UTC; SET extra_float_digits = 3"
COLUMNS = """
    SELECT attname, typname, atttypmod, format_type(atttypid, atttypmod)
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = to_regclass(%s) AND attnum > 0 ORDER BY attnum
"""
CRS = """
    SELECT CASE WHEN auth_name IN ('EPSG', 'ESRI') THEN auth_name || ':' || auth_srid ELSE srtext END
    FROM spatial_ref_sys WHERE srid = postgis_typmod_srid(%s)
"""


class PostgresType(NamedTuple):
    """A column's type, as Postgres's catalogue gives it."""

    name: str
    modifier: int  # holds the SRID
    declared: str  # such as geometry(Point,4326)


def open_table(name: str, source: Source) -> SourceLayer:
    """Describe a table, whose rows are read later in batches."""
    table = sql.Identifier(*name.split(".", 1))
    with _connect(name) as connection, connection.cursor() as cursor:
        cursor.execute(COLUMNS, [table.as_string(connection)])
        described = {column: PostgresType(*kind) for column, *kind in cursor}
        if not described:
            raise InputError(f"source.table: {DATABASE_VARIABLE} has no table {name!r}. Letter case matters.")
        spatial = [column for column, kind in described.items() if kind.name in SPATIAL_TYPES]
        if source.geometry:
            spatial = headers.matching(spatial, source.geometry)
        if len(spatial) > 1 and not source.x:
            raise InputError(f"source.geometry: write one of the geometry columns of {name}: {', '.join(spatial)}.")
        geometry, crs = next(iter(spatial), None), None
        if geometry:
            cursor.execute(CRS, [described[geometry].modifier])
            (crs,) = cursor.fetchone() or (None,)

    def selected(column: str) -> sql.Composed:
        form = "{}" if described[column].name in NATIVE_TYPES else "{}::text"
        if column == geometry:
            is_plain = "(Point," in described[column].declared
            flat = "ST_Force2D({}::geometry)"
            shape = "{}" if is_plain else flat if source.keeps_arcs else f"ST_CurveToLine({flat})"
            form = f"ST_AsBinary({shape}, 'NDR')"
        return sql.SQL(form).format(sql.Identifier(column))

    def array(column: str, found: list[Any]) -> pa.Array:
        if column == geometry:
            return pa.array([None if view is None else view.tobytes() for view in found], pa.binary())
        return cells.to_array(found, source, column)

    def batches(columns: list[str]) -> Iterator[pa.RecordBatch]:
        if geometry in columns and crs is None:  # a view's column has no SRID of its own, but its geometries may
            with _connect(name) as connection, connection.cursor() as cursor:
                cursor.execute(sql.SQL("SELECT DISTINCT ST_SRID({}) FROM {}").format(sql.Identifier(geometry), table))
                refuse_other_srids([srid for (srid,) in cursor if srid], source.crs, name)
        with _connect(name) as connection, connection.cursor("privgeo") as cursor:
            cursor.execute(sql.SQL("SELECT {} FROM {}").format(sql.SQL(", ").join(map(selected, columns)), table))
            while rows := cursor.fetchmany(BATCH_ROWS):
                yield pa.record_batch({name: array(name, [row[at] for row in rows]) for at, name in enumerate(columns)})

    return SourceLayer(name, list(described), batches, geometry, crs)


@contextmanager
def _connect(table: str) -> Iterator[Any]:
    """Open a read-only session. The server's own words may quote a record, so they go only in an error's detail."""
    url = os.environ.get(DATABASE_VARIABLE, "").replace("+psycopg2://", "://", 1)
    advice = f"Set {DATABASE_VARIABLE} to postgresql://user:password@host/database."
    if not url:
        raise InputError(f"source.table needs a connection. {advice}")
    try:
        options = postgres.CONNECTION_LIMITS | parse_dsn(url) | {"client_encoding": "utf8"}
    except psycopg2.ProgrammingError:
        raise InputError(f"The source's connection is malformed. {advice}") from None  # the cause quotes the password
    refusal = f"Cannot connect to the database that {DATABASE_VARIABLE} names"
    try:
        with closing(psycopg2.connect(**options)) as connection:
            refusal = f"The table {table} cannot be read"
            postgres.limit_waits(connection, lock_timeout=LOCK_WAIT_S, statement_timeout=STATEMENT_WAIT_S)
            connection.set_session(readonly=True)
            connection.cursor().execute(SETTINGS)
            yield connection
    except psycopg2.Error as error:
        if postgres.is_outage(error):
            raise PrivgeoError(OUTAGE, str(error)) from None
        raise InputError(f"{refusal} ({type(error).__name__}).", str(error)) from None
