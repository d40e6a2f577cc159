"""The one classifier: what a text is, told by its likeness to the labelled examples in intents.toml."""

import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np

from istok.config.errors import ModelError
from istok.rag.base import KnowledgeBase
from istok.rag.encoders.loading import Embedder
from istok.rag.encoders.local import Vectors
from istok.rag.text.terms import PRONOUNS, STOP_WORDS, stem, terms, tokens

Table = Literal["route", "asks", "in_chat", "notice"]

_RIDGE, _LEAST_TOTAL = 0.3, 0.5
# A question that is like none of the examples asks for a fact.
_FACT_BY_DEFAULT = 0.25
# The label that the examples of other tables have in each table.
_BORROWED: dict[Table, tuple[str, tuple[Table, ...]]] = {
    "route": ("question", ("asks", "in_chat")),
    "asks": ("fact", ()),
    "in_chat": ("alone", ("asks",)),
    "notice": ("other", ("route", "asks")),
}
_LEAST_ASKING_WEIGHT = 0.02


def classify(base: KnowledgeBase, table: Table, texts: Sequence[str]) -> list[dict[str, float]]:
    """For each text, how well each of the table's labels fits it, from 0 to 1."""
    embedder = base.encoders.embedder
    # The other tables go by wording alone. And a provider would charge for each text.
    if embedder and embedder.is_local and table in ("route", "asks"):
        with suppress(ModelError):
            return _classifier(table, embedder).scores(texts)
    return _classifier(table).scores(texts)


def likeliest(scores: Mapping[str, float]) -> str:
    return max(scores, key=scores.__getitem__, default="")


@cache
def asking_terms(label: str | None = None) -> frozenset[str]:
    """The terms that speak for a label, or for any kind of question. They do not say what it is about."""
    if label is None:
        return frozenset().union(*map(asking_terms, examples()["asks"]))
    classifier = _classifier("asks" if label in examples()["asks"] else "route")
    return frozenset(terms(" ".join(classifier.words_for(label))))


@cache
def examples() -> dict[Table, dict[str, list[str]]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))  # type: ignore[return-value]


class _Classifier:
    """Kernel ridge regression. The kernel adds shared words, function words too, to nearness in meaning."""

    def __init__(self, table: Table, embedder: Embedder | None = None) -> None:
        label_of = {text: label for label, own in examples()[table].items() for text in own}
        borrowed, others = _BORROWED[table]
        label_of |= {text: borrowed for other in others for own in examples()[other].values() for text in own}
        self._table, self._embedder, self._texts = table, embedder, list(label_of)
        self._labels = list(dict.fromkeys(label_of.values()))
        counts = Counter(feature for text in self._texts for feature in _features(table, text))
        self._rarity = {
            feature: float(np.log(1 + len(label_of) / count)) for feature, count in counts.items()
        }
        self._holders: defaultdict[str, Vectors] = defaultdict(lambda: np.zeros(len(label_of), np.float32))
        for at, text in enumerate(self._texts):
            for feature, weight in self._weighted(text).items():
                self._holders[feature][at] = weight
        self._vectors = embedder.embed_examples(self._texts) if embedder else None
        self._prior = np.array([_FACT_BY_DEFAULT * (each == "fact") for each in self._labels], np.float32)
        targets = [[label == each for each in self._labels] for label in label_of.values()]
        kernel = self._kernel(self._texts, self._vectors) + _RIDGE * np.eye(len(targets))
        self._coefficients = np.linalg.solve(kernel, np.array(targets, np.float32) - self._prior)

    def scores(self, texts: Sequence[str]) -> list[dict[str, float]]:
        kernel = self._kernel(texts, self._embedder.embed_queries(texts) if self._embedder else None)
        # einsum keeps BLAS from waking threads of its own, which would spin on the encoder's cores.
        rows = (np.einsum("te,el->tl", kernel, self._coefficients) + self._prior).clip(0, 1)
        if self._table == "asks":
            # A long question is less like any example, and still asks for one thing or another.
            rows /= rows.sum(axis=1, keepdims=True).clip(_LEAST_TOTAL)
        return [dict(zip(self._labels, row.tolist(), strict=True)) for row in rows]

    def words_for(self, label: str) -> list[str]:
        column = self._coefficients[:, self._labels.index(label)]
        words = {word.lower() for text in self._texts for word in tokens(text)} - {"x"}
        return [word for word in words if self._holders[stem(word)] @ column >= _LEAST_ASKING_WEIGHT]

    def _kernel(self, texts: Sequence[str], vectors: Vectors | None) -> Vectors:
        kernel = np.zeros((len(texts), len(self._texts)), np.float32)
        for row, text in zip(kernel, texts, strict=True):
            for feature, weight in self._weighted(text).items():
                if feature in self._rarity:
                    row += weight * self._holders[feature]
        if vectors is not None and self._vectors is not None:
            kernel += np.einsum("td,ed->te", vectors, self._vectors).clip(0) ** 2
        return kernel

    def _weighted(self, text: str) -> dict[str, float]:
        """A unit vector. What no example has makes a text less like any of them."""
        features = _features(self._table, text)
        weights = {each: share * self._rarity.get(each, 3.0) for each, share in features.items()}
        length = sum(weight**2 for weight in weights.values()) ** 0.5
        return {each: weight / length for each, weight in weights.items()}


_classifier = lru_cache(maxsize=12)(_Classifier)


# Fitting reads each example three times.
@lru_cache(maxsize=512)
def _features(table: Table, text: str) -> dict[str, float]:
    words = [token.lower() for token in tokens(text)] or text.split()
    stems = list(map(stem, words))
    if table == "in_chat":
        return dict.fromkeys(stems, 0.8) | _grammar(text, words)
    # Runs of letters join a word with its slips and its other forms.
    runs = (f"~{word} "[at : at + 4] + "~" for word in words for at in range(len(word) - 1))
    pairs = map(" ".join, pairwise(["^", *stems, "$"]))
    return dict.fromkeys(runs, 0.4) | dict.fromkeys(pairs, 0.8) | dict.fromkeys(stems, 1.0)


def _grammar(text: str, words: list[str]) -> dict[str, float]:
    """A question's shape: its function words, with P for a pronoun and W for any other word."""
    shape = [
        "P" if word in PRONOUNS else word if word in STOP_WORDS or word == "x" else "W" for word in words
    ]
    sizes = (f"{shape.count('W') > size} {size}" for size in (0, 1, 2, 4))
    features = dict.fromkeys([*shape, *map(" ".join, pairwise(["^", *shape, "$"])), *sizes], 1.0)
    # A later clause's pronoun may point at an earlier clause, and the one in "it takes … to" at nothing.
    first_clause = re.split(r"(?<=\w{3})(?:,| and | и )", text.lower())[0]
    if not PRONOUNS.isdisjoint(tokens(first_clause)) and "P W to" not in " ".join(shape):
        features["pronoun"] = 5.0
    return features
