import unicodedata

import pytest
import sqlalchemy as sa

from istok.config.errors import UsageError
from istok.rag import uris
from istok.rag.base import open_base
from istok.rag.ingest.forget import forget
from istok.rag.ingest.sync import ingest, sync
from istok.rag.ingest.upkeep import status
from istok.rag.store.access.callers import Caller
from istok.rag.store.chats.sessions import Chats
from istok.rag.store.database import read_base_id
from istok.rag.store.tables import chunks, documents, embeddings
from istok.rag.values import Answer, Citation
from tests.support.indexed import counts, files_holding, indexed_hits, indexed_texts, uris_with

# One term as it stands, so that the keyword index holds these very bytes.
SECRET = "zqxjkvbw"


def chat_citing(base, word):
    """Gives a function that reads the chat back, as text."""
    hit = next(hit for hit in indexed_hits() if word in hit.chunk.text)
    citation = Citation(n=1, uri=hit.uri_at(), source="a.md", chunk_id=hit.chunk_id, quote=hit.chunk.text)
    answer = Answer(mode="rag", answer=f"{hit.chunk.text} [1]", found=True, citations=[citation])
    chats = Chats(base.database, Caller("user1"))
    session = chats.create()
    chats.record(session.id, "What is it?", answer, list)
    return lambda: f"{chats.read(session.id)} {chats.memory(session.id)}"


def row_count(base, table):
    with base.database.reading() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


def test_a_forgotten_source_leaves_every_index_and_later_syncs(write_files):
    base = open_base()
    write_files({"a.md": "apple"}, "kb")
    write_files({"a.md": "banana"}, "kb2")
    ingest(base, ["kb", "kb2"])

    assert forget(base, "kb/").removed == 1

    assert list(indexed_texts().values()) == ["banana"]
    with (
        base.database.reading() as connection,
        base.chroma.collection(read_base_id(connection)) as collection,
    ):
        assert collection.count() == row_count(base, embeddings) == 1
    assert counts(sync(base)) == {"unchanged": 1}


def test_a_source_whose_folder_is_gone_can_be_forgotten(base, write_files, tmp_path):
    folder = write_files({"a.md": "apple"}, unicodedata.normalize("NFD", "мой"))
    ingest(base, [str(folder)])
    folder.rename(tmp_path / "moved")
    assert forget(base, "мой").removed == 1
    assert status(base).sources == []


@pytest.mark.parametrize("purge", [False, True])
@pytest.mark.parametrize("name", ["k", "kb/typo.md", "gitlab://pay"])
def test_forgetting_something_unknown_is_an_error(base, write_files, name, purge):
    ingest(base, [str(write_files({"a.md": "apple"}))])
    with pytest.raises(UsageError, match="holds nothing from"):
        forget(base, name, purge=purge)
    assert uris_with("apple") and status(base).left_out == []


@pytest.mark.team
def test_a_forgotten_part_stays_out_until_it_is_named_again(base, write_files):
    folder = write_files({"a.md": "apple", "hr/b.md": "banana"})
    ingest(base, ["kb"])

    assert forget(base, "kb/hr").left_out_of == uris.file_uri(folder)
    assert counts(sync(base)) == counts(ingest(base, ["kb"])) == {"unchanged": 1}
    assert status(base).left_out == [uris.file_uri(folder / "hr")]

    assert counts(ingest(base, ["kb/hr"])) == {"added": 1}
    assert counts(sync(base)) == {"unchanged": 2}


def test_a_cited_chunk_outlives_a_plain_forget_out_of_search(base, write_files):
    ingest(base, [str(write_files({"a.md": SECRET}))])
    chat = chat_citing(base, SECRET)

    assert forget(base, "kb").cited_chunks == 1

    assert SECRET in chat() and not uris_with(SECRET)
    assert counts(ingest(base, ["kb"])) == {"added": 1}


@pytest.mark.team
@pytest.mark.parametrize("earlier", ["nothing", "edit", "forget"])
def test_a_purge_leaves_no_copy(base, write_files, tmp_path, setup, earlier):
    write_files({"a.md": f"The word is {SECRET}"})
    write_files({f"{number}.md": f"banana {number}" for number in range(30)}, "other")
    ingest(base, ["kb", "other"])
    chat, other_chat = chat_citing(base, SECRET), chat_citing(base, "banana")
    if earlier == "edit":
        write_files({"a.md": "The password has moved"})
        sync(base)
    elif earlier == "forget":
        forget(base, "kb")
    assert SECRET in chat()
    assert setup == "team" or files_holding(tmp_path / "home", SECRET)

    assert forget(base, "kb", purge=True).cited_chunks == 1

    assert SECRET not in chat() and "banana" in other_chat()
    assert row_count(base, chunks) == row_count(base, documents) == len(uris_with("banana")) == 30
    assert files_holding(tmp_path / "home", SECRET) == []


def test_a_purge_erases_the_traces_of_a_file_that_a_sync_removed(base, write_files, tmp_path):
    folder = write_files({"a.md": SECRET, "b.md": "banana"})
    ingest(base, ["kb"])
    (folder / "a.md").unlink()
    sync(base)
    assert files_holding(tmp_path / "home", SECRET)

    with pytest.raises(UsageError, match="have been erased"):
        forget(base, "kb/a.md", purge=True)

    assert files_holding(tmp_path / "home", SECRET) == []
