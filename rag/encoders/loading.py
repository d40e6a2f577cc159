"""The configured encoders, loaded on first use. One that cannot be had becomes a warning.

A model's files are fetched once, converted once, and then read from the cache with no network.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from filelock import FileLock

from istok.config import Settings
from istok.config.errors import Code, IstokError, Notice, SettingsError
from istok.rag.encoders.local import LocalEmbedder, Reranker, Vectors

T = TypeVar("T")

_PROVIDERS = ("openai:", "gemini:", "litellm:")
# What the lack of each encoder means.
_WITHOUT = {
    "ISTOK_EMBEDDER": (Code.KEYWORDS_ONLY, "Search runs on keywords alone"),
    "ISTOK_RERANKER": (Code.ROUGH_RANKING, "Results are not reranked"),
}
_RETRY_SECONDS = 300
# Part of a cached folder's name: raise it when the conversion changes.
_FORMAT = 1
_STALL_SECONDS = 30
WEIGHTS = "model.safetensors"
DESCRIPTIONS = (
    "config.json",
    "tokenizer.json",
    "sentencepiece.bpe.model",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "1_Pooling/config.json",
)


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


class EncoderUnavailableError(IstokError):
    """A model cannot be had now. Search goes on without it."""


def converted_model(name: str, cache: Path) -> Path:
    """The folder that holds the int8 form of a hub model or of a local one."""
    local = folder.resolve() if (folder := Path(name).expanduser()).is_dir() else None
    if not (local or re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name, re.ASCII)):
        raise SettingsError(f"{name} is neither a folder nor a Hugging Face model name")
    if local and not (local / WEIGHTS).is_file():
        raise SettingsError(f"{local} holds no {WEIGHTS}")
    origin = f"{local}:{(local / WEIGHTS).stat().st_mtime_ns}" if local else name
    digest = hashlib.blake2b(origin.encode(), digest_size=4).hexdigest()
    target = cache / "encoders" / f"{Path(name).name}-{digest}-v{_FORMAT}"
    try:
        if not target.is_dir():
            target.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{target}.lock"):
                if not target.is_dir():
                    _convert(name, local or download(name), target)
    except OSError as error:
        raise EncoderUnavailableError(f"cannot write to {cache}: {error.strerror}") from error
    return target


def download(name: str) -> Path:
    from httpx import TransportError
    from huggingface_hub import constants, hf_hub_download, set_client_factory
    from huggingface_hub.errors import EntryNotFoundError

    from istok.rag.providers.network import http_client

    patience = max(_STALL_SECONDS, constants.HF_HUB_DOWNLOAD_TIMEOUT)
    set_client_factory(lambda: http_client(patience, follow_redirects=True))
    if "HF_HUB_DISABLE_XET" not in os.environ:
        # Xet transfers have a client of their own, which knows nothing of these rules.
        constants.HF_HUB_DISABLE_XET = True
    print(f"Fetching {name} (once)", file=sys.stderr)
    try:
        # A download retries a hub that is out of reach for half a minute, where its cache might do.
        offline = constants.HF_HUB_OFFLINE or not _is_reachable(name, patience)
        fetch = partial(hf_hub_download, name, local_files_only=offline)
        # By name, since a mirror may serve a model's files and refuse to list them.
        folder = Path(fetch(WEIGHTS)).parent
        for description in DESCRIPTIONS:
            try:
                fetch(description)
            except EntryNotFoundError as error:
                # A model may lack a file, but one that did not arrive would spoil the conversion.
                if isinstance(error.__cause__, TransportError):
                    raise
    # The hub client raises many unrelated types for "offline", "refused" and "no such model".
    except Exception as error:
        raise EncoderUnavailableError(f"it cannot be downloaded ({type(error).__name__})") from error
    return folder


def _is_reachable(name: str, seconds: float) -> bool:
    from httpx import TransportError
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url(name, WEIGHTS), timeout=seconds)
    except TransportError:
        return False
    return True


def _convert(name: str, original: Path, target: Path) -> None:
    print(f"Converting {name} to int8 (once)", file=sys.stderr)
    draft = Path(f"{target}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    # In a process of its own, because it needs over a gigabyte that Python would not give back.
    command = [sys.executable, "-P", "-m", "istok.rag.encoders.convert", str(original), str(draft)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode:
        shutil.rmtree(draft, ignore_errors=True)
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit code {done.returncode}"
        raise EncoderUnavailableError(f"it cannot be converted ({cause})")
    draft.rename(target)
