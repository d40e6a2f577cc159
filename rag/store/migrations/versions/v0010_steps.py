"""An answer's steps and contacts; a token's name and last use."""

import sqlalchemy as sa
from alembic import op

from istok.rag.store.migrations.dialects import schema

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    for table, column in (
        ("messages", sa.Column("steps", sa.JSON(none_as_null=True))),
        ("messages", sa.Column("contacts", sa.JSON(none_as_null=True))),
        ("tokens", sa.Column("name", sa.Text)),
        ("tokens", sa.Column("used_at", sa.DateTime(timezone=True))),
    ):
        op.add_column(table, column, schema=schema("chat"))
