"""How long a connection to Postgres may wait, and which of its errors may pass by themselves."""

import re
from typing import Any

# libpq's options. A server that stops answering is given up after about a minute.
CONNECTION_LIMITS = {
    "connect_timeout": "20",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
    "tcp_user_timeout": "60000",
}
SET_UNLESS_SET = "SELECT set_config(name, %s, false) FROM pg_settings WHERE name = %s AND setting = '0'"
# SQLSTATEs: connection lost, transaction rolled back, out of resources, lock not had, cancelled or shut down.
PASSING_STATES = ("08", "40", "53", "55P03", "57")
INSUFFICIENT_PRIVILEGE = "42501"
# libpq gives no SQLSTATE for a failed login. In another language than English, that passes for an outage.
REFUSED_LOGIN = re.compile(r"authentication failed|no password|does not exist|permission denied|pg_hba|not permitted")


def limit_waits(connection: Any, **seconds: int) -> None:
    """Set a session's time-outs, such as `lock_timeout`, except for those that the server, role or address sets."""
    with connection, connection.cursor() as cursor:
        cursor.executemany(SET_UNLESS_SET, [(f"{limit}s", name) for name, limit in seconds.items()])


def is_denied(error: Any) -> bool:
    """Whether psycopg2's error says that the role may not sign in, or lacks a right."""
    return bool(error.pgcode == INSUFFICIENT_PRIVILEGE if error.pgcode else REFUSED_LOGIN.search(str(error)))


def is_outage(error: Any) -> bool:
    """Whether psycopg2's error is the server's absence or overload, so that a later try may succeed."""
    return bool(error.pgcode.startswith(PASSING_STATES) if error.pgcode else not is_denied(error))
