"""Grouping questions that ask the same thing. scripts/bench/gap_groups.py chooses the two thresholds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from istok.rag.encoders.local import Vectors
from istok.rag.retrieval.query import names_in
from istok.rag.text.language import language_of
from istok.rag.text.sounds import consonants
from istok.rag.text.terms import terms, token_terms

LEAST_LIKENESS = {"meaning": 0.675, "terms": 0.575}
# In one language a shared frame makes vectors alike: "When is the salary paid?", "When is the bonus paid?".
_OTHER_WORDS_COST = 0.15
_BLOCK = 256


def groups_of(questions: Sequence[str], vectors: Vectors | None, least: float) -> list[list[str]]:
    """Each question in turn joins the group whose least alike member is most like it, or starts a new one.

    Likeness is the cosine of the vectors or, without them, of the sets of terms.
    """
    names = _Index(_keys(token_terms(name)[0] for name in names_in(text)) for text in questions)
    words = _Index(_keys(terms(text)) for text in questions)
    labels = np.zeros(len(questions), np.intp)
    is_russian = np.array([language_of(text) == "ru" for text in questions])
    groups: list[list[str]] = []
    for at, likeness in enumerate(words.cosines() if vectors is None else _cosines(vectors)):
        # "The port of billing" and "the port of notifier" have nearly one vector, but are two gaps.
        lacks_a_name = words.shared(names.sets[at], at) < names.sizes[at]
        has_another = names.shared(words.sets[at], at) < names.sizes[:at]
        has_other_words = words.shared(words.sets[at], at) < np.maximum(words.sizes[:at], words.sizes[at])
        cost = _OTHER_WORDS_COST * (has_other_words & (is_russian[:at] == is_russian[at]))
        worst = np.ones(len(groups))
        np.minimum.at(worst, labels[:at], (likeness - cost) * ~(lacks_a_name & has_another))
        if groups and worst.max() >= least:
            labels[at] = worst.argmax()
        else:
            labels[at] = len(groups)
            groups.append([])
        groups[labels[at]].append(questions[at])
    return groups


def _keys(stems: Iterable[str]) -> set[str]:
    """By their consonants «кафка» and Kafka are one term. Fewer than three would match by chance."""
    return {sounds if each.isalpha() and len(sounds := consonants(each)) > 2 else each for each in stems}


def _cosines(vectors: Vectors) -> Iterator[Vectors]:
    """For each vector, its cosines with those before it. The whole matrix would be too large to hold."""
    for start in range(0, len(vectors), _BLOCK):
        for at, row in enumerate(vectors[start : start + _BLOCK] @ vectors[: start + _BLOCK].T, start):
            yield row[:at]


class _Index:
    """Sets of terms, looked up by term."""

    def __init__(self, sets: Iterable[set[str]]) -> None:
        self.sets = list(sets)
        self.sizes = np.array([len(each) for each in self.sets], np.float32)
        holders = defaultdict(list)
        for at, each in enumerate(self.sets):
            for term in each:
                holders[term].append(at)
        self._holders = {term: np.array(places) for term, places in holders.items()}

    def shared(self, wanted: set[str], before: int) -> Vectors:
        """For each of the first sets, how many of the wanted terms it holds."""
        counts = np.zeros(len(self.sets), np.float32)
        for term in self._holders.keys() & wanted:
            counts[self._holders[term]] += 1
        return counts[:before]

    def cosines(self) -> Iterator[Vectors]:
        lengths = np.sqrt(self.sizes.clip(1))
        for at, each in enumerate(self.sets):
            yield self.shared(each, at) / (lengths[:at] * lengths[at])
