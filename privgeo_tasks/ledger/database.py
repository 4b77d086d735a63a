"""Connecting to the ledger's database, and bringing its tables up to date."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from privgeo_tasks.common import postgres
from privgeo_tasks.errors import InputError, PrivgeoError

REVISION = "1"
VERSION_TABLE = "ledger_version"
MIGRATION_LOCK = 0x70726976  # any number, as long as every process uses it
LOCK_WAIT_S = 120
STATEMENT_WAIT_S = 300  # also how long a client that has frozen may keep its locks
ROLE_ADVICE = "Check the role in PRIVGEO_LEDGER_URL. docs/operations.md lists the roles, and what each may do."


def connect(address: str) -> sa.Engine:
    """Open the ledger's database, creating or migrating its tables if need be."""
    engine = _engine(address)
    if path := sqlite_file(address):
        path.parent.mkdir(parents=True, exist_ok=True)
    with transaction(engine) as connection:
        _migrate(connection)
    return engine


def holds_ledger(address: str) -> bool:
    """Whether a ledger's tables are there. Asking creates nothing."""
    engine, path = _engine(address), sqlite_file(address)
    if path and not path.exists():
        return False
    try:
        with transaction(engine) as connection:
            return _revision(connection) is not None
    finally:
        engine.dispose()


def sqlite_file(address: str) -> Path | None:
    """Return the file of a SQLite ledger."""
    url = _url(address)
    return Path(url.database) if url.get_backend_name() == "sqlite" and url.database else None


def shown(address: str | sa.URL) -> str:
    """Return the address without its password, for a message."""
    url = _url(address)
    if url.get_backend_name() == "sqlite":
        return str(url.database)
    return url.set(query={}).render_as_string(hide_password=True)


@contextmanager
def transaction(engine: sa.Engine) -> Iterator[sa.Connection]:
    """Run a transaction. An outage is a plain failure, which may be retried; a role that is denied is a refusal."""
    try:
        with engine.begin() as connection:
            yield connection
    except sa.exc.DBAPIError as error:
        cause = str(error.orig).strip().partition("\n")[0]  # later lines may quote a fingerprint
        message = f"Cannot use the ledger at {shown(engine.url)}: {cause}"
        if engine.dialect.name == "postgresql" and postgres.is_denied(error.orig):
            raise InputError(f"{message}. {ROLE_ADVICE}") from None
        raise PrivgeoError(message) from None


def _url(address: str | sa.URL) -> sa.URL:
    try:
        return sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        return sa.URL.create("unreadable")


def _engine(address: str) -> sa.Engine:
    url = _url(address)
    if url.get_backend_name() in ("postgres", "postgresql"):
        return _postgres_engine(url)
    if url.get_backend_name() != "sqlite" or not url.database or not Path(url.database).is_absolute():
        raise InputError(
            "PRIVGEO_LEDGER_URL must be postgresql://USER:PASSWORD@HOST/DATABASE, or sqlite:/// and an absolute path."
        )
    engine = sa.create_engine(url, connect_args={"timeout": LOCK_WAIT_S, "isolation_level": None}, hide_parameters=True)

    @sa.event.listens_for(engine, "begin")
    def lock_the_file(connection: sa.Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")  # SQLite has no row locks

    return engine


def _postgres_engine(url: sa.URL) -> sa.Engine:
    url = url.set(drivername="postgresql+psycopg2", query={**postgres.CONNECTION_LIMITS, **url.query})
    # The row lock is enough only if each statement sees all that was committed before it.
    engine = sa.create_engine(url, isolation_level="READ COMMITTED", pool_pre_ping=True, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def limit_waits(connection: Any, record: object) -> None:
        postgres.limit_waits(
            connection,
            lock_timeout=LOCK_WAIT_S,
            statement_timeout=STATEMENT_WAIT_S,
            idle_in_transaction_session_timeout=STATEMENT_WAIT_S,
        )

    return engine


def _revision(connection: sa.Connection) -> Any:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.scalar(sa.select(sa.column("version_num")).select_from(sa.table(VERSION_TABLE)))


def _migrate(connection: sa.Connection) -> None:
    if _revision(connection) == REVISION:
        return
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))

    from alembic import command, config, util

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "privgeo_tasks.ledger:migrations")
    try:
        command.upgrade(settings, "head")
    except util.CommandError:
        raise InputError("The ledger was written by a newer privgeo. Upgrade this one.") from None
