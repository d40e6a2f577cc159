"""A question as the embedder should read it. It does not know «логи» or «бэкап», but it knows the English."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from istok.rag.text.sounds import consonants, loanword_similarity, without_endings
from istok.rag.text.terms import STOP_WORDS, folded, stem

_ENGLISH_WORD = re.compile("[a-z]{3,30}")
_RUSSIAN_WORD = re.compile(r"\b[а-я]{4,30}\b")
_LEAST_SIMILARITY = 0.85


class Loanwords:
    """The English words are those that people have used in their own questions."""

    def __init__(self, questions: Iterable[str]) -> None:
        self._by_consonants = defaultdict(list)
        words = {word for text in questions for word in _ENGLISH_WORD.findall(text.lower())}
        for word in sorted(words - STOP_WORDS):
            self._by_consonants[consonants(stem(word))].append(word)
        self._original = cache(self._find_original)

    def respelled(self, question: str) -> str:
        # A capital and a question mark move a short text's vector, and people type them as they please.
        text = folded(question).lower().rstrip("?")
        return _RUSSIAN_WORD.sub(lambda word: self._original(word[0]), text)

    def _find_original(self, russian: str) -> str:
        if russian in STOP_WORDS:
            return russian
        words = (word for form in without_endings(russian) for word in self._by_consonants[consonants(form)])
        alike = {word: loanword_similarity(russian, stem(word)) for word in words}
        best = max(alike, key=alike.__getitem__, default="")
        return best if best and alike[best] >= _LEAST_SIMILARITY else russian
