"""The report for administrators. It names no user, chat or message, and holds nothing of any answer."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from istok.rag.base import KnowledgeBase
from istok.rag.encoders.loading import Embedder
from istok.rag.gaps.grouping import LEAST_LIKENESS, groups_of
from istok.rag.gaps.subjects import Pleasantries, meanings_of
from istok.rag.progress import progress_bar
from istok.rag.store.database import batches
from istok.rag.store.misses import Miss, QuestionMeaning, load_meanings, read_misses, save_meanings

Method = Literal["meaning", "terms"]

MAX_QUESTIONS = 10_000
_BATCH = 200


class GapQuestion(BaseModel):
    text: str
    context: list[str] = Field(description="For a follow-up, the earlier questions that it rests on.")
    count: int


class Gap(BaseModel):
    count: int
    refused: int
    unhelpful: int = Field(description="A refusal that was also rated badly is counted in both.")
    users: int
    last_asked: date
    questions: list[GapQuestion] = Field(description="Each wording, the most frequent first.")
    comments: list[str]


class GapReport(BaseModel):
    gaps: list[Gap] = Field(description="The most asked first.")
    grouped_by: Method
    left_out: int = Field(description=f"Questions that are older than the latest {MAX_QUESTIONS:,}.")
    pending: int = Field(description="Questions that there was no time to read. Ask again to add them.")


def gap_report(
    base: KnowledgeBase, router: Pleasantries, period: timedelta, seconds: float = float("inf")
) -> GapReport:
    """`seconds` bounds the time for reading questions that no earlier report has read."""
    embedder = base.encoders.embedder
    if embedder and not embedder.is_local:
        embedder = None
    with base.database.reading() as connection:
        misses, left_out = read_misses(connection, datetime.now(UTC) - period, MAX_QUESTIONS)
    meanings = _meanings(base, embedder, router, misses, time.monotonic() + seconds)

    by_subject = defaultdict(list)
    vectors = {}
    # The oldest go first, so that a new question does not rearrange the groups that there are.
    for miss in reversed(misses):
        if (meaning := meanings.get(miss.answer_id)) and meaning.subject:
            by_subject[meaning.subject].append((miss, meaning.context))
            vectors[meaning.subject] = meaning.vector
    method: Method = "meaning" if embedder else "terms"
    matrix = np.array(list(vectors.values())) if embedder else None
    groups = groups_of(list(by_subject), matrix, LEAST_LIKENESS[method])
    gaps = [_gap([each for subject in group for each in by_subject[subject]]) for group in groups]
    # Ties go by the alphabet, since the order of asking would show which questions shared a chat.
    gaps.sort(key=lambda gap: (-gap.count, -gap.last_asked.toordinal(), gap.questions[0].text))
    return GapReport(
        gaps=gaps,
        grouped_by=method,
        left_out=left_out,
        pending=len(misses) - len(meanings),
    )


def _meanings(
    base: KnowledgeBase, embedder: Embedder | None, router: Pleasantries, misses: list[Miss], deadline: float
) -> dict[int, QuestionMeaning]:
    name = embedder.name if embedder else "none"
    with base.database.reading() as connection:
        meanings = load_meanings(connection, (miss.answer_id for miss in misses), name)
    unread = [miss for miss in misses if miss.answer_id not in meanings]
    with progress_bar("Reading new questions", len(unread), "questions") as bar:
        for batch in batches(unread, _BATCH):
            read = meanings_of(base, embedder, router, batch)
            save_meanings(base.database, read, name)
            meanings |= read
            bar.update(len(batch))
            if time.monotonic() > deadline:
                break
    return meanings


def _gap(members: Sequence[tuple[Miss, tuple[str, ...]]]) -> Gap:
    misses = [miss for miss, _ in members]
    wordings = Counter((miss.question, context) for miss, context in members)
    questions = [
        GapQuestion(text=text, context=list(context), count=n) for (text, context), n in wordings.items()
    ]
    return Gap(
        count=len(misses),
        refused=sum(miss.refused for miss in misses),
        unhelpful=sum(miss.unhelpful for miss in misses),
        users=len({miss.user for miss in misses}),
        last_asked=max(miss.day for miss in misses),
        # The first is the gap's title, for which a question that stands alone serves best.
        questions=sorted(questions, key=lambda each: (-each.count, len(each.context), each.text)),
        comments=sorted({miss.comment for miss in misses if miss.comment}),
    )
