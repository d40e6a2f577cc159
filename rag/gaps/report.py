"""The report for administrators. It names no user, chat or message, and holds nothing of any answer."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from istok.rag.base import KnowledgeBase
from istok.rag.gaps.grouping import LEAST_LIKENESS, groups_of
from istok.rag.gaps.loanwords import Loanwords
from istok.rag.gaps.subjects import Pleasantries, QuestionReader
from istok.rag.progress import progress_bar
from istok.rag.store.database import Database, batches
from istok.rag.store.misses import (
    Miss,
    QuestionMeaning,
    latest_questions,
    load_meanings,
    read_misses,
    save_meanings,
)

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
    with base.database.reading() as connection:
        misses, left_out = read_misses(connection, datetime.now(UTC) - period, MAX_QUESTIONS)
        # Not from the period alone, or each change of period would change the words and need new vectors.
        loanwords = Loanwords(latest_questions(connection, MAX_QUESTIONS))
    reader = QuestionReader(base, router, loanwords)
    meanings = _meanings(base.database, reader, misses, seconds)

    by_subject = defaultdict(list)
    vectors = {}
    # The oldest go first, so that a new question does not rearrange the groups that there are.
    for miss in reversed(misses):
        if (meaning := meanings.get(miss.answer_id)) and meaning.subject:
            by_subject[meaning.subject].append((miss, meaning.context))
            vectors[meaning.subject] = meaning.vector
    method: Method = "meaning" if reader.embedder else "terms"
    matrix = np.array(list(vectors.values())) if reader.embedder else None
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
    database: Database, reader: QuestionReader, misses: list[Miss], seconds: float
) -> dict[int, QuestionMeaning]:
    with database.reading() as connection:
        stored = load_meanings(connection, (miss.answer_id for miss in misses))
    meanings = {key: each for key, each in stored.items() if each.digest == reader.digest(each.subject)}
    unread = [miss for miss in misses if miss.answer_id not in meanings]
    deadline = time.monotonic() + seconds
    with progress_bar("Reading new questions", len(unread), "questions") as bar:
        for batch in batches(unread, _BATCH):
            read = reader.read(batch)
            save_meanings(database, read)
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
