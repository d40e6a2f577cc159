"""Runs a set's questions through retrieval and the quoted answer, and counts the outcome."""

import statistics
import time
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from itertools import compress
from pathlib import Path

from more_itertools import map_reduce
from pydantic import BaseModel, Field

from istok.config.errors import ModelError, Notice
from istok.rag import uris
from istok.rag.answers.quoting.answer import quoted_answer
from istok.rag.base import KnowledgeBase, open_base, using_base
from istok.rag.evaluation.sets import Question, read_questions, scratch_base
from istok.rag.progress import tracked
from istok.rag.retrieval.evidence import find_passages, gather_evidence
from istok.rag.store.rows import documents_in
from istok.rag.text.terms import folded
from istok.rag.understanding.message import understand
from istok.rag.values import Answer, Document

# The answer that is searched for the expected words: everything before its source list, up to this length.
_QUOTED_CHARS = 400


class Miss(BaseModel):
    question: str
    problem: str
    expected: list[str]
    found: list[str]


class EvidenceShares(BaseModel):
    """Counted over the questions that list their `evidence`; None where there are none."""

    questions: int
    # Answerable questions with all of their evidence in a model's first request.
    context: float | None
    # Answerable questions with all of their evidence in the answer with no model, or in its quotes.
    quoted: float | None
    # All questions that get, with no model, an answer that holds none of their evidence.
    misled: float | None


class ModelShares(BaseModel):
    """The same questions, asked of the configured model."""

    # Answerable questions with all of their evidence in the last request before the model's answer.
    reached: float | None
    answered: float | None
    refused: float | None
    # Questions that ended in an error. They count as not reached, answered or refused.
    failed: int
    # Means over the others: rounds of tool calls, and the characters of all requests before the review.
    rounds: float | None
    characters_sent: float | None


class SetReport(EvidenceShares):
    """Shares are from 0 to 1, and None where the set has no question of that kind."""

    name: str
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
    by_kind: dict[str, EvidenceShares]
    # Of the answers that are not refusals, with their citations' quotes.
    answer_median_chars: float | None
    search_median_ms: float
    search_p95_ms: float
    warnings: list[str]
    misses: list[Miss]
    with_model: ModelShares | None = None
    # Each question's answer, in order: the model's, if one was asked.
    cases: list[Answer] = Field(exclude=True)


class _Outcome:
    """One question, searched for and answered with no model."""

    def __init__(self, base: KnowledgeBase, question: Question) -> None:
        self.question, text, started = question, question.question, time.perf_counter()
        query = understand(base, text, mode="search", history=question.history).query
        self.documents = [hit.document for hit in find_passages(base, query).hits]
        self.seconds = time.perf_counter() - started
        evidence = gather_evidence(base, query)
        self.context = evidence.hits
        self.answer = quoted_answer(text, evidence, mode="rag", style="engineering", encoders=base.encoders)

        right = (any(is_named(each, source) for source in question.sources) for each in self.documents)
        # Where the first chunk of a right file stands among the five, from 1.
        self.rank = next((rank for rank, is_right in enumerate(right, 1) if is_right), None)
        opening = _comparable(self.answer.answer.rpartition("\n\n**")[0][:_QUOTED_CHARS])
        self.holds_answer = any(_comparable(expected) in opening for expected in question.answers)
        self.in_context = holds_evidence(question, (hit.chunk.text for hit in self.context))
        self.shown = [self.answer.answer, *(citation.quote for citation in self.answer.citations)]
        self.in_answer = holds_evidence(question, self.shown)
        self.is_misled = self.answer.found and not any(self.in_answer)

    @property
    def problem(self) -> str | None:
        if not self.question.sources:
            return "answered, but should be refused" if self.answer.found else None
        if self.question.evidence:
            if self.is_misled:
                return "the answer holds none of the evidence"
            if not all(self.in_context):
                return "evidence is missing from the context"
            return None if all(self.in_answer) else "evidence is in the context, but not in the answer"
        if self.rank != 1:
            return f"ranked {self.rank}" if self.rank else "not in the first five"
        return None if self.answer.found else "found, but refused"


def evaluate(
    question_set: Path,
    *,
    corpus: Path | None = None,
    keep: Path | None = None,
    own_base: bool = False,
    ask: Callable[[Question], Answer] | None = None,
) -> SetReport:
    """With `ask`, the questions also go to the agents and their model."""
    questions = read_questions(question_set)
    warnings: list[str] = []
    with nullcontext(open_base()) if own_base else scratch_base(question_set, corpus, keep, warnings) as base:
        warnings += _absent_sources(base, questions)
        report = score_set(base, question_set.resolve().name, questions)
        if ask:
            with using_base(base):
                report = score_model(report, questions, ask)
    return report.model_copy(update={"warnings": [*warnings, *report.warnings]})


def _absent_sources(base: KnowledgeBase, questions: list[Question]) -> list[str]:
    """A mistyped source would pass for a miss, so it is named."""
    everything = base.database.read(documents_in, None).values()
    by_name = map_reduce(everything, lambda document: document.name)
    absent = [
        source
        for source in dict.fromkeys(source for question in questions for source in question.sources)
        if not any(is_named(each, source) for each in by_name.get(source.rpartition("/")[2], everything))
    ]
    return [f"{len(absent)} expected sources are not in the base, such as {absent[0]}."] if absent else []


def is_named(document: Document, source: str) -> bool:
    uri, name = (unicodedata.normalize("NFC", text) for text in (uris.decode(document.uri), source))
    return uri == uris.decode(name) or uri.endswith("/" + name.removeprefix("./").lstrip("/"))


def holds_evidence(question: Question, texts: Iterable[str]) -> list[bool]:
    """For each piece of the question's evidence, whether one of the texts holds it exactly."""
    texts = list(texts)
    return [any(piece in text for text in texts) for piece in question.evidence or ()]


def score_set(base: KnowledgeBase, name: str, questions: Sequence[Question]) -> SetReport:
    # Loading the encoders and the index is no part of a warm search.
    find_passages(base, questions[0].question)
    outcomes = [_Outcome(base, question) for question in tracked(questions, name, "questions", fewest=0)]
    answerable = [each for each in outcomes if each.question.sources]
    milliseconds = sorted(1000 * each.seconds for each in outcomes)
    kinds = dict.fromkeys(question.kind for question in questions if question.kind)
    lengths = [sum(map(len, each.shown)) for each in outcomes if each.answer.found]
    return SetReport(
        **_shares(outcomes).model_dump(),
        name=name,
        by_kind={kind: _shares([each for each in outcomes if each.question.kind == kind]) for kind in kinds},
        answer_median_chars=statistics.median(lengths) if lengths else None,
        cases=[each.answer for each in outcomes],
        answerable=len(answerable),
        hit_at_1=_mean(each.rank == 1 for each in answerable),
        hit_at_5=_mean(each.rank is not None for each in answerable),
        mrr=_mean(1 / each.rank if each.rank else 0 for each in answerable),
        answered=_mean(each.answer.found for each in answerable),
        refused=_mean(not each.answer.found for each in outcomes if not each.question.sources),
        reach_model=_mean(bool(each.context) for each in answerable),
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


def score_model(
    report: SetReport, questions: Sequence[Question], ask: Callable[[Question], Answer]
) -> SetReport:
    cases, errors = [], []
    for question in tracked(questions, f"{report.name}, with the model", "questions", fewest=0):
        try:
            cases.append(ask(question))
        except ModelError as error:
            errors.append(Notice(str(error), error.wording))
            cases.append(Answer(mode="rag", answer="", found=False).warned(errors[-1:]))
    asked = list(zip(questions, cases, strict=True))
    held = [(q, holds_evidence(q, (hit.chunk.text for hit in a.effort.hits))) for q, a in asked if q.evidence]
    efforts = [answer.effort for _, answer in asked if answer.answer]
    shares = ModelShares(
        reached=_mean(all(pieces) for _, pieces in held),
        answered=_mean(answer.found for question, answer in asked if question.sources),
        refused=_mean(bool(a.answer) and not a.found for q, a in asked if not q.sources),
        failed=len(errors),
        rounds=_mean(each.rounds for each in efforts),
        characters_sent=_mean(each.sent_chars for each in efforts),
    )
    misses = [
        Miss(
            question=question.question,
            problem="the model did not reach all of the evidence",
            expected=question.evidence or [],
            found=list(compress(question.evidence or (), pieces)),
        )
        for question, pieces in held
        if not all(pieces)
    ]
    warnings = report.warnings + [f"{len(errors)} questions failed. The first: {each}" for each in errors[:1]]
    changes = {"with_model": shares, "misses": misses, "warnings": warnings, "cases": cases}
    return report.model_copy(update=changes)


def _shares(outcomes: Sequence[_Outcome]) -> EvidenceShares:
    listed = [each for each in outcomes if each.question.evidence is not None]
    answerable = [each for each in listed if each.question.evidence]
    return EvidenceShares(
        questions=len(outcomes),
        context=_mean(all(each.in_context) for each in answerable),
        quoted=_mean(all(each.in_answer) for each in answerable),
        misled=_mean(each.is_misled for each in listed),
    )


def _comparable(text: str) -> str:
    return " ".join(folded(text).replace("\\", "").casefold().split())


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return round(sum(listed) / len(listed), 3) if listed else None
