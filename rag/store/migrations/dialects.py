"""What migrations need to serve both databases: `tac` and `chat` are real schemas on PostgreSQL alone."""

from alembic import op


def on_postgres() -> bool:
    return op.get_bind().dialect.name == "postgresql"


def schema(name: str) -> str | None:
    return name if on_postgres() else None


def qualified(reference: str) -> str:
    """`tac.chunks.id` as this database spells it."""
    return reference if on_postgres() else reference.partition(".")[2]
