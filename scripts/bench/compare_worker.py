"""One contender of compare_haystack.py. Arguments: `istok|haystack CORPUS EMBEDDER RERANKER [QUESTION]`.

It loads its models, reports the time of an ingest, and then answers a question for each line of its input.
Given a question, Haystack instead opens the store that an earlier run saved, answers and exits.
"""

import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path

Search = Callable[[str], list[str]]


def start_istok(corpus: Path) -> tuple[float, Search]:
    from istok.agents import answer
    from istok.rag.base import open_base
    from istok.rag.ingest.sync import ingest

    # Both are timed with their embedder loaded.
    assert open_base().encoders.embedder
    started = time.perf_counter()
    ingest(open_base(), [str(corpus)])
    seconds = time.perf_counter() - started
    return seconds, lambda text: [
        each.uri.partition("#")[0] for each in answer(text, mode="search").citations
    ]


def start_haystack(corpus: Path, embedder: str, reranker: str) -> tuple[float, Search]:
    from haystack import Document, Pipeline
    from haystack.components.joiners import DocumentJoiner
    from haystack.components.preprocessors import DocumentSplitter
    from haystack.components.retrievers.in_memory import InMemoryBM25Retriever, InMemoryEmbeddingRetriever
    from haystack.document_stores.in_memory import InMemoryDocumentStore
    from haystack_integrations.components.embedders.sentence_transformers import (
        SentenceTransformersDocumentEmbedder,
        SentenceTransformersTextEmbedder,
    )
    from haystack_integrations.components.rankers.sentence_transformers import (
        SentenceTransformersSimilarityRanker,
    )

    saved, seconds = corpus.with_name("haystack.json"), 0.0
    if saved.exists():
        store = InMemoryDocumentStore.load_from_disk(str(saved))
    else:
        store = InMemoryDocumentStore(embedding_similarity_function="cosine")
        document_embedder = SentenceTransformersDocumentEmbedder(model=embedder, progress_bar=False)
        document_embedder.warm_up()
        started = time.perf_counter()
        files = [path for path in corpus.rglob("*") if path.is_file()]
        whole = [
            Document(content=path.read_text(encoding="utf-8"), meta={"file": str(path)}) for path in files
        ]
        pieces = DocumentSplitter(split_by="word", split_length=100).run(whole)["documents"]
        store.write_documents(document_embedder.run(pieces)["documents"])
        seconds = time.perf_counter() - started
        store.save_to_disk(str(saved))

    pipeline = Pipeline()
    pipeline.add_component("embedder", SentenceTransformersTextEmbedder(model=embedder, progress_bar=False))
    pipeline.add_component("vectors", InMemoryEmbeddingRetriever(store, top_k=10))
    pipeline.add_component("keywords", InMemoryBM25Retriever(store, top_k=10))
    pipeline.add_component("joiner", DocumentJoiner())
    pipeline.add_component("ranker", SentenceTransformersSimilarityRanker(model=reranker, top_k=5))
    pipeline.connect("embedder.embedding", "vectors.query_embedding")
    for sender, receiver in (("vectors", "joiner"), ("keywords", "joiner"), ("joiner", "ranker")):
        pipeline.connect(sender, receiver)

    def search(text: str) -> list[str]:
        result = pipeline.run(
            {"embedder": {"text": text}, "keywords": {"query": text}, "ranker": {"query": text}}
        )
        return [document.meta["file"] for document in result["ranker"]["documents"]]

    return seconds, search


def main(name: str, corpus: str, embedder: str, reranker: str, question: str | None = None) -> None:
    seconds, search = (
        start_istok(Path(corpus)) if name == "istok" else start_haystack(Path(corpus), embedder, reranker)
    )
    search(question or "warm up")
    if question:
        return
    print(json.dumps({"seconds": seconds}), flush=True)
    for line in sys.stdin:
        started = time.perf_counter()
        files = search(json.loads(line))
        seconds = time.perf_counter() - started
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(json.dumps({"seconds": seconds, "files": files, "peak_megabytes": peak}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
