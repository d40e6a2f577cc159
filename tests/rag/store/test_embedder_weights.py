import pytest

from istok.rag.base import close_bases, open_base
from istok.rag.ingest.sync import ingest, sync
from istok.rag.ingest.upkeep import reindex, status
from istok.rag.store.index.embeddings import embedder_conflict
from istok.rag.store.tables import facts
from tests.support import model_servers


@pytest.fixture(autouse=True)
def one_note(setup, no_encoders, write_files, monkeypatch):
    monkeypatch.setenv("ISTOK_EMBEDDER", "openai:embedder")
    with model_servers.model_server("openai", monkeypatch):
        assert ingest(open_base(), [str(write_files({"a.md": "apple"}))]).chunks_embedded == 1
        yield


def conflict_at_search():
    close_bases()
    base = open_base()
    with base.database.reading() as connection:
        return embedder_conflict(connection, base.encoders.embedder)


@pytest.mark.parametrize("change", [lambda vector: vector[::-1], lambda vector: vector[:32]])
def test_other_weights_under_the_same_name_add_no_vector_until_a_reindex(write_files, monkeypatch, change):
    monkeypatch.setattr(
        model_servers, "vector_of", lambda text, old=model_servers.vector_of: change(old(text))
    )
    write_files({"b.md": "banana"})

    report = sync(open_base())

    assert report.chunks_embedded == 0 and "istok reindex" in report.warnings[0]
    assert status(open_base()).vectors_pending == 1 and "weights" in conflict_at_search()
    assert reindex(open_base()).chunks_embedded == 2
    assert conflict_at_search() is None


def test_a_base_with_no_fingerprint_keeps_its_vectors_and_gets_one(write_files, monkeypatch):
    with open_base().database.writing() as connection:
        assert connection.execute(facts.delete().where(facts.c.name == "embedder_fingerprint")).rowcount == 1
    assert conflict_at_search() is None and reindex(open_base()).chunks_embedded == 0
    write_files({"b.md": "banana"})
    assert sync(open_base()).chunks_embedded == 1

    monkeypatch.setattr(model_servers, "vector_of", lambda text: [1.0] * 64)
    assert "weights" in conflict_at_search()
