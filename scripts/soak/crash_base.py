"""The scratch base that crash_safety.py breaks: its documents, and the checks that it must pass after."""

import os
import random
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from istok.rag.base import close_bases, open_base
from istok.rag.ingest.sync import ingest
from istok.rag.retrieval.evidence import find_passages
from istok.rag.store.database import BATCH_ROWS, read_base_id
from istok.rag.store.index.embeddings import load_vectors
from istok.rag.store.index.keywords import load_terms
from istok.rag.store.rows import HIT_ROWS, chunk_of
from istok.rag.store.tables import IN_SEARCH, chunk_terms, chunks, embeddings, swaps, vector_queue
from istok.rag.values import Chunk

QUESTION = "Какой секретный код?"
_ANSWERING_FILE = "0-secret.txt"
_FILES = 400
# Files share their sections, so reading and Chroma have real work while embedding stays short.
_SECTIONS = 100
_LONG_BATCHES = 4
_WORDS = ("deploy", "billing", "cluster", "backup", "сервис", "откат", "релиз", "очередь", "отчёт", "сеть")


class CheckFailed(Exception):
    pass


def require(condition: object, failure: str) -> None:
    if not condition:
        raise CheckFailed(failure)


@dataclass(frozen=True)
class Content:
    """All that a base holds, apart from ids and times."""

    # By uri: each chunk with its keyword terms.
    documents: dict[str, list[tuple[Chunk, object]]]
    embedded: frozenset[str]


def write_documents(folder: Path, *, edited: bool) -> None:
    """The first edition of the documents, or a second one, with edits, renames and deletions."""
    words = random.Random(0)
    sections = [
        f"# Topic {number}\n\n{' '.join(words.choices(_WORDS, k=25))}.\n" for number in range(2 * _SECTIONS)
    ]
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / _ANSWERING_FILE).write_text("Секретный код: 1234\n", encoding="utf-8")
    for number in range(_FILES):
        change = ("edit", "edit", "rename", "delete", "")[number % 5] if edited else ""
        first = number % (_SECTIONS - 8) + (_SECTIONS if change == "edit" else 0)
        if change != "delete":
            name = f"{'moved' if change == 'rename' else 'note'}-{number}.md"
            (folder / name).write_text("\n".join(sections[first : first + 8]), encoding="utf-8")


def write_long_document(folder: Path, *, edited: bool) -> Path:
    """One that takes several transactions to store or delete. Its editions share no chunk."""
    folder.mkdir(exist_ok=True)
    (folder / _ANSWERING_FILE).write_text("Секретный код: 1234\n", encoding="utf-8")
    verb = "Restart" if edited else "Stop"
    sections = (
        f"# Step {number % _SECTIONS}\n\n{verb} the {_WORDS[number % len(_WORDS)]}.\n"
        for number in range(_LONG_BATCHES * BATCH_ROWS)
    )
    (path := folder / "handbook.md").write_text("\n".join(sections), encoding="utf-8")
    return path


def use_home(home: Path, copy_of: Path | None = None) -> None:
    """Make `home` the base of this process and its children: empty, or a copy of another."""
    close_bases()
    shutil.rmtree(home, ignore_errors=True)
    if copy_of:
        shutil.copytree(copy_of, home)
    os.environ["ISTOK_HOME"] = str(home)


def read_content() -> Content:
    with open_base().database.reading() as connection:
        require(connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok", "SQLite is damaged")
        rows = connection.execute(HIT_ROWS.where(IN_SEARCH).order_by(chunks.c.position)).all()
        terms = load_terms(connection, connection.scalars(sa.select(chunk_terms.c.rowid)).all())
        # What a kill has left out of search keeps its terms until it is swept.
        stored = connection.scalars(sa.select(chunks.c.id).where(chunks.c.current))
        require(terms.keys() == set(stored), "the keyword index and the chunks differ")
        documents: dict[str, list[tuple[Chunk, object]]] = {}
        for row in rows:
            documents.setdefault(row.uri, []).append((chunk_of(row), terms[row.id]))
        return Content(documents, frozenset(connection.scalars(sa.select(embeddings.c.key))))


def check_usable(before: Content, after: Content) -> None:
    """Between two states, each document is whole in one of them, none is lost, and search answers."""
    now = read_content().documents
    for uri, held in now.items():
        require(held in (before.documents.get(uri), after.documents.get(uri)), f"{uri} is half written")
    require(before.documents.keys() & after.documents.keys() <= now.keys(), "documents were lost")
    hits = find_passages(open_base(), QUESTION).hits
    if any(uri.endswith(_ANSWERING_FILE) for uri in now):
        require(hits and "1234" in hits[0].chunk.text, "search does not find the answer")


def check_finished(expected: Content) -> None:
    """The base equals a clean one, and Chroma holds exactly the vectors that SQL has."""
    require(read_content() == expected, "the content differs from a clean ingest's")
    base = open_base()
    with base.database.reading() as connection:
        require(not connection.execute(vector_queue.select()).first(), "vectors are still queued")
        chunk_ids = connection.scalars(sa.select(chunks.c.id)).all()
        is_swept = len(chunk_ids) == sum(map(len, expected.documents.values()))
        require(is_swept and not connection.execute(swaps.select()).first(), "hidden chunks are left")
        vectors, base_id = load_vectors(connection, chunk_ids), read_base_id(connection)
    with base.chroma.collection(base_id) as collection:
        mirrored = collection.get(include=["embeddings"])
    require(sorted(map(int, mirrored["ids"])) == sorted(chunk_ids), "Chroma holds other chunks than SQL")
    in_sql = np.stack([vectors[int(chunk_id)] for chunk_id in mirrored["ids"]])
    require(np.allclose(mirrored["embeddings"], in_sql, atol=1e-3), "Chroma holds other vectors than SQL")


def check_rerun(folder: Path, expected: Content) -> int:
    """Ingest again, and check the result. Gives the number of chunks that this embedded."""
    report = ingest(open_base(), [str(folder)])
    require(
        not report.problems and not report.warnings, f"the rerun says {report.problems} {report.warnings}"
    )
    check_finished(expected)
    return report.chunks_embedded
