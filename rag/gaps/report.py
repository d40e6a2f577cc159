"""The report for administrators. It names no user, chat or message, and holds nothing of any answer."""

import hashlib
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from istok.rag.base import KnowledgeBase
from istok.rag.gaps.closing import close_answered
from istok.rag.gaps.grouping import LEAST_LIKENESS, groups_of
from istok.rag.gaps.loanwords import Loanwords
from istok.rag.gaps.subjects import QuestionReader
from istok.rag.progress import progress_bar
from istok.rag.store.chats.misses import (
    Miss,
    QuestionMeaning,
    answered_questions,
    latest_questions,
    load_meanings,
    read_misses,
    save_meanings,
)
from istok.rag.store.database import Database, batches

Method = Literal["meaning", "terms"]
_Read = tuple[Miss, QuestionMeaning]

MAX_QUESTIONS = 10_000
_BATCH = 200


class GapQuestion(BaseModel):
    text: str
    context: list[str] = Field(description="For a follow-up, the earlier questions that it rests on.")
    count: int


class Gap(BaseModel):
    id: str = Field(description="It stays the same while the gap's oldest question is in the period.")
    count: int
    refused: int
    unhelpful: int = Field(description="A refusal that was also rated badly is counted in both.")
    users: int
    last_asked: date
    questions: list[GapQuestion] = Field(description="Each wording, the most frequent first.")
    comments: list[str]
    answer_ids: list[int] = Field([], exclude=True)


class GapReport(BaseModel):
    gaps: list[Gap] = Field(description="The most asked first.")
    grouped_by: Method
    left_out: int = Field(description=f"Questions that are older than the latest {MAX_QUESTIONS:,}.")
    pending: int = Field(description="Questions that there was no time to read or to check. Ask again.")


def gap_report(base: KnowledgeBase, period: timedelta, seconds: float = float("inf")) -> GapReport:
    """`seconds` bounds the time for reading new questions, and for asking refused ones again."""
    since, deadline = datetime.now(UTC) - period, time.monotonic() + seconds
    with base.database.reading() as connection:
        misses, left_out = read_misses(connection, since, MAX_QUESTIONS)
        answered = answered_questions(connection, since)
        # Not from the period alone, or each change of period would change the words and need new vectors.
        loanwords = Loanwords(latest_questions(connection, MAX_QUESTIONS))
    reader = QuestionReader(base, loanwords)
    meanings = _meanings(base.database, reader, misses, deadline)
    read = [
        (miss, meaning) for miss in misses if (meaning := meanings.get(miss.answer_id)) and meaning.subject
    ]
    still_open, unchecked = _still_open(base, read, answered, deadline)

    by_subject = defaultdict(list)
    vectors = {}
    # The oldest go first, so that a new question does not rearrange the groups that there are.
    for miss, meaning in reversed(still_open):
        by_subject[meaning.subject].append((miss, meaning.context))
        vectors[meaning.subject] = meaning.vector
    method: Method = "meaning" if reader.embedder else "terms"
    matrix = np.array(list(vectors.values())) if reader.embedder else None
    groups = groups_of(list(by_subject), matrix, LEAST_LIKENESS[method])
    gaps = [_gap(group[0], [each for subject in group for each in by_subject[subject]]) for group in groups]
    # Ties go by the alphabet, since the order of asking would show which questions shared a chat.
    gaps.sort(key=lambda gap: (-gap.count, -gap.last_asked.toordinal(), gap.questions[0].text))
    return GapReport(
        gaps=gaps,
        grouped_by=method,
        left_out=left_out,
        pending=len(misses) - len(meanings) + unchecked,
    )


def _still_open(
    base: KnowledgeBase, read: list[_Read], answered: dict[str, int], deadline: float
) -> tuple[list[_Read], int]:
    """Without the refusals that somebody has since got an answer to, or that the base answers now."""
    refusals, closed = defaultdict(list), set()
    for miss, meaning in read:
        if miss.refused and not meaning.context and answered.get(miss.question, 0) > miss.answer_id:
            closed.add(miss.answer_id)
        elif miss.refused:
            refusals[meaning.subject].append(miss.answer_id)
    now_answered, unchecked = close_answered(base, refusals, deadline)
    closed |= now_answered
    return [each for each in read if each[0].answer_id not in closed], unchecked


def _meanings(
    database: Database, reader: QuestionReader, misses: list[Miss], deadline: float
) -> dict[int, QuestionMeaning]:
    with database.reading() as connection:
        stored = load_meanings(connection, (miss.answer_id for miss in misses))
    meanings = {key: each for key, each in stored.items() if each.digest == reader.digest(each.subject)}
    unread = [miss for miss in misses if miss.answer_id not in meanings]
    with progress_bar("Reading new questions", len(unread), "questions") as bar:
        for batch in batches(unread, _BATCH):
            read = reader.read(batch)
            save_meanings(database, read)
            meanings |= read
            bar.update(len(batch))
            if time.monotonic() > deadline:
                break
    return meanings


def _gap(subject: str, members: Sequence[tuple[Miss, tuple[str, ...]]]) -> Gap:
    misses = [miss for miss, _ in members]
    wordings = Counter((miss.question, context) for miss, context in members)
    questions = [
        GapQuestion(text=text, context=list(context), count=n) for (text, context), n in wordings.items()
    ]
    return Gap(
        id=hashlib.blake2b(subject.encode(), digest_size=8).hexdigest(),
        count=len(misses),
        refused=sum(miss.refused for miss in misses),
        unhelpful=sum(miss.unhelpful for miss in misses),
        users=len({miss.user for miss in misses}),
        last_asked=max(miss.day for miss in misses),
        # The first is the gap's title, for which a question that stands alone serves best.
        questions=sorted(questions, key=lambda each: (-each.count, len(each.context), each.text)),
        comments=sorted({miss.comment for miss in misses if miss.comment}),
        answer_ids=[miss.answer_id for miss in misses],
    )
