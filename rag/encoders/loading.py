"""The configured encoders, loaded on first use. One that cannot be had becomes a warning."""

import threading
import time
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Generic, Protocol, TypeVar

from istok.config import Settings
from istok.config.errors import SettingsError
from istok.config.notices import Code, Notice
from istok.rag.encoders.files import EncoderUnavailableError, converted_model
from istok.rag.encoders.local import LocalEmbedder, Reranker, Vectors

T = TypeVar("T")

_PROVIDERS = ("openai:", "gemini:", "litellm:")
_CODES = {"ISTOK_EMBEDDER": Code.KEYWORDS_ONLY, "ISTOK_RERANKER": Code.ROUGH_RANKING}
_RETRY_SECONDS = 300


class Embedder(Hashable, Protocol):
    """Each method gives one unit vector a text."""

    name: str
    is_local: bool

    def embed_queries(self, texts: Sequence[str]) -> Vectors: ...

    def embed_passages(self, texts: Sequence[str]) -> Vectors: ...

    def embed_examples(self, texts: Sequence[str]) -> Vectors: ...


class _Slot(Generic[T]):
    def __init__(self, setting: str, name: str, load: Callable[[str], T], consequence: str) -> None:
        self._setting, self._name, self._load, self._consequence = setting, name, load, consequence
        self._lock = threading.Lock()
        self._value: T | None = None
        self._retry_at = 0.0
        self.warning: Notice | None = None

    def get(self) -> T | None:
        if self._name.lower() == "none":
            return None
        with self._lock:
            if self._value is None and time.monotonic() >= self._retry_at:
                try:
                    self._value, self.warning = self._load(self._name), None
                except SettingsError as error:
                    raise SettingsError(
                        f"Bad setting {self._setting}: {error}. Fix it or set it to none."
                    ) from None
                except EncoderUnavailableError as error:
                    self._retry_at = time.monotonic() + _RETRY_SECONDS
                    self.warning = _CODES[self._setting](
                        f"{self._consequence}: {self._name} is unavailable, as {error}. "
                        f"Go online, or set {self._setting} to a local folder or to none."
                    )
            return self._value


class Encoders:
    def __init__(self, settings: Settings) -> None:
        cache = settings.ISTOK_CACHE
        self._embedder = _Slot(
            "ISTOK_EMBEDDER",
            settings.ISTOK_EMBEDDER,
            lambda name: _embedder(name, settings),
            "Search runs on keywords alone",
        )
        self._reranker = _Slot(
            "ISTOK_RERANKER",
            settings.ISTOK_RERANKER,
            lambda name: _reranker(name, converted_model(name, cache)),
            "Results are not reranked",
        )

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


def _embedder(name: str, settings: Settings) -> Embedder:
    if name.startswith(_PROVIDERS):
        from istok.rag.encoders.provider import ProviderEmbedder

        return ProviderEmbedder(name, settings)
    return _local_embedder(name, converted_model(name, settings.ISTOK_CACHE))


# Bases in one process share the loaded models.
_local_embedder = lru_cache(maxsize=2)(LocalEmbedder)
_reranker = lru_cache(maxsize=2)(Reranker)
