"""A document is stored and deleted in many transactions, and search sees one whole version of it."""

import sqlite3
from contextlib import closing, contextmanager
from itertools import groupby

import pytest
import sqlalchemy as sa

from istok.rag.base import open_base
from istok.rag.ingest.forget import forget
from istok.rag.ingest.sync import ingest, sync
from istok.rag.ingest.upkeep import status
from istok.rag.retrieval.evidence import find_passages
from istok.rag.store import database
from istok.rag.store.access.callers import Caller
from istok.rag.store.browsing import read_passage
from istok.rag.store.chats.sessions import Chats, NotFoundError
from istok.rag.store.database import Database, read_base_id
from istok.rag.store.index import space
from istok.rag.store.index.embeddings import load_vectors
from istok.rag.store.index.keywords import best_matches, chunks_with, compact_keywords
from istok.rag.store.index.map_facts import facts_of_kinds
from istok.rag.store.rows import count_chunks, load_hits
from istok.rag.store.tables import chunks, documents, swaps
from istok.rag.values import Answer, Citation
from tests.support.indexed import indexed_hits
from tests.support.released import run_released

ANYONE = Caller("user1")


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(database, "BATCH_ROWS", 4)
    monkeypatch.setattr(database, "_PAUSE_SECONDS", 0)


def schema(edition, tables):
    """A chunk and a fact of the map for each table. The first two are the same in every edition."""
    return "".join(
        f"CREATE TABLE {edition if number > 1 else 'shared'}_{number} (id int);\n\n"
        for number in range(tables)
    )


@contextmanager
def around_commits(monkeypatch, before=lambda: None, after=lambda: None):
    @contextmanager
    def writing(self, real=Database.writing):
        before()
        with real(self) as connection:
            yield connection
        after()

    with monkeypatch.context() as patch:
        patch.setattr(Database, "writing", writing)
        yield


def all_ids(connection):
    return connection.scalars(sa.select(chunks.c.id)).all()


def visible():
    """The texts in search and the tables on the map. The keyword index and the counts must agree."""
    vectors = open_base().vectors.status()
    with open_base().database.reading() as connection:
        hits = load_hits(connection, all_ids(connection))
        tables = sorted(each.fact.name for each in facts_of_kinds(connection, ["table"], None))
        assert set(best_matches(connection, {"creat": 1.0}, None, 100)) == hits.keys()
        assert (
            chunks_with(connection, ["creat"])["creat"]
            == count_chunks(connection)
            == len(tables)
            == len(hits)
        )
    assert vectors.ready + vectors.pending == len(hits) and vectors.ready >= 0
    return sorted(hit.chunk.text for hit in hits.values()), tables


def assert_tidy():
    with open_base().database.reading() as connection:
        assert not connection.execute(swaps.select()).all()
        assert sorted(all_ids(connection)) == [int(hit.chunk_id) for hit in indexed_hits()]
        assert not connection.execute(documents.select().where(~documents.c.current)).all()


@pytest.mark.team
def test_each_version_is_served_whole_until_the_next_takes_its_place(no_encoders, write_files, monkeypatch):
    folder = write_files({"schema.sql": ""})
    for tables, edition in ((9, "first"), (10, "longer"), (7, "shorter"), (0, None)):
        seen = [visible()]
        write_files({"schema.sql": schema(edition, tables)})
        with around_commits(monkeypatch, after=lambda seen=seen: seen.append(visible())):
            ingest(open_base(), [str(folder)]) if edition else forget(open_base(), str(folder))
        old, new = (view for view, _ in groupby(seen))
        assert len(new[0]) == tables and all(name.startswith((edition, "shared")) for name in new[1])
        assert seen.count(new) > 2 and (seen.count(old) > 2 or not edition)
        assert_tidy()


@contextmanager
def killed_when(monkeypatch, hidden, *, switched):
    """Nothing more is written once so many chunks are hidden, before the switch or after it."""
    before = visible()

    def die_when_due():
        with open_base().database.reading() as connection:
            is_due = len(connection.execute(swaps.select().where(swaps.c.hidden)).all()) == hidden
        if is_due and (visible() != before) == switched:
            raise Killed

    with around_commits(monkeypatch, before=die_when_due), pytest.raises(Killed):
        yield


@pytest.mark.team
def test_a_kill_leaves_one_whole_version_and_the_next_sync_finishes(no_encoders, base_of, monkeypatch):
    folder = base_of({"schema.sql": schema("old", 9)})
    old = visible()
    (folder / "schema.sql").write_text(schema("new", 7))
    # Within the storing, and with all of it stored.
    for hidden in (2, 5):
        with killed_when(monkeypatch, hidden, switched=False):
            sync(open_base())
        assert visible() == old
        open_base().catalog.sweep()
        assert visible() == old
    with killed_when(monkeypatch, 3, switched=True):
        sync(open_base())
    new = visible()
    assert new[1] == [*(f"new_{number}" for number in range(2, 7)), "shared_0", "shared_1"]
    assert sync(open_base()).unchanged == 1
    assert visible() == new
    assert_tidy()


@pytest.mark.team
def test_a_part_whose_removal_was_killed_does_not_return(no_encoders, base_of, monkeypatch):
    folder = base_of({"schema.sql": schema("old", 9)})
    with killed_when(monkeypatch, 5, switched=True):
        forget(open_base(), str(folder / "schema.sql"))
    assert visible() == ([], [])
    sync(open_base())
    assert indexed_hits() == []
    assert_tidy()
    assert forget(open_base(), str(folder / "schema.sql")).left_out_of


@pytest.mark.team
def test_what_a_killed_ingest_had_stored_goes_with_its_file(no_encoders, write_files, monkeypatch):
    folder = write_files({"schema.sql": schema("first", 12)})

    with killed_when(monkeypatch, 8, switched=False):
        ingest(open_base(), [str(folder)])
    state = status(open_base())
    assert (state.documents, state.chunks, state.sources[0].chunks, state.vectors) == (0, 0, 0, 0)
    assert visible() == ([], []) and not find_passages(open_base(), "first_3").hits
    with open_base().database.reading() as connection, pytest.raises(NotFoundError):
        read_passage(open_base().database, ANYONE, str(all_ids(connection)[0]), 1)
    (folder / "schema.sql").unlink()
    assert not sync(open_base()).problems
    assert indexed_hits() == []
    assert_tidy()


def test_vectors_follow_the_version_that_is_in_search(base_of, write_files, monkeypatch):
    monkeypatch.setenv("ISTOK_RERANKER", "none")
    base_of({"schema.sql": schema("old", 9)})
    # Half of these have a vector from the start, since their text was at another place before.
    write_files({"schema.sql": "CREATE TABLE new_0 (id int);\n\n" + schema("old", 6)})
    seen = []

    def look():
        texts, _ = visible()
        with open_base().database.reading() as connection:
            embedded = load_vectors(connection, all_ids(connection))
            assert embedded.keys() == load_hits(connection, embedded).keys()
        found = {hit.chunk.text for hit in find_passages(open_base(), "Какие есть таблицы?").hits}
        assert found <= set(texts)
        seen.append((len(texts), bool(found)))

    with around_commits(monkeypatch, after=look):
        assert sync(open_base()).chunks_embedded == 1
    assert (seen[0], seen[-1]) == ((9, True), (7, True))
    with open_base().database.reading() as connection:
        base_id = read_base_id(connection)
    with open_base().chroma.collection(base_id) as collection:
        assert set(collection.get()["ids"]) == {hit.chunk_id for hit in indexed_hits()}


@pytest.mark.team
def test_cited_chunks_outlive_a_removal_in_batches(no_encoders, base_of):
    folder, chats = base_of({"schema.sql": schema("old", 13)}), Chats(open_base().database, ANYONE)
    cited, chat = indexed_hits()[::6], chats.create().id
    citations = [
        Citation(n=n, uri=hit.uri_at(), source="schema.sql", chunk_id=hit.chunk_id, quote=hit.chunk.text)
        for n, hit in enumerate(cited, 1)
    ]
    chats.record(chat, "Таблицы?", Answer(mode="rag", answer="Вот", found=True, citations=citations), list)

    forget(open_base(), str(folder))

    assert indexed_hits() == []
    with open_base().database.reading() as connection:
        assert sorted(all_ids(connection)) == [int(hit.chunk_id) for hit in cited]
    assert [each.outdated for each in chats.read(chat)[1][1].citations] == [True] * 3
    for hit in cited:
        assert read_passage(open_base().database, ANYONE, hit.chunk_id, 1).text == hit.chunk.text


def test_search_goes_on_while_the_keyword_index_is_compacted_and_after_a_kill(
    no_encoders, base_of, monkeypatch
):
    base_of({"schema.sql": schema("old", 9)})
    whole, seen = visible(), []

    def die_within_the_copying():
        if len(seen) == 2:
            raise Killed

    with around_commits(monkeypatch, die_within_the_copying, lambda: seen.append(visible())):
        with pytest.raises(Killed):
            compact_keywords(open_base().database)
        seen.append(visible())
        compact_keywords(open_base().database)
    assert seen == [whole] * 8
    with open_base().database.reading() as connection:
        assert not [name for name in sa.inspect(connection).get_table_names() if "copy" in name]


@pytest.mark.parametrize("written_by", ["this version", "the release"])
def test_a_forgotten_file_gives_its_space_back(no_encoders, write_files, tmp_path, monkeypatch, written_by):
    monkeypatch.setattr(database, "BATCH_ROWS", 200)
    monkeypatch.setattr(space, "_FEWEST_DELETED", 100)
    monkeypatch.setattr(space, "_PAGES_A_STEP", 50)
    log = "".join(f"order {number} is paid by customer{number * 7919}x\n" for number in range(8000))
    folder, file = (
        write_files({"big.log": log, "note.txt": "Lunch is at noon."}),
        tmp_path / "home" / "istok.db",
    )
    run_released("ingest", folder) if written_by == "the release" else ingest(open_base(), [str(folder)])
    full = sum(path.stat().st_size for path in file.parent.glob("istok.db*"))

    forget(open_base(), str(folder / "big.log"))

    assert sum(path.stat().st_size for path in file.parent.glob("istok.db*")) < full / 4
    assert [hit.chunk.text for hit in indexed_hits()] == ["Lunch is at noon."]
    with closing(sqlite3.connect(file)) as connection:
        assert connection.execute("SELECT * FROM pragma_freelist_count, pragma_auto_vacuum").fetchone() == (
            0,
            2,
        )
