"""What a stored question asks about, once its greeting is taken off and its context is put in."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial

from istok.rag.base import KnowledgeBase
from istok.rag.retrieval.intents import classify
from istok.rag.retrieval.mentions import masked
from istok.rag.retrieval.query import names_in
from istok.rag.store.chats.misses import Miss, QuestionMeaning
from istok.rag.text.sounds import consonants, loanword_similarity, without_endings
from istok.rag.text.terms import STOP_WORDS, folded, stem, terms
from istok.rag.understanding.routes import without_pleasantries

_LEAST_SIMILARITY = 0.85


class Loanwords:
    """The embedder does not know «логи» or «бэкап», so it gets the English words that askers have used."""

    def __init__(self, questions: Iterable[str]) -> None:
        self._by_consonants = defaultdict(list)
        for word in sorted(set(re.findall("[a-z]{3,30}", " ".join(questions).lower())) - STOP_WORDS):
            self._by_consonants[consonants(stem(word))].append(word)
        self._original = cache(self._find_original)

    def respelled(self, question: str) -> str:
        # A capital and a question mark move a short text's vector, and people type them as they please.
        text = folded(question).lower().rstrip("?")
        return re.sub(r"\b[а-я]{4,30}\b", lambda word: self._original(word[0]), text)

    def _find_original(self, russian: str) -> str:
        forms = () if russian in STOP_WORDS else without_endings(russian)
        words = (word for form in forms for word in self._by_consonants[consonants(form)])
        alike = {word: loanword_similarity(russian, stem(word)) for word in words}
        best = max(alike, key=alike.__getitem__, default="")
        return best if alike.get(best, 0) >= _LEAST_SIMILARITY else russian


class QuestionReader:
    def __init__(self, base: KnowledgeBase, loanwords: Loanwords) -> None:
        self._respelled, embedder = loanwords.respelled, base.encoders.embedder
        # The thresholds suit the local model, and a provider's would charge for each report.
        self.embedder = embedder if embedder and embedder.is_local else None
        self._bare, self._is_follow_up = cache(partial(_bare, base)), cache(partial(_is_follow_up, base))

    def read(self, misses: Sequence[Miss]) -> dict[int, QuestionMeaning]:
        contexts = {miss: self._context(miss) for miss in misses}
        # The follow-ups in between are shown, but they asked about something else.
        subjects = {miss: " ".join(map(self._bare, [*contexts[miss][:1], miss.question])) for miss in misses}
        vectors, distinct = {}, list(set(subjects.values()) - {""})
        if self.embedder:
            embedded = self.embedder.embed_queries([*map(self._respelled, distinct)])
            vectors = dict(zip(distinct, embedded, strict=True))
        return {
            miss.answer_id: QuestionMeaning(each, contexts[miss], vectors.get(each), self.digest(each))
            for miss, each in subjects.items()
        }

    def digest(self, subject: str) -> str:
        read = f"{self.embedder.name}\n{self._respelled(subject)}" if self.embedder else ""
        return hashlib.blake2b(read.encode(), digest_size=8).hexdigest()

    def _context(self, miss: Miss) -> tuple[str, ...]:
        """Each question draws in the one before it, until the first in its thread stands alone."""
        thread = [miss.question]
        for before in reversed(miss.earlier):
            first = self._bare(thread[0])
            if first and self._is_follow_up(first) and before != thread[0] and self._bare(before):
                thread.insert(0, before)
        return tuple(thread[:-1])


def _bare(base: KnowledgeBase, text: str) -> str:
    """Chats do not mark a greeting in search mode."""
    rest, pleasantry = without_pleasantries(base, text)
    return "" if pleasantry else rest


def _is_follow_up(base: KnowledgeBase, text: str) -> bool:
    [labels] = classify(base, "in_chat", [masked(text, names_in(text))])
    return not terms(text) or labels["alone"] <= 0.55 * sum(labels.values())
