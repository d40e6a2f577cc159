"""The configured encoders, loaded on first use. One that cannot be had becomes a warning."""

import threading
import time
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, partial
from typing import Generic, Protocol, TypeVar

from istok.config import Settings
from istok.config.errors import SettingsError
from istok.config.notices import Code, Notice
from istok.rag.encoders.files import EncoderUnavailableError, converted_model
from istok.rag.encoders.local import LocalEmbedder, Reranker, Vectors

T = TypeVar("T")

_PROVIDERS = ("openai:", "gemini:", "litellm:")
# What the lack of each encoder means.
_WITHOUT = {
    "ISTOK_EMBEDDER": (Code.KEYWORDS_ONLY, "Search runs on keywords alone"),
    "ISTOK_RERANKER": (Code.ROUGH_RANKING, "Results are not reranked"),
}
_RETRY_SECONDS = 300


class Embedder(Hashable, Protocol):
    """Each method gives one unit vector a text."""

    name: str
    is_local: bool

    def embed_queries(self, texts: Sequence[str]) -> Vectors: ...

    def embed_passages(self, texts: Sequence[str]) -> Vectors: ...

    def embed_examples(self, texts: Sequence[str]) -> Vectors: ...


class _Slot(Generic[T]):
    def __init__(self, setting: str, name: str, load: Callable[[str], T]) -> None:
        self._setting, self._name, self._load = setting, name, load
        self._lock, self._retry_at = threading.Lock(), 0.0
        self._value: T | None = None
        self.warning: Notice | None = None

    def get(self) -> T | None:
        setting, name = self._setting, self._name
        with self._lock:
            if self._value is None and name.lower() != "none" and time.monotonic() >= self._retry_at:
                try:
                    self._value, self.warning = self._load(name), None
                except SettingsError as error:
                    advice = "Fix it or set it to none."
                    raise SettingsError(f"Bad setting {setting}: {error}. {advice}") from None
                except EncoderUnavailableError as error:
                    self._retry_at = time.monotonic() + _RETRY_SECONDS
                    code, consequence = _WITHOUT[setting]
                    advice = f"Go online, or set {setting} to a local folder or to none."
                    self.warning = code(f"{consequence}: {name} is unavailable, as {error}. {advice}")
            return self._value


class Encoders:
    def __init__(self, settings: Settings) -> None:
        self._embedder = _Slot("ISTOK_EMBEDDER", settings.ISTOK_EMBEDDER, partial(_embedder, settings))
        self._reranker = _Slot("ISTOK_RERANKER", settings.ISTOK_RERANKER, partial(_reranker, settings))

    @property
    def embedder(self) -> Embedder | None:
        return self._embedder.get()

    @property
    def reranker(self) -> Reranker | None:
        return self._reranker.get()

    @property
    def warnings(self) -> tuple[Notice, ...]:
        """Why an encoder that was asked for is missing."""
        return tuple(slot.warning for slot in (self._embedder, self._reranker) if slot.warning)


def _embedder(settings: Settings, name: str) -> Embedder:
    if name.startswith(_PROVIDERS):
        from istok.rag.encoders.provider import ProviderEmbedder

        return ProviderEmbedder(name, settings)
    return _local_embedder(name, converted_model(name, settings.ISTOK_CACHE))


def _reranker(settings: Settings, name: str) -> Reranker:
    return _local_reranker(name, converted_model(name, settings.ISTOK_CACHE))


# Bases in one process share the loaded models.
_local_embedder, _local_reranker = lru_cache(maxsize=2)(LocalEmbedder), lru_cache(maxsize=2)(Reranker)
