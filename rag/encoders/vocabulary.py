"""Text to token ids."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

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
        return _xlm_roberta_vocabulary(pieces.read_bytes())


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
def _xlm_roberta_vocabulary(model: bytes) -> Vocabulary:
    from sentencepiece import SentencePieceProcessor

    pieces = SentencePieceProcessor(model_proto=model)
    # XLM-R numbers its pieces one higher than SentencePiece does, and "unknown" 3 instead of 0.
    return Vocabulary(lambda text: [i + 1 if i else 3 for i in pieces.encode(text)], start=0, separator=2)
