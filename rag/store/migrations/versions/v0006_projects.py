"""Which GitLab project, and which part of it, a document belongs to. The next sync fills them."""

import sqlalchemy as sa
from alembic import op

from istok.rag.store.migrations.dialects import schema

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for column in (sa.Column("project_id", sa.BigInteger), sa.Column("feature", sa.Text)):
        op.add_column("documents", column, schema=schema("tac"))
