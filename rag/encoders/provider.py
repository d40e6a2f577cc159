"""Embeddings from a provider's API: `openai:<model>`, `gemini:<model>` or `litellm:<name>`."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from istok.config.environment import Settings
from istok.config.errors import ModelError, SettingsError
from istok.rag.encoders.local import Vectors
from istok.rag.providers.models import Kind, load_litellm, provider_for
from istok.rag.providers.network import http_client
from istok.rag.providers.retrying import ProviderError, attempts, naming_failures

# Gemini takes 100 texts a request, and Cohere, through LiteLLM, 96. A server that takes fewer gets fewer.
BATCH_SIZE = 96


class ProviderEmbedder:
    is_local = False

    def __init__(self, name: str, settings: Settings) -> None:
        kind, _, model = name.partition(":")
        if not model.strip():
            raise SettingsError(f"{name!r} names no model: write ISTOK_EMBEDDER={kind}:<model>")
        self.name = name
        self._provider = provider_for(cast(Kind, kind), model.strip(), "ISTOK_EMBEDDER", settings)
        self._batch_size = BATCH_SIZE

    def embed_queries(self, texts: Sequence[str]) -> Vectors:
        return self._embed(texts, "RETRIEVAL_QUERY")

    embed_examples = embed_queries

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        return self._embed(texts, "RETRIEVAL_DOCUMENT")

    def _embed(self, texts: Sequence[str], task: str) -> Vectors:
        if not texts:
            return np.empty((0, 0), dtype=np.float32)
        provider = self._provider
        keyless = provider.kind == "litellm" or (provider.kind == "openai" and provider.address)
        if not provider.key and not keyless:
            raise ModelError(f"ISTOK_EMBEDDER={self.name} needs a key. Set {provider.key_setting}.")
        # Providers refuse an empty text, and the whole batch with it.
        rows = self._in_batches([text or " " for text in texts], task)
        if len(rows) != len(texts) or len({len(row) for row in rows}) != 1:
            raise ModelError(f"{provider} did not send one vector for each text. Check ISTOK_EMBEDDER.")
        vectors = np.asarray(rows, dtype=np.float32)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not (np.isfinite(lengths).all() and lengths.all()):
            raise ModelError(f"{provider} sent empty or broken vectors. Check ISTOK_EMBEDDER.")
        return np.asarray(vectors / lengths)

    def _in_batches(self, texts: list[str], task: str) -> list[list[float]]:
        rows: list[list[float]] = []
        size, start = self._batch_size, 0
        while batch := texts[start : start + size]:
            try:
                for attempt in attempts():
                    with attempt, naming_failures(self._provider):
                        rows += self._request(batch, task)
                start += len(batch)
            except ProviderError as error:
                if len(batch) == 1 or not (error.is_too_long or error.is_unexplained):
                    raise
                size = len(batch) // 2
        # Not before the end, since one text that no batch can hold would bring the size down to 1.
        self._batch_size = size
        return rows

    def _request(self, texts: list[str], task: str) -> list[list[float]]:
        provider = self._provider
        if provider.kind == "gemini":
            # A Content apiece: newer models make one vector of a list of plain strings.
            contents = [{"parts": [{"text": text}]} for text in texts]
            reply = self._client.models.embed_content(
                model=provider.model, contents=contents, config={"task_type": task}
            )
            return [list(embedding.values) for embedding in reply.embeddings]
        if provider.kind == "openai":
            # Not every compatible server knows the SDK's default, base64.
            reply = self._client.embeddings.create(model=provider.model, input=texts, encoding_format="float")
        else:
            reply = self._client.embedding(model=provider.model, input=texts, **provider.litellm_options())
        items = sorted((dict(item) for item in reply.data), key=lambda item: item.get("index") or 0)
        return [list(item["embedding"]) for item in items]

    @cached_property
    def _client(self) -> Any:
        http = http_client(self._provider.timeout, follow_redirects=True)
        if self._provider.kind == "gemini":
            from google import genai

            return genai.Client(**self._provider.gemini_options(http))
        if self._provider.kind == "openai":
            from openai import OpenAI

            return OpenAI(**self._provider.openai_options(http))
        return load_litellm(self._provider)
