"""Accounts, their append-only entries, and fingerprints."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table("ledger_accounts", sa.Column("dataset", sa.Text, primary_key=True))
    op.create_table(
        "ledger_entries",
        sa.Column("dataset", sa.Text, sa.ForeignKey("ledger_accounts.dataset"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("recorded_at", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("facts", sa.Text, nullable=False),
        sa.Column("hash", sa.Text, nullable=False),
    )
    op.create_index("ledger_entries_by_label", "ledger_entries", ["dataset", "label"])
    op.create_table(
        "ledger_fingerprints",
        sa.Column("dataset", sa.Text, sa.ForeignKey("ledger_accounts.dataset"), primary_key=True),
        sa.Column("label", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("fingerprint", sa.Text, nullable=False),
    )
    _forbid_changes("ledger_entries", "ledger_fingerprints")


def _forbid_changes(*tables: str) -> None:
    refusal = "'the ledger is append-only'"
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            f"CREATE FUNCTION ledger_refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE {refusal}; END$$"
        )
        for table in tables:
            op.execute(
                f"CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} "
                "EXECUTE FUNCTION ledger_refuse()"
            )
        return
    for table in tables:
        for change in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER {table}_no_{change} BEFORE {change} ON {table} "
                f"BEGIN SELECT RAISE(ABORT, {refusal}); END"
            )
