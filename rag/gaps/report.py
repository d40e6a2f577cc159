"""Gaps: what missed questions ask about, grouped. The report names no user or chat, and holds no answer."""

import hashlib
import re
import time
from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from functools import cache, partial
from typing import Literal

import numpy as np
from more_itertools import map_reduce
from pydantic import BaseModel, Field

from istok.rag.answers.quoting.answer import quoted_answer
from istok.rag.base import KnowledgeBase
from istok.rag.encoders.local import Vectors
from istok.rag.progress import tracked
from istok.rag.retrieval.evidence import gather_evidence
from istok.rag.retrieval.intents import classify
from istok.rag.retrieval.mentions import masked
from istok.rag.retrieval.query import names_in
from istok.rag.store.chats import misses
from istok.rag.store.chats.misses import Miss, QuestionMeaning
from istok.rag.store.database import Database, batches
from istok.rag.text.language import language_of
from istok.rag.text.sounds import consonants, loanword_similarity, without_endings
from istok.rag.text.terms import STOP_WORDS, folded, stem, terms, token_terms
from istok.rag.understanding.routes import without_pleasantries

_LEAST_SIMILARITY = 0.85
# scripts/bench/gap_groups.py chooses these.
LEAST_LIKENESS = {"meaning": 0.675, "terms": 0.575}
# In one language a shared frame makes vectors alike: "When is the salary paid?", "When is the bonus paid?".
_OTHER_WORDS_COST = 0.15
_BLOCK = 256
Method = Literal["meaning", "terms"]
Meanings = dict[Miss, QuestionMeaning]

MAX_QUESTIONS = 10_000
_BATCH = 200
# Each costs a search whenever the base has changed.
_MOST_ASKED_AGAIN = 200


class Loanwords:
    """The embedder does not know «логи» or «бэкап», so it gets the English words that askers have used."""

    def __init__(self, questions: Iterable[str]) -> None:
        words = sorted(set(re.findall("[a-z]{3,30}", " ".join(questions).lower())) - STOP_WORDS)
        self._by_consonants = map_reduce(words, lambda word: consonants(stem(word)))
        self._original = cache(self._find_original)

    def respelled(self, question: str) -> str:
        # A capital and a question mark move a short text's vector, and people type them as they please.
        text = folded(question).lower().rstrip("?")
        return re.sub(r"\b[а-я]{4,30}\b", lambda word: self._original(word[0]), text)

    def _find_original(self, russian: str) -> str:
        forms = () if russian in STOP_WORDS else without_endings(russian)
        words = (word for form in forms for word in self._by_consonants.get(consonants(form), ()))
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


def groups_of(questions: Sequence[str], vectors: Vectors | None, least: float) -> list[list[str]]:
    """Each question in turn joins the group whose least alike member is most like it, or starts a new one.

    Likeness is the cosine of the vectors or, without them, of the sets of terms.
    """
    names = _Index(_keys(token_terms(name)[0] for name in names_in(text)) for text in questions)
    words = _Index(_keys(terms(text)) for text in questions)
    labels = np.zeros(len(questions), np.intp)
    is_russian = np.array([language_of(text) == "ru" for text in questions])
    groups: list[list[str]] = []
    for at, likeness in enumerate(words.cosines() if vectors is None else _cosines(vectors)):
        # "The port of billing" and "the port of notifier" have nearly one vector, but are two gaps.
        lacks_a_name = words.shared(names.sets[at], at) < names.sizes[at]
        has_another = names.shared(words.sets[at], at) < names.sizes[:at]
        has_other_words = words.shared(words.sets[at], at) < np.maximum(words.sizes[:at], words.sizes[at])
        cost = _OTHER_WORDS_COST * (has_other_words & (is_russian[:at] == is_russian[at]))
        worst = np.ones(len(groups))
        np.minimum.at(worst, labels[:at], (likeness - cost) * ~(lacks_a_name & has_another))
        if groups and worst.max() >= least:
            labels[at] = worst.argmax()
        else:
            labels[at] = len(groups)
            groups.append([])
        groups[labels[at]].append(questions[at])
    return groups


def _keys(stems: Iterable[str]) -> set[str]:
    """By their consonants «кафка» and Kafka are one term. Fewer than three would match by chance."""
    return {sounds if each.isalpha() and len(sounds := consonants(each)) > 2 else each for each in stems}


def _cosines(vectors: Vectors) -> Iterator[Vectors]:
    """For each vector, its cosines with those before it. The whole matrix would be too large to hold."""
    for start in range(0, len(vectors), _BLOCK):
        for at, row in enumerate(vectors[start : start + _BLOCK] @ vectors[: start + _BLOCK].T, start):
            yield row[:at]


class _Index:
    """Sets of terms, looked up by term."""

    def __init__(self, sets: Iterable[set[str]]) -> None:
        self.sets = list(sets)
        self.sizes = np.array([len(each) for each in self.sets], np.float32)
        pairs = ((term, at) for at, each in enumerate(self.sets) for term in each)
        self._holders = map_reduce(pairs, lambda pair: pair[0], lambda pair: pair[1], np.array)

    def shared(self, wanted: set[str], before: int) -> Vectors:
        """For each of the first sets, how many of the wanted terms it holds."""
        counts = np.zeros(len(self.sets), np.float32)
        for term in self._holders.keys() & wanted:
            counts[self._holders[term]] += 1
        return counts[:before]

    def cosines(self) -> Iterator[Vectors]:
        lengths = np.sqrt(self.sizes.clip(1))
        for at, each in enumerate(self.sets):
            yield self.shared(each, at) / (lengths[:at] * lengths[at])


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
