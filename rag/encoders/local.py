"""The embedder and the reranker on CTranslate2, with their vocabularies."""

import hashlib
import json
import os
import re
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor

from istok.config.errors import SettingsError
from istok.rag.limits import WORKERS
from istok.rag.processes import short_lived

# "Unknown", the two marks of a text's ends, and one ordinary piece, without which no model loads.
_FIRST_PIECES = (0, 1, 2, 3)
_LONGEST_PIECE, _HASHES = 16, 2**20
_loading = threading.Lock()
Vectors = NDArray[np.float32]

# Larger batches are no faster on a CPU, and small ones keep every core busy to the end.
_BATCH_TOKENS = 256
_MAX_TOKENS = 512
_MAX_QUERY_TOKENS = 96
# The first five are what CTranslate2 demands. VBMI2 leaves out older Xeons, whose clock drops under AVX-512.
_AVX512_FLAGS = {"avx512f", "avx512cd", "avx512vl", "avx512dq", "avx512bw", "avx512_vbmi2"}


@dataclass(frozen=True, slots=True)
class Vocabulary:
    ids: Callable[[str], list[int]]
    start: int
    separator: int


def load_vocabulary(folder: Path) -> Vocabulary:
    pieces = folder / "sentencepiece.bpe.model"
    if not pieces.is_file():
        return tokenizer_vocabulary(folder / "tokenizer.json")
    # The same ids as tokenizer.json gives, in a fifth of the memory, and shared by both default models.
    with _loading:
        return _xlm_roberta_vocabulary(pieces.read_bytes(), folder.parent.parent)


def tokenizer_vocabulary(path: Path) -> Vocabulary:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    start, separator = tokenizer.encode("").ids
    return Vocabulary(
        lambda text: list(tokenizer.encode(text, add_special_tokens=False).ids), start, separator
    )


@lru_cache(maxsize=1)
def _xlm_roberta_vocabulary(model: bytes, cache_folder: Path) -> Vocabulary:
    """Loading its 250,000 pieces takes half a second, so a short-lived process loads those that a text holds.

    The ids are the same either way, since no other piece can match.
    """
    whole = cache(partial(SentencePieceProcessor, model_proto=model))
    path = cache_folder / f"index-{zlib.crc32(model):08x}.npy"
    index = cache(lambda: _kept(path, partial(_index_of_pieces, model)))

    def cut_to(numbers: Sequence[int]) -> SentencePieceProcessor:
        _, starts, ends = index()
        pieces = b"".join(model[starts[n] : ends[n]] for n in numbers)
        return SentencePieceProcessor(model_proto=pieces + model[ends[-1] :])

    normalizer = cache(partial(cut_to, _FIRST_PIECES))

    @lru_cache(maxsize=256)
    def encode_alone(text: str) -> list[int]:
        words = set(re.findall("▁?[^▁]*", normalizer().normalize(text)))
        parts = {word[at : at + _LONGEST_PIECE] for word in words for at in range(len(word))}
        held = np.zeros(_HASHES, bool)
        held[[_hash(part[: n + 1]) for part in parts for n in range(len(part))]] = True
        numbers = sorted({*_FIRST_PIECES, *np.flatnonzero(held.take(index()[0])).tolist()})
        return [numbers[n] for n in cut_to(numbers).encode(text)]

    def ids(text: str) -> list[int]:
        found = encode_alone(text) if short_lived.is_set() else whole().encode(text)
        # XLM-R numbers its pieces one higher than SentencePiece does, and "unknown" 3 instead of 0.
        return [number + 1 if number else 3 for number in found]

    return Vocabulary(ids, start=0, separator=2)


def _hash(piece: str) -> int:
    return zlib.crc32(piece.encode()) % _HASHES


def _index_of_pieces(model: bytes) -> NDArray[np.int32]:
    """Each piece's hash, and where its record starts and ends. The records open the model's file."""
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    pieces = ModelProto.FromString(model).pieces
    # A record has a byte for its tag and one for its length.
    ends = np.cumsum([0, *(each.ByteSize() + 2 for each in pieces)])
    return np.array([[_hash(each.piece) for each in pieces], ends[:-1], ends[1:]], np.int32)


def _kept(path: Path, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    """An array that is made once, if the cache can be written."""
    with suppress(OSError, ValueError, EOFError):
        return np.asarray(np.load(path))
    made = make()
    with suppress(OSError):
        np.save(path, made)
    return made


def prefer_avx512(description: Path = Path("/proc/cpuinfo")) -> None:
    """It saves a fifth of the time, but CTranslate2 picks it only if told so before its import."""
    with suppress(OSError):
        if _AVX512_FLAGS.issubset(description.read_text(encoding="ascii", errors="ignore").split()):
            os.environ.setdefault("CT2_FORCE_CPU_ISA", "AVX512")


class _Transformer:
    """Runs token sequences through the model, one small batch a core."""

    def __init__(self, folder: Path) -> None:
        prefer_avx512()
        import ctranslate2

        self.vocabulary = load_vocabulary(folder / "original")
        self.config = _read_json(folder / "original/config.json")
        # One thread to a batch is a quarter faster than several threads sharing one.
        self._model = ctranslate2.Encoder(
            str(folder), compute_type="int8", inter_threads=WORKERS, intra_threads=1
        )
        self._pool = ThreadPoolExecutor(WORKERS, thread_name_prefix="encoder")

    def run(
        self,
        sequences: Sequence[list[int]],
        pool: Callable[[Vectors], Vectors],
        second_segment_at: int = _MAX_TOKENS,
    ) -> Vectors:
        def run_batch(batch: list[int]) -> None:
            ids = [sequences[index] for index in batch]
            types = [[int(at >= second_segment_at) for at in range(len(row))] for row in ids]
            states = np.asarray(self._model.forward_batch(ids, token_type_ids=types).last_hidden_state)
            for index, state in zip(batch, states, strict=True):
                pooled[index] = pool(state[: len(sequences[index])])

        pooled = np.empty((len(sequences), self.config["hidden_size"]), np.float32)
        list(self._pool.map(run_batch, _batches_by_length(sequences)))
        return pooled


def _batches_by_length(sequences: Sequence[list[int]]) -> Iterator[list[int]]:
    budget = min(_BATCH_TOKENS, sum(map(len, sequences)) // WORKERS)
    longest_first = sorted(range(len(sequences)), key=lambda index: -len(sequences[index]))
    start = 0
    while start < len(longest_first):
        size = max(1, budget // len(sequences[longest_first[start]]))
        yield longest_first[start : start + size]
        start += size


def _read_json(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text(encoding="utf-8"))) if path.is_file() else {}


class LocalEmbedder:
    is_local = True

    def __init__(self, name: str, folder: Path) -> None:
        self.name, self._folder = name, folder
        self._transformer = _Transformer(folder)
        original = folder / "original"
        trained_length = _read_json(original / "sentence_bert_config.json").get("max_seq_length")
        self._max_tokens = min(trained_length or _MAX_TOKENS, _MAX_TOKENS)
        self._pools_first_token = _read_json(original / "1_Pooling/config.json").get("pooling_mode_cls_token")
        prompts = _read_json(original / "config_sentence_transformers.json").get("prompts") or {}
        # The E5 models need their prefixes but do not declare them.
        if not any(prompts.values()) and "e5" in Path(name).name.lower().split("-"):
            prompts = {"query": "query: ", "passage": "passage: "}
        self._query_prefix = prompts.get("query", "")
        self._passage_prefix = prompts.get("passage") or prompts.get("document", "")

    def count_tokens(self, text: str) -> int:
        return len(self._transformer.vocabulary.ids(text))

    def embed_queries(self, texts: Sequence[str]) -> Vectors:
        return self._embed([self._query_prefix + text for text in texts])

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        return self._embed([self._passage_prefix + text for text in texts])

    def embed_examples(self, texts: Sequence[str]) -> Vectors:
        """A fixed list's vectors are kept beside the model, so that no question waits for them."""
        path = self._folder / f"{hashlib.sha256(repr(list(texts)).encode()).hexdigest()[:16]}.npy"
        return _kept(path, partial(self.embed_queries, texts))

    def _embed(self, texts: Sequence[str]) -> Vectors:
        words = self._transformer.vocabulary
        sequences = [
            [words.start, *words.ids(text)[: self._max_tokens - 2], words.separator] for text in texts
        ]
        vectors = self._transformer.run(
            sequences, lambda states: states[0] if self._pools_first_token else states.mean(axis=0)
        )
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors


class Reranker:
    def __init__(self, name: str, folder: Path) -> None:
        if not (folder / "head.npz").is_file():
            raise SettingsError(f"{name} is not a cross-encoder")
        self.name = name
        self._transformer = _Transformer(folder)
        with np.load(folder / "head.npz") as head:
            self._head = dict(head)

    def score(self, query: str, passages: Sequence[str], max_tokens: int = 256) -> list[float]:
        """How well each passage answers the query, as a logit. A passage is read up to `max_tokens`."""
        words, head = self._transformer.vocabulary, self._head
        opening = [words.start, *words.ids(query)[:_MAX_QUERY_TOKENS], words.separator]
        is_bert = self._transformer.config["model_type"] == "bert"
        if not is_bert:
            opening.append(words.separator)
        room = min(max_tokens, _MAX_TOKENS - len(opening) - 1)
        sequences = [[*opening, *words.ids(passage)[:room], words.separator] for passage in passages]
        first = self._transformer.run(
            sequences, lambda states: states[0], len(opening) if is_bert else _MAX_TOKENS
        )
        # einsum keeps BLAS from waking threads of its own, which would spin on the encoder's cores.
        hidden = np.tanh(np.einsum("bi,oi->bo", first, head["hidden_weight"]) + head["hidden_bias"])
        logits = np.einsum("bi,i->b", hidden, head["output_weight"][-1]) + head["output_bias"][-1]
        return [float(logit) for logit in logits]
