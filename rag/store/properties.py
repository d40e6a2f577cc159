"""Named facts about the base as a whole."""

import json
import uuid
from typing import Any

import sqlalchemy as sa

from istok.rag.store.tables import facts, upsert

_REVISION = "map_version"
_VALUE = sa.select(facts.c.value).where(facts.c.name == sa.bindparam("name"))


def read_fact(connection: sa.Connection, name: str) -> str | None:
    # Within a snapshot a fact cannot change, so it is asked for once.
    known: dict[str, str | None] = connection.get_execution_options().get("facts", {})
    if name not in known:
        known[name] = connection.scalar(_VALUE, {"name": name})
    return known[name]


def write_fact(connection: sa.Connection, name: str, value: str) -> None:
    upsert(connection, facts, [{"name": name, "value": value}])


def read_mapping(connection: sa.Connection, name: str) -> dict[str, Any]:
    return dict(json.loads(read_fact(connection, name) or "{}"))


def write_mapping(connection: sa.Connection, name: str, mapping: dict[str, Any]) -> None:
    write_fact(connection, name, json.dumps(mapping, ensure_ascii=False))


def read_base_id(connection: sa.Connection) -> str:
    """Names this base's collection, so that several bases can share a Chroma server."""
    return str(read_fact(connection, "id"))


def renew_revision(connection: sa.Connection) -> None:
    """Tell every process that its caches are out of date. Call it in the transaction that changes search."""
    write_fact(connection, _REVISION, uuid.uuid4().hex)


def read_revision(connection: sa.Connection) -> str:
    """Names this state of this base among all others."""
    return read_fact(connection, _REVISION) or read_base_id(connection)
