"""Neither the ledger nor a source waits for ever, and an outage is told from a refusal."""

import socket
from contextlib import closing

import psycopg2
import pytest

from privgeo_tasks.common import postgres as limits
from privgeo_tasks.contract.source import Source
from privgeo_tasks.errors import InputError, PrivgeoError
from privgeo_tasks.ledger import Ledger, database
from privgeo_tasks.readers import postgis
from tests.support import town
from tests.support.programs import free_port

pytestmark = pytest.mark.slow

SCHEMA = """
    CREATE TABLE sales AS SELECT 1 AS price;
    CREATE VIEW slow AS SELECT pg_sleep(60)::text AS price;
    CREATE VIEW dying AS SELECT pg_terminate_backend(pg_backend_pid()) AS price;
    CREATE VIEW faulty AS SELECT ('Quartermaine' || price)::int AS price FROM sales
"""


@pytest.fixture
def url(postgres, monkeypatch):
    address = postgres.new_database()
    with closing(psycopg2.connect(address)) as connection, connection:
        connection.cursor().execute(SCHEMA)
    monkeypatch.setenv("PRIVGEO_SOURCE_URL", address)
    return address


def read(table):
    return list(postgis.open_table(table, Source(table=table)).batches(["price"]))


def outage(action, *arguments):
    with pytest.raises(PrivgeoError) as failure:
        action(*arguments)
    assert failure.value.exit_code == 1
    return failure.value.message + failure.value.detail


def test_a_server_that_never_answers_is_given_up(monkeypatch):
    monkeypatch.setitem(limits.CONNECTION_LIMITS, "connect_timeout", "2")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"postgresql://me:secret@127.0.0.1:{silent.getsockname()[1]}/none"
        monkeypatch.setenv("PRIVGEO_SOURCE_URL", address)

        assert "timeout expired" in outage(Ledger, address)
        assert "timeout expired" in outage(read, "sales")


def test_a_lock_that_is_never_freed_is_given_up(url, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_S", 1)
    monkeypatch.setattr(postgis, "LOCK_WAIT_S", 1)
    with Ledger(url) as ledger, closing(psycopg2.connect(url)) as holder:
        holder.cursor().execute("LOCK ledger_entries, sales")

        assert "lock timeout" in outage(ledger.history, "town")
        assert "lock timeout" in outage(read, "sales")


def test_a_source_that_stalls_or_dies_is_an_outage_and_a_bad_value_is_a_refusal(url, monkeypatch):
    with monkeypatch.context() as impatient:
        impatient.setattr(postgis, "STATEMENT_WAIT_S", 1)
        assert "statement timeout" in outage(read, "slow")
    assert postgis.OUTAGE in outage(read, "dying")
    with pytest.raises(InputError, match="cannot be read") as refusal:
        read("faulty")
    assert "Quartermaine" not in refusal.value.message


def test_the_ledgers_socket_and_session_have_limits_unless_the_address_sets_its_own(url):
    engine = database.connect(f"{url}?keepalives_idle=7&options=-clock_timeout%3D9s")
    with database.transaction(engine) as connection:
        names = ("lock_timeout", "statement_timeout", "idle_in_transaction_session_timeout")
        shown = [connection.exec_driver_sql(f"SHOW {name}").scalar() for name in names]
        options = connection.connection.get_dsn_parameters()
    engine.dispose()

    assert shown == ["9s", "5min", "5min"]
    assert options.items() >= (limits.CONNECTION_LIMITS | {"keepalives_idle": "7"}).items()


def test_a_role_that_the_ledger_does_not_know_is_refused(url):
    with pytest.raises(InputError, match="Check the role in PRIVGEO_LEDGER_URL"):
        Ledger(url.replace("//privgeo:", "//stranger:"))


def test_a_stage_whose_source_is_down_exits_1_and_logs_one_fixed_sentence(tmp_path, home):
    contract = town.write(tmp_path, {"source": {"table": "sales"}})
    address = f"postgresql://me:secret@127.0.0.1:{free_port()}/clinic"

    result = town.privgeo("stage", "ingest", contract, PRIVGEO_SOURCE_URL=address)

    assert (result.returncode, (result.stdout + result.stderr).strip()) == (1, postgis.OUTAGE)
    assert "Connection refused" in town.job(contract).error_file("ingest").read_text()
