"""The facts of the map. The table starts empty: the next sync reads every file again and fills it."""

import sqlalchemy as sa
from alembic import op

from istok.rag.store.migrations.dialects import qualified, schema

revision = "0003"
down_revision = "0002"

_ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    tac = schema("tac")
    chunk = sa.ForeignKey(qualified("tac.chunks.id"))
    op.create_table(
        "map_facts",
        sa.Column("chunk_id", _ROW_ID, chunk, primary_key=True, autoincrement=False),
        sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("fields", sa.Text, nullable=False),
        schema=tac,
    )
    op.create_index("map_facts_by_name", "map_facts", ["kind", "key"], schema=tac)
