"""The base's vocabulary. The next sync fills it."""

import sqlalchemy as sa
from alembic import op

from istok.rag.store.migrations.dialects import schema

revision = "0005"
down_revision = "0004"

_IN_BYTE_ORDER = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "words",
        sa.Column("word", _IN_BYTE_ORDER, primary_key=True),
        sa.Column("sound", _IN_BYTE_ORDER, nullable=False),
        sa.Column("in_code", sa.Boolean, nullable=False),
        sa.Column("vector", sa.LargeBinary),
        schema=schema("tac"),
    )
    op.create_index("words_by_sound", "words", ["sound"], schema=schema("tac"))
