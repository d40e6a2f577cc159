"""When a refused question was closed, and what it was last checked against."""

import sqlalchemy as sa
from alembic import op

from istok.rag.store.migrations.dialects import schema

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    for name, kind in (("checked_chunk", sa.BigInteger()), ("closed_at", sa.DateTime(timezone=True))):
        op.add_column("question_meanings", sa.Column(name, kind), schema=schema("chat"))
