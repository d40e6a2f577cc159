"""Commits in the base. Each is a document, so it is cited, renamed and limited by rights as a file is.

Its `chunk_count` stays 0, which keeps it out of every list and count of files. Its chunks are of the kind
"commit"; they get no vectors, and their terms are marked, so that only a search for commits finds them.
Its `version` begins with the innermost path that holds all its changes, and `updated_at` is its own time.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import sqlalchemy as sa

from istok.rag import uris
from istok.rag.store.database import Database
from istok.rag.store.rows import HIT_ROWS, Condition, all_of, hit_of, uri_filter
from istok.rag.store.tables import IN_SEARCH, chunks, documents, one_of
from istok.rag.values import Hit

# Between a repository's uri and a commit's hash.
FOLDER = "/-/commit/"
# It opens the line of a changed path, as in "• src/a.py (added)", and no other line.
BULLET = "• "

_IS_COMMIT = documents.c.reader == "commit"


def only_within(prefixes: Iterable[str]) -> Condition:
    """The commits that changed nothing outside one of these parts of a repository."""
    parts = (
        uri_filter([root + FOLDER]) & (sa.func.substr(documents.c.version, 1, len(rest) + 1) == f"{rest}/")
        for prefix in prefixes
        for root, rest in _splits(prefix)
    )
    return sa.or_(sa.false(), *parts)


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
    return one_of(chunks.c.id, chunk_ids)


def newest_commits(
    connection: sa.Connection, most: int, *conditions: Condition | None, whole: bool = False
) -> list[Hit]:
    """Each one's first chunk that meets the conditions, or with `whole` all such chunks."""
    chosen = (_IS_COMMIT, IN_SEARCH, all_of(*conditions))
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
    return database.column(query.where(database.read(touching, [place])))


def _holds(*texts: str) -> Condition:
    # SQLite's LIKE ignores letter case.
    storable = (text.encode(errors="surrogateescape").decode(errors="replace") for text in texts)
    return sa.or_(*(sa.func.replace(chunks.c.text, text, "") != chunks.c.text for text in storable))


def _splits(uri: str) -> Iterator[tuple[str, str]]:
    """Each way to read it as a repository and a path in that."""
    start = uri.index("://") + 4
    return ((uri[:at], uri[at + 1 :]) for at in range(start, len(uri)) if uri[at] == "/")
