"""What a stored question asks about, once its greeting is taken off and its context is put in."""

from collections.abc import Sequence
from functools import cache
from typing import Protocol

from istok.rag.base import KnowledgeBase
from istok.rag.encoders.loading import Embedder
from istok.rag.gaps.grouping import question_vectors
from istok.rag.retrieval.intents import classify
from istok.rag.retrieval.mentions import masked
from istok.rag.retrieval.query import names_in
from istok.rag.store.misses import Miss, QuestionMeaning
from istok.rag.text.terms import terms

# A question stands alone when that label has more than this share of its scores, as in retrieval.
_ALONE = 0.55


class Pleasantries(Protocol):
    """The agents' router. Chats do not mark a greeting in search mode, or one stored by release 4d96c6f."""

    def pleasantry(self, message: str) -> str | None: ...

    def without_pleasantries(self, message: str) -> str: ...


def meanings_of(
    base: KnowledgeBase, embedder: Embedder | None, router: Pleasantries, misses: Sequence[Miss]
) -> dict[int, QuestionMeaning]:
    @cache
    def bare(text: str) -> str:
        return "" if router.pleasantry(text) else router.without_pleasantries(text)

    # Each question draws in the one before it, until the first in its thread stands alone.
    threads = {miss: [miss.question] for miss in misses}
    earlier = {miss: list(miss.earlier) for miss in misses if bare(miss.question)}
    while earlier := {miss: texts for miss, texts in earlier.items() if texts}:
        leaning = _follow_ups(base, list({bare(threads[miss][0]) for miss in earlier}))
        for miss, texts in earlier.items():
            if bare(threads[miss][0]) not in leaning:
                texts.clear()
            elif bare(before := texts.pop()) and before != threads[miss][0]:
                threads[miss].insert(0, before)

    # The follow-ups in between are shown, but they asked about something else.
    subjects = {miss: " ".join(map(bare, [*each[:-1][:1], each[-1]])) for miss, each in threads.items()}
    distinct = list(set(subjects.values()) - {""})
    vectors = dict(zip(distinct, question_vectors(embedder, distinct), strict=True)) if embedder else {}
    return {
        miss.answer_id: QuestionMeaning(subject, tuple(threads[miss][:-1]), vectors.get(subject))
        for miss, subject in subjects.items()
    }


def _follow_ups(base: KnowledgeBase, texts: Sequence[str]) -> set[str]:
    scores = classify(base, "in_chat", [masked(text, names_in(text)) for text in texts])
    return {
        text
        for text, labels in zip(texts, scores, strict=True)
        if not terms(text) or labels["alone"] <= _ALONE * sum(labels.values())
    }
