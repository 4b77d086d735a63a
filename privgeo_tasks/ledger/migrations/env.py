"""Alembic's entry point. It runs inside the transaction that `database.connect` has opened."""

from alembic import context

from privgeo_tasks.ledger.database import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
