"""The words that the base holds, against which a question's spelling and language are resolved.

The table knows nothing of scopes, and may still list a word whose chunks have gone. So a reader keeps only
the words whose term the keyword index finds within its scope.
"""

import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from istok.rag.encoders.loading import Embedder
from istok.rag.progress import progress_bar
from istok.rag.store.database import Database, batches, read_base_id, read_fact, write_fact
from istok.rag.store.index.embeddings import Vectors, packed, unpacked
from istok.rag.store.tables import IN_SEARCH, chunks, documents, one_of, upsert, words
from istok.rag.text.sounds import consonants
from istok.rag.text.terms import words_of

_READ_UP_TO = "words_read_up_to"
_VECTORS_VERSION = "word_vectors_version"
# Every Russian question is compared with all of these, in memory.
MAX_CODE_WORDS = 50_000
_CHUNKS_A_BATCH = 2000
_MOST_ROWS = 2000
_LAST_CHARACTER = "\U0010ffff"

_IN_CODE = sa.select(words.c.word, words.c.in_code)
# Built once, since a question runs dozens of them.
_BOUNDS = sa.bindparam("first", type_=sa.Text), sa.bindparam("last", type_=sa.Text)
_OF_LENGTH = sa.func.length(words.c.word).between(sa.bindparam("shortest"), sa.bindparam("longest"))
_WORDS = sa.select(words.c.word).limit(_MOST_ROWS)
_BEGINNING = _WORDS.where(words.c.word.between(*_BOUNDS), _OF_LENGTH).order_by(words.c.word)
_SOUNDING = _WORDS.where(words.c.sound.in_(sa.bindparam("sounds", expanding=True)))
_SOUNDING_FIRST = _WORDS.where(words.c.sound.between(*_BOUNDS)).order_by(words.c.sound)


@dataclass(frozen=True, slots=True)
class WordVectors:
    words: list[str]
    vectors: Vectors


_loaded: dict[tuple[str, str | None], WordVectors | None] = {}
_loading = threading.Lock()


def add_new_words(database: Database) -> None:
    """Take in the words of the chunks that are new since the last call. Callers hold the ingest lock."""
    for last_id, found in _words_after(database, int(database.read(read_fact, _READ_UP_TO) or 0)):
        for batch in batches(found.items()):
            known = dict(database.rows(_IN_CODE.where(one_of(words.c.word, dict(batch)))))
            if rows := [
                {"word": word, "sound": consonants(word), "in_code": in_code}
                for word, in_code in batch
                if word not in known or in_code > known[word]
            ]:
                with database.turn():
                    database.write(upsert, words, rows)
        database.write(write_fact, _READ_UP_TO, str(last_id))


def drop_unused_words(database: Database) -> None:
    def drop(connection: sa.Connection, batch: list[str]) -> None:
        connection.execute(words.delete().where(one_of(words.c.word, batch)))
        _renew_version(connection)

    used = {word for _, found in _words_after(database, 0) for word in found}
    unused = [word for word in database.column(sa.select(words.c.word)) if word not in used]
    database.write_in_turns(unused, drop, "Deleting words", "words")


def words_to_embed(connection: sa.Connection) -> list[str]:
    embedded = connection.scalar(sa.select(sa.func.count(words.c.vector))) or 0
    waiting = sa.select(words.c.word).where(words.c.in_code, words.c.vector.is_(None))
    # Where they do not all fit, a short word is likelier to be a real one.
    shortest_first = waiting.order_by(sa.func.length(words.c.word), words.c.word)
    return list(connection.scalars(shortest_first.limit(max(MAX_CODE_WORDS - embedded, 0))))


def embed_words(database: Database, embedder: Embedder, waiting: list[str]) -> None:
    saving = words.update().where(words.c.word == sa.bindparam("chosen"))
    with progress_bar("Embedding the code's words", len(waiting), "words") as bar:
        for batch in batches(waiting):
            vectors = zip(batch, embedder.embed_queries(batch), strict=True)
            with database.writing() as connection:
                connection.execute(saving, [{"chosen": word, "vector": packed(row)} for word, row in vectors])
                _renew_version(connection)
            bar.update(len(batch))


def drop_word_vectors(connection: sa.Connection) -> None:
    connection.execute(words.update().values(vector=None))
    _renew_version(connection)


def words_beginning(
    connection: sa.Connection, beginning: str, lengths: range = range(1, 100)
) -> Sequence[str]:
    bounds = {"first": beginning, "last": beginning + _LAST_CHARACTER}
    return connection.scalars(_BEGINNING, {**bounds, "shortest": lengths[0], "longest": lengths[-1]}).all()


def words_sounding(connection: sa.Connection, sounds: Iterable[str]) -> Sequence[str]:
    """Words with any of these consonants."""
    return connection.scalars(_SOUNDING, {"sounds": list(sounds)}).all()


def words_sounding_first(connection: sa.Connection, sound: str) -> Sequence[str]:
    """Words whose consonants begin so."""
    return connection.scalars(_SOUNDING_FIRST, {"first": sound, "last": sound + _LAST_CHARACTER}).all()


def word_vectors(connection: sa.Connection) -> WordVectors | None:
    """The English words of code and configuration. They are kept in memory until they change."""
    key = read_base_id(connection), read_fact(connection, _VECTORS_VERSION)
    with _loading:
        if key[1] and key not in _loaded:
            _loaded.clear()
            rows = connection.execute(words.select().where(words.c.vector.is_not(None))).all()
            vectors = np.array([unpacked(row.vector) for row in rows])
            _loaded[key] = WordVectors([row.word for row in rows], vectors) if rows else None
        return _loaded.get(key)


def _renew_version(connection: sa.Connection) -> None:
    write_fact(connection, _VECTORS_VERSION, str(int(read_fact(connection, _VECTORS_VERSION) or 0) + 1))


def _words_after(database: Database, chunk_id: int) -> Iterator[tuple[int, dict[str, bool]]]:
    """Batches of words, each with whether it is an English word in code, and the last chunk that was read."""
    query = sa.select(*chunks.c["id", "kind", "heading", "text"], documents.c.path).join(documents)
    query = query.where(IN_SEARCH, chunks.c.kind != "commit").order_by(chunks.c.id).limit(_CHUNKS_A_BATCH)
    with progress_bar("Collecting words", None, "chunks") as bar:
        while rows := database.rows(query.where(chunks.c.id > chunk_id)):
            found: dict[str, bool] = {}
            for is_code in (False, True):
                texts = (text for _, kind, *parts in rows if (kind == "code") == is_code for text in parts)
                found |= {word: is_code and word.isascii() for word in words_of(" ".join(texts))}
            chunk_id = rows[-1].id
            yield chunk_id, found
            bar.update(len(rows))
