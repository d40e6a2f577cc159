"""Chunks that enter or leave search together, and the count of deleted chunks whose space is still held."""

import sqlalchemy as sa
from alembic import op

from istok.rag.store.migrations.dialects import on_postgres, schema

revision = "0008"
down_revision = "0007"

_ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "swaps",
        sa.Column("chunk_id", _ROW_ID, primary_key=True, autoincrement=False),
        sa.Column("hidden", sa.Boolean, nullable=False),
        schema=schema("tac"),
    )
    if not on_postgres():
        # No id is used twice, so those that are missing are the deleted ones.
        op.execute(
            "INSERT INTO facts SELECT 'deleted_chunks', seq - (SELECT count(*) FROM chunks) "
            "FROM sqlite_sequence WHERE name = 'chunks'"
        )
