"""The facts of the map in SQL. Only chunks that are in search have any."""

import json
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa
from more_itertools import map_reduce
from pydantic import TypeAdapter

from istok.rag.facts import Fact, FactKind, StoredFact
from istok.rag.limits import UNSTORABLE
from istok.rag.store.database import read_revision
from istok.rag.store.rows import DOCUMENT_COLUMNS, Condition, all_of, document_of
from istok.rag.store.tables import chunks, documents, map_facts, one_of, upsert
from istok.rag.values import Chunk

# PostgreSQL refuses to index a long text.
_MAX_KEY_CHARS = 200
_FACT = TypeAdapter(Fact)
_JOINED = sa.select(map_facts, *DOCUMENT_COLUMNS).select_from(map_facts.join(chunks).join(documents))
_ROWS = _JOINED.order_by(documents.c.uri, map_facts.c.position)


def add_facts(connection: sa.Connection, facts: Sequence[Fact], stored: Sequence[tuple[int, Chunk]]) -> None:
    """Store a document's facts, given its chunks with their ids. A fact on a line in no chunk is left out."""
    holders: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for chunk_id, chunk in stored:
        for place in chunk.places[chunk.header_lines :]:
            holders[place].append((chunk_id, chunk.text))
    rows = []
    for position, fact in enumerate(facts):
        if on_line := holders.get(f"L{fact.line}"):
            # A very long line is cut into several chunks: the one that has the fact's name is taken.
            holder, _ = max(on_line, key=lambda each: fact.name.rpartition(" ")[2] in each[1])
            stated = _FACT.dump_python(fact, exclude={"kind"}, exclude_defaults=True)
            fields = UNSTORABLE.sub("\ufffd", json.dumps(stated, ensure_ascii=False, separators=(",", ":")))
            rows.append((holder, position, fact.kind, _key(fact.name), fields))
    upsert(connection, map_facts, rows)


def map_version(connection: sa.Connection) -> str:
    """The base's revision, or nothing while the base has no facts."""
    has_facts = connection.scalar(sa.select(map_facts.c.chunk_id).limit(1)) is not None
    return read_revision(connection) if has_facts else ""


def facts_of_kinds(
    connection: sa.Connection, kinds: Iterable[FactKind], scope: Condition | None
) -> list[StoredFact]:
    return _stored(connection.execute(_ROWS.where(all_of(scope, map_facts.c.kind.in_(kinds)))))


def facts_named(
    connection: sa.Connection,
    kind: FactKind,
    names: Iterable[str],
    scope: Condition | None = None,
    limit: int | None = None,
) -> list[StoredFact]:
    """Facts with any of the names, whatever their letter case, in the order of their files and lines."""
    named = all_of(scope, map_facts.c.kind == kind, one_of(map_facts.c.key, set(map(_key, names))))
    found = _stored(connection.execute(_ROWS.where(named).limit(limit)))
    return sorted(found, key=lambda each: (each.document.uri, each.fact.line))


def facts_in(
    connection: sa.Connection, chunk_ids: Iterable[int], kinds: Iterable[FactKind] | None = None
) -> list[StoredFact]:
    """The facts whose `line` is in one of the chunks, which the caller has found within its scope."""
    wanted = None if kinds is None else set(kinds)
    # The kinds are told apart here: given them, SQLite may walk their whole index instead of the chunks'.
    rows = connection.execute(_ROWS.where(one_of(map_facts.c.chunk_id, chunk_ids)))
    return _stored(row for row in rows if wanted is None or row.kind in wanted)


def files_in_search(connection: sa.Connection, scope: Condition | None) -> list[tuple[str, str]]:
    """The uri and the path of each."""
    query = sa.select(documents.c.uri, documents.c.path).where(all_of(scope, documents.c.chunk_count > 0))
    return [(uri, path) for uri, path in connection.execute(query)]


def _key(name: str) -> str:
    return UNSTORABLE.sub("", unicodedata.normalize("NFC", name).casefold())[:_MAX_KEY_CHARS]


def _stored(rows: Iterable[Any]) -> list[StoredFact]:
    found = []
    for own in map_reduce(rows, lambda row: row.uri).values():
        document = document_of(own[0])
        for row in own:
            fact = _FACT.validate_python({"kind": row.kind, **json.loads(row.fields)})
            found.append(StoredFact(fact, row.chunk_id, document))
    return found
