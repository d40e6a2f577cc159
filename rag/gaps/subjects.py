"""What a stored question asks about, once its greeting is taken off and its context is put in."""

import hashlib
from collections.abc import Sequence
from functools import cache

from istok.rag.base import KnowledgeBase
from istok.rag.gaps.loanwords import Loanwords
from istok.rag.retrieval.intents import classify
from istok.rag.retrieval.mentions import masked
from istok.rag.retrieval.query import names_in
from istok.rag.store.chats.misses import Miss, QuestionMeaning
from istok.rag.text.terms import terms
from istok.rag.understanding.routes import without_pleasantries

# A question stands alone when that label has more than this share of its scores, as in retrieval.
_ALONE = 0.55


class QuestionReader:
    def __init__(self, base: KnowledgeBase, loanwords: Loanwords) -> None:
        self._base, self._loanwords = base, loanwords
        embedder = base.encoders.embedder
        # The thresholds suit the local model, and a provider's would charge for each report.
        self.embedder = embedder if embedder and embedder.is_local else None
        self._bare = cache(self._without_pleasantries)

    def read(self, misses: Sequence[Miss]) -> dict[int, QuestionMeaning]:
        threads = self._threads(misses)
        # The follow-ups in between are shown, but they asked about something else.
        subjects = {
            miss: " ".join(map(self._bare, [*each[:-1][:1], each[-1]])) for miss, each in threads.items()
        }
        vectors = {}
        if self.embedder:
            distinct = list(set(subjects.values()) - {""})
            respelled = list(map(self._loanwords.respelled, distinct))
            vectors = dict(zip(distinct, self.embedder.embed_queries(respelled), strict=True))
        return {
            miss.answer_id: QuestionMeaning(
                subject, tuple(threads[miss][:-1]), vectors.get(subject), self.digest(subject)
            )
            for miss, subject in subjects.items()
        }

    def digest(self, subject: str) -> str:
        read = f"{self.embedder.name}\n{self._loanwords.respelled(subject)}" if self.embedder else ""
        return hashlib.blake2b(read.encode(), digest_size=8).hexdigest()

    def _without_pleasantries(self, text: str) -> str:
        """Chats do not mark a greeting in search mode, or one stored by the first release."""
        rest, pleasantry = without_pleasantries(self._base, text)
        return "" if pleasantry else rest

    def _threads(self, misses: Sequence[Miss]) -> dict[Miss, list[str]]:
        """Each question draws in the one before it, until the first in its thread stands alone."""
        threads = {miss: [miss.question] for miss in misses}
        earlier = {miss: list(miss.earlier) for miss in misses if self._bare(miss.question)}
        while earlier := {miss: texts for miss, texts in earlier.items() if texts}:
            leaning = self._follow_ups(list({self._bare(threads[miss][0]) for miss in earlier}))
            for miss, texts in earlier.items():
                if self._bare(threads[miss][0]) not in leaning:
                    texts.clear()
                elif self._bare(before := texts.pop()) and before != threads[miss][0]:
                    threads[miss].insert(0, before)
        return threads

    def _follow_ups(self, texts: Sequence[str]) -> set[str]:
        scores = classify(self._base, "in_chat", [masked(text, names_in(text)) for text in texts])
        return {
            text
            for text, labels in zip(texts, scores, strict=True)
            if not terms(text) or labels["alone"] <= _ALONE * sum(labels.values())
        }
