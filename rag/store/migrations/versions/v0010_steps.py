"""An answer's steps and contacts; a token's name and last use; a wording for the oldest messages' notes."""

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
    # The first release stored warnings and reasons in English alone.
    columns = (sa.column(name, sa.JSON) for name in ("warnings", "notices", "removed"))
    messages = sa.table("messages", sa.column("id"), *columns, schema=schema("chat"))
    for row in op.get_bind().execute(messages.select()).all():
        notices = row.notices or [{"code": "other", "ru": one, "en": one} for one in row.warnings or ()]
        removed = [dict.fromkeys(("ru", "en"), one["reason"]) | one for one in row.removed or ()]
        if notices or removed:
            op.execute(messages.update().filter_by(id=row.id).values(notices=notices, removed=removed))
