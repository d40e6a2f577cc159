"""Text to token ids."""

import hashlib
import os
import re
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from sentencepiece import SentencePieceProcessor

_OTHER_LETTER = re.compile(r"[^\W\d_a-zA-Zа-яёА-ЯЁ]")
_loading = threading.Lock()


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
    """The pieces of a hundred languages take half a second to load, so most wait for a text that needs them.

    A piece with another letter cannot match a text that has none, so the ids are the same either way.
    """
    path = cache_folder / f"pieces-{hashlib.sha256(model).hexdigest()[:16]}.npz"
    with np.load(path) if path.is_file() else nullcontext(_usual_pieces(model, path)) as stored:
        usual, numbers = SentencePieceProcessor(model_proto=stored["model"].tobytes()), stored["numbers"]
    every = cache(partial(SentencePieceProcessor, model_proto=model))

    def ids(text: str) -> list[int]:
        is_usual = not _OTHER_LETTER.search(usual.normalize(text))
        found = numbers[usual.encode(text)].tolist() if is_usual else every().encode(text)
        # XLM-R numbers its pieces one higher than SentencePiece does, and "unknown" 3 instead of 0.
        return [number + 1 if number else 3 for number in found]

    return Vocabulary(ids, start=0, separator=2)


def _usual_pieces(model: bytes, path: Path) -> dict[str, Any]:
    """The model cut down to English and Russian letters, and its pieces' numbers in the whole one."""
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    whole = ModelProto.FromString(model)
    numbers = [n for n, each in enumerate(whole.pieces) if not _OTHER_LETTER.search(each.piece)]
    # In the order of its trie, the model loads a fifth faster.
    numbers.sort(key=lambda n: whole.pieces[n].piece)
    pieces = [whole.pieces[n] for n in numbers]
    usual = ModelProto(pieces=pieces, trainer_spec=whole.trainer_spec, normalizer_spec=whole.normalizer_spec)
    stored = {"model": np.frombuffer(usual.SerializeToString(), np.uint8), "numbers": np.array(numbers)}
    with suppress(OSError):
        np.savez(draft := path.with_suffix(f".{os.getpid()}.npz"), allow_pickle=False, **stored)
        draft.replace(path)
    return stored
