"""Runs a set's questions through retrieval and the quoted answer, and counts the outcome."""

import statistics
import time
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from istok.rag import uris
from istok.rag.answers.plain import quoted_answer
from istok.rag.base import KnowledgeBase
from istok.rag.evaluation.sets import Question
from istok.rag.progress import progress_bar
from istok.rag.retrieval.evidence import find_passages, gather_evidence
from istok.rag.text.terms import folded
from istok.rag.values import Answer, Document

# The answer that is searched for the expected words: everything before its source list, up to this length.
_QUOTED_CHARS = 400


class Miss(BaseModel):
    question: str
    problem: str
    expected: list[str]
    found: list[str]


class SetReport(BaseModel):
    """Shares are from 0 to 1, and None where the set has no question of that kind."""

    name: str
    questions: int
    answerable: int
    hit_at_1: float | None
    hit_at_5: float | None
    mrr: float | None
    # With no model: answerable questions answered, and unanswerable ones refused.
    answered: float | None
    refused: float | None
    # Answerable questions whose evidence a configured model would be given.
    reach_model: float | None
    # Answerable questions with expected `answers` whose quoted answer holds one.
    quote_holds_answer: float | None
    search_median_ms: float
    search_p95_ms: float
    warnings: list[str]
    misses: list[Miss]


@dataclass(frozen=True, slots=True)
class _Outcome:
    question: Question
    documents: list[Document]
    seconds: float
    reaches_model: bool
    answer: Answer

    @property
    def rank(self) -> int | None:
        """Where the first chunk of a right file stands among the five, from 1."""
        right = (any(is_named(each, source) for source in self.question.sources) for each in self.documents)
        return next((rank for rank, is_right in enumerate(right, 1) if is_right), None)

    @property
    def holds_answer(self) -> bool:
        quoted = _comparable(self.answer.answer.rpartition("\n\n**")[0][:_QUOTED_CHARS])
        return any(_comparable(expected) in quoted for expected in self.question.answers)

    @property
    def problem(self) -> str | None:
        if not self.question.sources:
            return "answered, but should be refused" if self.answer.found else None
        if self.rank != 1:
            return f"ranked {self.rank}" if self.rank else "not in the first five"
        return None if self.answer.found else "found, but refused"


def is_named(document: Document, source: str) -> bool:
    uri, name = (unicodedata.normalize("NFC", text) for text in (uris.decode(document.uri), source))
    return uri == uris.decode(name) or uri.endswith("/" + name.removeprefix("./").lstrip("/"))


def score_set(base: KnowledgeBase, name: str, questions: Sequence[Question]) -> SetReport:
    # Loading the encoders and the index is no part of a warm search.
    find_passages(base, questions[0].question)
    outcomes = []
    with progress_bar(name, len(questions), "questions") as bar:
        for question in questions:
            outcomes.append(_ask(base, question))
            bar.update()
    answerable = [each for each in outcomes if each.question.sources]
    milliseconds = sorted(1000 * each.seconds for each in outcomes)
    return SetReport(
        name=name,
        questions=len(outcomes),
        answerable=len(answerable),
        hit_at_1=_mean(each.rank == 1 for each in answerable),
        hit_at_5=_mean(each.rank is not None for each in answerable),
        mrr=_mean(1 / each.rank if each.rank else 0 for each in answerable),
        answered=_mean(each.answer.found for each in answerable),
        refused=_mean(not each.answer.found for each in outcomes if not each.question.sources),
        reach_model=_mean(each.reaches_model for each in answerable),
        quote_holds_answer=_mean(each.holds_answer for each in answerable if each.question.answers),
        search_median_ms=round(statistics.median(milliseconds), 1),
        search_p95_ms=round(milliseconds[int(0.95 * len(milliseconds))], 1),
        warnings=list(dict.fromkeys(warning for each in outcomes for warning in each.answer.warnings)),
        misses=[
            Miss(
                question=each.question.question,
                problem=each.problem,
                expected=each.question.sources,
                found=[document.path for document in each.documents],
            )
            for each in outcomes
            if each.problem
        ],
    )


def _ask(base: KnowledgeBase, question: Question) -> _Outcome:
    started = time.perf_counter()
    passages = find_passages(base, question.question, history=question.history)
    seconds = time.perf_counter() - started
    evidence = gather_evidence(base, question.question, history=question.history)
    answer = quoted_answer(
        question.question, evidence, mode="rag", style="engineering", encoders=base.encoders
    )
    return _Outcome(question, [hit.document for hit in passages.hits], seconds, bool(evidence.hits), answer)


def _comparable(text: str) -> str:
    return " ".join(folded(text).replace("\\", "").casefold().split())


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return round(sum(listed) / len(listed), 3) if listed else None
