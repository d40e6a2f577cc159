"""Commits in the base. Each is a document, so it is cited, renamed and limited by rights as a file is.

Its `chunk_count` stays 0, which keeps it out of every list and count of files. Its chunks are of the kind
"commit"; they get no vectors, and their terms are marked, so that only a search for commits finds them.
Its `version` begins with the innermost path that holds all its changes, and `updated_at` is its own time.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime

import sqlalchemy as sa

from istok.rag import uris
from istok.rag.store.database import Database
from istok.rag.store.index.keywords import add_terms, term_rows
from istok.rag.store.properties import renew_revision
from istok.rag.store.rows import HIT_ROWS, Condition, hit_of, uri_filter
from istok.rag.store.tables import IN_SEARCH, chunks, documents
from istok.rag.values import Chunk, Document, Hit

# Between a repository's uri and a commit's hash.
FOLDER = "/-/commit/"
# It opens the line of a changed path, as in "• src/a.py (added)", and no other line.
BULLET = "• "

_IS_COMMIT = documents.c.reader == "commit"


@dataclass(frozen=True, slots=True)
class CommitRevision:
    document: Document
    time: datetime
    content_hash: str
    # Empty when the stored ones stay.
    chunks: Sequence[Chunk]


def stored_commits(database: Database, prefixes: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Each one's version and content hash, by uri."""
    query = sa.select(documents.c.uri, documents.c.version, documents.c.content_hash)
    with database.reading() as connection:
        rows = connection.execute(query.where(documents.c.current, _IS_COMMIT, uri_filter(prefixes)))
        return {row.uri: (row.version, row.content_hash) for row in rows}


def save_commits(database: Database, revisions: Sequence[CommitRevision]) -> None:
    """Callers hold the ingest lock, and have removed the commits whose chunks are to be replaced."""
    state = {"reader": "commit", "chunk_count": 0, "current": True}
    rows = {
        each.document.uri: asdict(each.document)
        | state
        | {"content_hash": each.content_hash, "updated_at": each.time}
        for each in revisions
    }
    terms = [row for each in revisions for row in term_rows(each.document, each.chunks)]
    with database.turn(), database.writing() as connection:
        update = documents.update().where(documents.c.uri == sa.bindparam("chosen"))
        saved = sa.select(documents.c.uri, documents.c.id).where(documents.c.uri.in_(rows))
        # A row may be there as an old answer's evidence. The lock keeps the chat's deletion from taking it.
        ids = {row.uri: row.id for row in connection.execute(saved.with_for_update())}
        if ids:
            connection.execute(update, [rows[uri] | {"chosen": uri} for uri in ids])
        if new := [row for uri, row in rows.items() if uri not in ids]:
            connection.execute(documents.insert(), new)
            ids = {row.uri: row.id for row in connection.execute(saved)}
        added = [
            asdict(chunk)
            | {"places": "\n".join(chunk.places), "embedding_key": "", "current": True}
            | {"document_id": ids[each.document.uri], "position": position}
            for each in revisions
            for position, chunk in enumerate(each.chunks)
        ]
        if added:
            insert = chunks.insert().returning(chunks.c.id, sort_by_parameter_order=True)
            add_terms(connection, zip(connection.scalars(insert, added).all(), terms, strict=True))
        renew_revision(connection)


def only_within(prefixes: Iterable[str]) -> Condition:
    """The commits that changed nothing outside one of these parts of a repository."""
    return sa.or_(
        sa.false(),
        *(
            uri_filter([root + FOLDER])
            & (sa.func.substr(documents.c.version, 1, len(rest) + 1) == f"{rest}/")
            for prefix in prefixes
            for root, rest in _splits(prefix)
        ),
    )


def touching(connection: sa.Connection, places: Collection[str]) -> Condition:
    """The chunks of commits that name a path at or below the uris, or whose repository lies there."""
    conditions = [uri_filter(places)]
    for place in places:
        for root, rest in _splits(place):
            own = uri_filter([root + FOLDER]) & _IS_COMMIT
            if connection.scalar(sa.select(sa.exists().where(own))):
                conditions.append(own & _holds(*(f"{BULLET}{uris.decode(rest)}{end}" for end in (" (", "/"))))
    return sa.or_(*conditions)


def naming(file_name: str) -> Condition:
    return _holds(f"{BULLET}{file_name} (", f"/{file_name} (")


def with_hash(start: str) -> Condition:
    return documents.c.commit.startswith(start, autoescape=True)


def among(chunk_ids: Collection[int]) -> Condition:
    return chunks.c.id.in_(chunk_ids)


def newest_commits(
    connection: sa.Connection, most: int, *conditions: Condition | None, whole: bool = False
) -> list[Hit]:
    """Each one's first chunk that meets the conditions, or with `whole` all such chunks."""
    chosen = (_IS_COMMIT, IN_SEARCH, *(each for each in conditions if each is not None))
    newest = (documents.c.updated_at.desc(), documents.c.id.desc())
    query = sa.select(sa.func.min(chunks.c.id)).select_from(chunks.join(documents)).where(*chosen)
    query = query.group_by(documents.c.id, *([chunks.c.id] if whole else [])).order_by(*newest).limit(most)
    own = chunks.alias()
    count = sa.select(sa.func.count()).where(own.c.document_id == documents.c.id, own.c.current)
    rows = HIT_ROWS.add_columns(count.scalar_subquery().label("count")).order_by(*newest, chunks.c.position)
    return [
        replace(hit_of(row), document_chunks=row[-1], date=row.text[:10])
        for row in connection.execute(rows.where(among(connection.scalars(query).all())))
    ]


def author_of(commit: Hit) -> str:
    """A commit's chunks begin with a line such as "2026-09-14 Ivan Petrov: Raise the limit"."""
    return commit.chunk.text.partition(" ")[2].partition(":")[0]


def commits_about(database: Database, place: str) -> list[str]:
    """The uris of the commits that touched `place`, those that only old answers keep included."""
    query = sa.select(documents.c.uri).distinct().join(chunks).where(_IS_COMMIT)
    with database.reading() as connection:
        return list(connection.scalars(query.where(touching(connection, [place]))))


def _holds(*texts: str) -> Condition:
    # SQLite's LIKE ignores letter case.
    storable = (text.encode(errors="surrogateescape").decode(errors="replace") for text in texts)
    return sa.or_(*(sa.func.replace(chunks.c.text, text, "") != chunks.c.text for text in storable))


def _splits(uri: str) -> Iterator[tuple[str, str]]:
    """Each way to read it as a repository and a path in that."""
    start = uri.index("://") + 4
    return ((uri[:at], uri[at + 1 :]) for at in range(start, len(uri)) if uri[at] == "/")
