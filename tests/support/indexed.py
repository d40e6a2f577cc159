"""What the current base holds, read straight from its tables."""

import sqlalchemy as sa

from istok.rag.base import open_base
from istok.rag.store.index.keywords import best_matches
from istok.rag.store.rows import HIT_ROWS, hit_of, load_hits
from istok.rag.store.tables import chunk_terms, chunks
from istok.rag.text.terms import terms


def indexed_hits(*, commits=False):
    """Every chunk of a file in search, or of a commit.

    Also checks that the keyword index holds these and no others.
    """
    with open_base().database.reading() as connection:
        hits = [
            hit_of(row) for row in connection.execute(HIT_ROWS.where(chunks.c.current).order_by(chunks.c.id))
        ]
        keyed = set(connection.scalars(sa.select(chunk_terms.c.rowid)))
    assert keyed == {int(hit.chunk_id) for hit in hits}
    return [hit for hit in hits if (hit.chunk.kind == "commit") == commits]


def indexed_texts(below=""):
    """{uri without the prefix `below`: text}"""
    texts = {}
    for hit in indexed_hits():
        name = hit.document.uri.removeprefix(below).lstrip("/")
        texts[name] = texts.get(name, "") + hit.chunk.text
    return texts


def uris_with(word):
    with open_base().database.reading() as connection:
        found = best_matches(connection, dict.fromkeys(terms(word), 1.0), None, 1000)
        return {hit.document.uri for hit in load_hits(connection, found).values()}


def counts(report):
    """The report's counts that are not zero."""
    names = ("added", "updated", "unchanged", "removed", "skipped", "failed")
    return {name: getattr(report, name) for name in names if getattr(report, name)}


def files_holding(folder, text):
    return [path.name for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]
