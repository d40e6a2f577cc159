import numpy as np
import pytest

from istok.config import Settings
from istok.config.errors import ModelError, SettingsError
from istok.rag import VectorStore
from istok.rag.base import open_base
from istok.rag.encoders.provider import BATCH_SIZE, ProviderEmbedder
from istok.rag.ingest.sync import ingest
from tests.support.model_servers import KEY, Failure, Raw, Reply, model_server, vector_of

NAMES = {"gemini": "gemini:embedder", "openai": "openai:embedder", "litellm": "litellm:openai/embedder"}


@pytest.fixture(params=NAMES)
def served(request, monkeypatch):
    with model_server(request.param, monkeypatch) as server:
        yield server, ProviderEmbedder(NAMES[request.param], Settings())


def test_texts_go_in_batches_and_come_back_as_unit_rows_in_order(served):
    server, embedder = served
    texts = [f"счёт номер {n}" for n in range(BATCH_SIZE + 4)]

    vectors = embedder.embed_passages(texts)

    assert [len(request.texts) for request in server.requests] == [BATCH_SIZE, 4]
    expected = np.array([vector_of(text) for text in texts])
    assert vectors.dtype == np.float32
    assert np.allclose(vectors, expected / np.linalg.norm(expected, axis=1, keepdims=True), atol=1e-6)


def test_a_server_with_a_smaller_batch_limit_gets_smaller_batches_from_then_on(served):
    server, embedder = served
    too_many = Failure(413, "batch size 96 > maximum allowed batch size 32")
    server.script(lambda request: too_many if len(request.texts) > 32 else Reply())
    texts = [f"счёт номер {n}" for n in range(BATCH_SIZE + 4)]

    vectors = embedder.embed_passages(texts)
    server.requests.clear()

    assert list(vectors.argmax(axis=1)) == [np.argmax(vector_of(text)) for text in texts]
    assert np.array_equal(embedder.embed_passages(texts), vectors)
    assert [len(request.texts) for request in server.requests] == [24, 24, 24, 24, 4]


def test_a_text_that_no_batch_can_hold_is_an_error_and_shrinks_no_later_batch(served):
    server, embedder = served
    server.script(lambda request: Failure(413, "too many tokens") if "long" in request.texts else Reply())
    with pytest.raises(ModelError, match="ISTOK_EMBEDDER"):
        embedder.embed_passages(["a", "long", "b", "c"])
    embedder.embed_passages(["a", "b", "c"])
    assert server.requests[-1].texts == ["a", "b", "c"]


def test_a_busy_provider_gets_three_attempts(served):
    server, embedder = served
    server.script(Failure(429, headers={"Retry-After": "7"}), Failure(503), Reply())
    assert embedder.embed_queries(["счёт"]).shape == (1, 64)
    assert server.waits == [7, 4]

    server.script(Failure(503))
    with pytest.raises(ModelError, match=r"503.*ISTOK_EMBEDDER"):
        embedder.embed_queries(["счёт"])
    assert len(server.requests) == 6


def test_a_rejected_key_is_named_and_not_shown(served):
    server, embedder = served
    server.script(Failure(401, f"Incorrect API key provided: {KEY}"))
    with pytest.raises(ModelError, match=r"Check (GOOGLE|OPENAI)_API_KEY") as caught:
        embedder.embed_queries(["счёт"])
    assert KEY not in str(caught.value)
    assert len(server.requests) == 1


def test_gemini_is_told_queries_from_passages(monkeypatch):
    with model_server("gemini", monkeypatch) as server:
        embedder = ProviderEmbedder("gemini:embedder", Settings())
        embedder.embed_queries(["a"])
        embedder.embed_passages(["a"])
    tasks = [request.body["requests"][0]["taskType"] for request in server.requests]
    assert tasks == ["RETRIEVAL_QUERY", "RETRIEVAL_DOCUMENT"]


@pytest.mark.parametrize(
    "body",
    [
        '{"data": [{"index": 0, "embedding": [1, 2]}]}',
        '{"data": [{"embedding": [0]}, {"embedding": [1]}]}',
        "[]",
    ],
)
def test_missing_or_empty_vectors_are_an_error(monkeypatch, body):
    with model_server("openai", monkeypatch) as server, pytest.raises(ModelError):
        server.script(Raw(body))
        ProviderEmbedder("openai:embedder", Settings()).embed_passages(["a", "b"])


def test_a_missing_key_or_model_name_is_named():
    with pytest.raises(ModelError, match="Set GOOGLE_API_KEY"):
        ProviderEmbedder("gemini:embedder", Settings()).embed_queries(["a"])
    with pytest.raises(SettingsError, match="ISTOK_EMBEDDER"):
        ProviderEmbedder("openai:", Settings())


def test_the_setting_sends_passages_and_queries_to_the_provider(monkeypatch, write_files):
    monkeypatch.setenv("ISTOK_EMBEDDER", "openai:embedder")
    monkeypatch.setenv("ISTOK_RERANKER", "none")
    folder = write_files({"port.txt": "Шлюз работает на порту 8080.", "shift.txt": "Смена длится неделю."})
    with model_server("openai", monkeypatch) as server:
        ingest(open_base(), [str(folder)])
        hits = VectorStore().search("На каком порту работает шлюз?")

    assert hits[0]["metadata"]["source"] == "port.txt"
    sent = "\n".join(text for request in server.requests for text in request.texts)
    assert "Смена длится неделю." in sent
    assert "На каком порту работает шлюз?" in sent
