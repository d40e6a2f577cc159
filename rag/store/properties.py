"""Named facts about the base as a whole."""

import sqlalchemy as sa

from istok.rag.store.tables import facts


def read_fact(connection: sa.Connection, name: str) -> str | None:
    value: str | None = connection.scalar(sa.select(facts.c.value).where(facts.c.name == name))
    return value


def write_fact(connection: sa.Connection, name: str, value: str) -> None:
    connection.execute(facts.delete().where(facts.c.name == name))
    connection.execute(facts.insert().values(name=name, value=value))


def read_base_id(connection: sa.Connection) -> str:
    """Names this base's collection, so that several bases can share a Chroma server."""
    return str(connection.execute(sa.select(facts.c.value).where(facts.c.name == "id")).scalar_one())
