"""What a question asks for, and whether it leans on the chat, told by its likeness to labelled examples."""

import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np

from istok.config.errors import ModelError
from istok.rag.base import KnowledgeBase
from istok.rag.encoders.examples import example_vectors
from istok.rag.encoders.loading import Embedder
from istok.rag.encoders.local import Vectors
from istok.rag.text.terms import STOP_WORDS, stem, terms, tokens

Group = Literal["asks", "in_chat"]

_RIDGE = 0.3
# Whether a question leans on the chat is a matter of its grammar far more than of its subject.
_SHARE_OF_MEANING: dict[Group, float] = {"asks": 1.0, "in_chat": 0.25}


@dataclass(frozen=True, slots=True)
class _Examples:
    group: Group
    labels: list[str]
    texts: list[str]
    # A row an example, with 1 in its label's column.
    targets: Vectors


def classify(base: KnowledgeBase, group: Group, texts: Sequence[str]) -> list[dict[str, float]]:
    """For each text, how well each of the group's labels fits it, from 0 to 1."""
    embedder = base.encoders.embedder
    with suppress(ModelError):
        return _classifier(group, embedder, base.settings.ISTOK_CACHE).scores(texts)
    return _classifier(group, None, base.settings.ISTOK_CACHE).scores(texts)


@cache
def asking_terms(label: str) -> frozenset[str]:
    """The terms that ask for something in the examples, and so do not say what a question is about."""
    return frozenset(terms(" ".join(_table()["asks"][label])))


class _Classifier:
    """Kernel ridge regression. The kernel adds shared words, function words too, to nearness in meaning."""

    def __init__(self, examples: _Examples, embedder: Embedder | None, vectors: Vectors | None) -> None:
        self._examples, self._embedder, self._vectors = examples, embedder, vectors
        bags = [_bag(examples.group, text) for text in examples.texts]
        self._columns = {word: at for at, word in enumerate(sorted(set().union(*bags)))}
        self._rarity = np.ones(len(self._columns), np.float32)
        self._rarity = np.log(1 + len(bags) / np.count_nonzero(self._words(examples.texts), axis=0))
        self._own_words = self._words(examples.texts)
        kernel = self._kernel(examples.texts, vectors)
        self._coefficients = np.linalg.solve(kernel + _RIDGE * np.eye(len(bags)), examples.targets)

    def scores(self, texts: Sequence[str]) -> list[dict[str, float]]:
        kernel = self._kernel(texts, self._embedder.embed_queries(texts) if self._embedder else None)
        rows = np.einsum("te,el->tl", kernel, self._coefficients).clip(0, 1)
        return [dict(zip(self._examples.labels, row.tolist(), strict=True)) for row in rows]

    def _kernel(self, texts: Sequence[str], vectors: Vectors | None) -> Vectors:
        kernel: Vectors = np.einsum("tw,ew->te", self._words(texts), self._own_words)
        if vectors is not None and self._vectors is not None:
            nearness = np.einsum("td,ed->te", vectors, self._vectors).clip(0) ** 2
            kernel += _SHARE_OF_MEANING[self._examples.group] * nearness
        return kernel

    def _words(self, texts: Sequence[str]) -> Vectors:
        rows = np.zeros((len(texts), len(self._columns)), np.float32)
        for row, bag in zip(rows, (_bag(self._examples.group, text) for text in texts), strict=True):
            known = [self._columns[word] for word in bag if word in self._columns]
            row[known] = self._rarity[known]
            # Words that no example has make a text less like any of them.
            row /= np.sqrt(np.sum(row**2) + (len(bag) - len(known)) * self._rarity.min() ** 2) or 1.0
        return rows


def _bag(group: Group, text: str) -> set[str]:
    words = [token.lower() for token in tokens(text)]
    if group == "asks":
        kept = list(map(stem, words))
    else:
        grammar = (
            STOP_WORDS | {"x"} | {token.lower() for each in _table()[group]["more"] for token in tokens(each)}
        )
        kept = [word if word in grammar else "W" for word in words]
    subjects = sum(word not in STOP_WORDS for word in words)
    sizes = {f"over {size}" if subjects > size else f"up to {size}" for size in (1, 2, 4)}
    return {*kept, *map(" ".join, pairwise(["^", *kept, "$"])), *sizes}


@cache
def _table() -> dict[str, dict[str, list[str]]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@lru_cache(maxsize=4)
def _classifier(group: Group, embedder: Embedder | None, cache_folder: Path) -> _Classifier:
    table = _table()[group]
    texts = [text for own in table.values() for text in own]
    targets = np.repeat(np.eye(len(table), dtype=np.float32), [len(own) for own in table.values()], axis=0)
    vectors = example_vectors(embedder, texts, cache_folder) if embedder else None
    return _Classifier(_Examples(group, list(table), texts, targets), embedder, vectors)
