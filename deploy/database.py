"""Airflow's database and the ledger's, each with roles that can do no more than their work. Safe to repeat."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg2
import sqlalchemy as sa
from psycopg2.sql import SQL, Identifier

from deploy.credentials import ROLES, password_name
from privgeo_tasks.ledger import Ledger


def role_url(superuser_url: str, role: str, passwords: Mapping[str, str]) -> str:
    url = sa.make_url(superuser_url).set(username=role, password=passwords[password_name(role)], database=ROLES[role])
    return url.render_as_string(hide_password=False)


def prepare(superuser_url: str, passwords: Mapping[str, str]) -> None:
    """Create the roles and databases, migrate the ledger, and grant each role its rights."""
    with _cursor(superuser_url) as cursor:
        for role, database in ROLES.items():
            names = {"role": Identifier(role), "database": Identifier(database)}
            cursor.execute("SELECT FROM pg_roles WHERE rolname = %s", [role])
            verb = "ALTER" if cursor.rowcount else "CREATE"
            statement = SQL(verb + " ROLE {role} LOGIN PASSWORD %s").format(**names)
            cursor.execute(statement, [passwords[password_name(role)]])
            cursor.execute("SELECT FROM pg_database WHERE datname = %s", [database])
            if not cursor.rowcount:
                cursor.execute(SQL("CREATE DATABASE {database} OWNER {role}").format(**names))
            cursor.execute(SQL("REVOKE ALL ON DATABASE {database} FROM PUBLIC").format(**names))
            cursor.execute(SQL("GRANT CONNECT ON DATABASE {database} TO {role}").format(**names))
    owner_url = role_url(superuser_url, "ledger_owner", passwords)
    with Ledger(owner_url), _cursor(owner_url) as cursor:  # opening a ledger migrates it
        cursor.execute(Path(__file__).with_name("grants.sql").read_text())


@contextmanager
def _cursor(url: str) -> Iterator[Any]:
    with closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True
        yield connection.cursor()
