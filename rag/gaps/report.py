"""The report for administrators. It names no user, chat or message, and holds nothing of any answer."""

import hashlib
import time
from collections import ChainMap, Counter, defaultdict
from datetime import UTC, date, datetime, timedelta
from typing import Literal

import numpy as np
from more_itertools import map_reduce
from pydantic import BaseModel, Field

from istok.rag.answers.quoting.answer import quoted_answer
from istok.rag.base import KnowledgeBase
from istok.rag.gaps.grouping import LEAST_LIKENESS, Loanwords, QuestionReader, groups_of
from istok.rag.progress import tracked
from istok.rag.retrieval.evidence import gather_evidence
from istok.rag.store.chats import misses
from istok.rag.store.chats.misses import Miss, QuestionMeaning
from istok.rag.store.database import Database, batches

Method = Literal["meaning", "terms"]
Meanings = dict[Miss, QuestionMeaning]

MAX_QUESTIONS = 10_000
_BATCH = 200
# Each costs a search whenever the base has changed.
_MOST_ASKED_AGAIN = 200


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
        missed, left_out = misses.read_misses(connection, since, MAX_QUESTIONS)
        answered = misses.answered_questions(connection, since)
        # Not from the period alone, or each change of period would change the words and need new vectors.
        reader = QuestionReader(base, Loanwords(misses.latest_questions(connection, MAX_QUESTIONS)))
    read = _meanings(base.database, reader, missed, deadline)
    # A refusal is closed when somebody has since got an answer to it, or when the base answers it now.
    meanings = {
        miss: meaning
        for miss, meaning in read.items()
        if meaning.subject
        and (meaning.context or not miss.refused or answered.get(miss.question, 0) <= miss.answer_id)
    }
    closed, unchecked = _ask_again(base, meanings, deadline)

    subjects: dict[str, Meanings] = defaultdict(dict)
    # The oldest go first, so that a new question does not rearrange the groups that there are.
    for miss, meaning in reversed(meanings.items()):
        if miss.answer_id not in closed:
            subjects[meaning.subject][miss] = meaning
    method: Method = "meaning" if reader.embedder else "terms"
    vectors = (
        np.array([[*each.values()][-1].vector for each in subjects.values()]) if reader.embedder else None
    )
    groups = groups_of(list(subjects), vectors, LEAST_LIKENESS[method])
    gaps = [_gap(group[0], dict(ChainMap(*(subjects[each] for each in group)))) for group in groups]
    # Ties go by the alphabet, since the order of asking would show which questions shared a chat.
    gaps.sort(key=lambda gap: (-gap.count, -gap.last_asked.toordinal(), gap.questions[0].text))
    pending = len(missed) - len(read) + unchecked
    return GapReport(gaps=gaps, grouped_by=method, left_out=left_out, pending=pending)


def _meanings(database: Database, reader: QuestionReader, missed: list[Miss], deadline: float) -> Meanings:
    stored = database.read(misses.load_meanings, [miss.answer_id for miss in missed])
    known = {key: each for key, each in stored.items() if each.digest == reader.digest(each.subject)}
    unread = [miss for miss in missed if miss.answer_id not in known]
    for batch in batches(tracked(unread, "Reading new questions", "questions", fewest=0), _BATCH):
        misses.save_meanings(database, read := reader.read(batch))
        known |= read
        if time.monotonic() > deadline:
            break
    return {miss: known[miss.answer_id] for miss in missed if miss.answer_id in known}


def _ask_again(base: KnowledgeBase, meanings: Meanings, deadline: float) -> tuple[set[int], int]:
    """Asks the most refused subjects with no model. Gives the closed refusals, and how many are left."""
    refused = (miss for miss in meanings if miss.refused)
    refusals = map_reduce(refused, lambda miss: meanings[miss].subject, lambda miss: miss.answer_id)
    frequent = sorted(refusals.items(), key=lambda each: -len(each[1]))[:_MOST_ASKED_AGAIN]
    newest, due = base.database.read(misses.unchecked_misses, [each for _, ids in frequent for each in ids])
    left = {subject: ids for subject, ids in frequent if due.intersection(ids)}
    closed: set[int] = set()
    for subject in tracked([*left], "Asking refused questions again", "questions", fewest=0):
        ids, evidence = left.pop(subject), gather_evidence(base, subject)
        answer = quoted_answer(subject, evidence, mode="rag", style="concise", encoders=base.encoders)
        answered = [each for each in ids if base.database.read(misses.is_news, answer.citations, each)]
        misses.note_checked(base.database, ids, newest)
        misses.close_misses(base.database, answered)
        closed.update(answered)
        if time.monotonic() > deadline:
            break
    return closed, len(left)


def _gap(subject: str, members: Meanings) -> Gap:
    counts = Counter((miss.question, meaning.context) for miss, meaning in members.items())
    questions = [GapQuestion(text=text, context=[*context], count=n) for (text, context), n in counts.items()]
    return Gap(
        id=hashlib.blake2b(subject.encode(), digest_size=8).hexdigest(),
        count=len(members),
        refused=sum(miss.refused for miss in members),
        unhelpful=sum(miss.unhelpful for miss in members),
        users=len({miss.user for miss in members}),
        last_asked=max(miss.day for miss in members),
        # The first is the gap's title, for which a question that stands alone serves best.
        questions=sorted(questions, key=lambda each: (-each.count, len(each.context), each.text)),
        comments=sorted({miss.comment for miss in members if miss.comment}),
        answer_ids=[miss.answer_id for miss in members],
    )
