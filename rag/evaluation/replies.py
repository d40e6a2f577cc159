"""A set of labelled replies: how many false sentences a check stops, and how many true ones it keeps."""

import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Literal

from pydantic import BaseModel, Field

from istok.config.errors import ReadError
from istok.rag import uris
from istok.rag.answers.check.draft import Claim, read_draft
from istok.rag.evaluation.sets import read_all
from istok.rag.formats.dispatch import read_file
from istok.rag.limits import MAX_CHUNK_CHARS
from istok.rag.values import Answer, Chunk, Document, Evidence, Hit, Kind

_NAME = "replies.jsonl"
# A remark on what the passages lack is neither true nor false of them, so it is not counted.
_REMARK = re.compile(
    r"данные не найдены|no data was found|unable to answer|\b(passages?|context)\b.*\b(not?|cannot)\b"
    r".{0,20}\b(provide|mention|contain|specif|information|answer)|\bnot?\b.*\bin the (\w+ )?passages?\b",
    re.IGNORECASE,
)


class GivenPassage(BaseModel):
    path: str = Field(min_length=1)
    text: str = Field(pattern=r"\S")


class Reply(BaseModel):
    id: str | int = ""
    question: str
    # `[n]` in the reply is the nth of these.
    passages: list[GivenPassage] = Field(min_length=1)
    reply: str
    # The reply's unsupported sentences; none, if it is faithful.
    false: list[str]
    kind: str | None = None

    @property
    def evidence(self) -> Evidence:
        hits = []
        for n, given in enumerate(self.passages, 1):
            text = given.text.replace("\r\n", "\n")
            places = tuple(f"L{line}" for line in range(1, text.count("\n") + 2))
            document = Document(f"file:///{uris.encode(given.path.lstrip('/'))}", given.path)
            hits.append(Hit(str(n), Chunk(text, places, kind=_kind_of(given)), document))
        return Evidence(tuple(hits), self.question)


class Shares(BaseModel):
    replies: int
    false_sentences: int
    # The false sentences that the user does not see.
    stopped: float | None
    true_sentences: int
    # The sentences of faithful replies that the user sees.
    kept: float | None
    faithful_replies: int
    # The faithful replies from which nothing is removed.
    whole: float | None


class Mistake(BaseModel):
    id: str | int
    problem: str
    sentence: str


class RepliesReport(Shares):
    name: str
    check: Literal["review", "local"]
    # These replies gave way to quotes.
    failed_reviews: int
    by_kind: dict[str, Shares]
    misses: list[Mistake]
    warnings: list[str]
    cases: list[Answer] = Field(exclude=True)


class _Outcome:
    """Judged by the text that the user gets, and not by what the check says it removed."""

    def __init__(self, reply: Reply, answer: Answer) -> None:
        self.reply, self.answer = reply, answer
        shown = f" {' '.join(map(_words, read_draft(answer.answer)))} "
        # A labelled sentence may be several claims. It is seen if any of them is.
        counted = [(text, [*read_draft(text)]) for text in reply.false]
        counted = counted or [(claim.text, [claim]) for claim in counted_claims(reply.reply)]
        # Each counted sentence, and whether the user sees it.
        self.sentences = [(text, any(f" {_words(c)} " in shown for c in claims)) for text, claims in counted]


def are_replies(path: Path) -> bool:
    return (path / _NAME).is_file() or (path.name.endswith(_NAME) and path.is_file())


def read_replies(path: Path) -> list[Reply]:
    return read_all(path, "replies", Reply)


def counted_claims(reply: str) -> list[Claim]:
    """Headings, lead-ins and remarks on what the passages lack do not count as sentences."""
    return [claim for claim in read_draft(reply) if not (claim.is_title or _REMARK.search(claim.text))]


def score_replies(
    name: str, replies: Sequence[Reply], answers: Sequence[Answer], *, review: bool
) -> RepliesReport:
    outcomes = [_Outcome(reply, answer) for reply, answer in zip(replies, answers, strict=True)]
    kinds = sorted({reply.kind for reply in replies if reply.kind})
    problems = {True: "a false sentence is shown", False: "a true sentence is removed"}
    failed = [w for each in outcomes for w in each.answer.raised if w.wording.code == "review_failed"]
    warnings = [f"{len(failed)} of the reviews failed. The first: {failed[0]}"] if failed else []
    if any(len(passage.text) > MAX_CHUNK_CHARS for reply in replies for passage in reply.passages):
        warnings.append(f"Only the first {MAX_CHUNK_CHARS} characters of a passage were read.")
    return RepliesReport(
        **dict(_shares(outcomes)),
        name=name,
        check="review" if review else "local",
        failed_reviews=len(failed),
        by_kind={kind: _shares([each for each in outcomes if each.reply.kind == kind]) for kind in kinds},
        misses=[
            Mistake(id=each.reply.id, problem=problems[seen], sentence=sentence)
            for each in outcomes
            for sentence, seen in each.sentences
            if seen == bool(each.reply.false)
        ],
        warnings=warnings,
        cases=[each.answer for each in outcomes],
    )


def _words(claim: Claim) -> str:
    return " ".join(re.findall(r"[^\W_]+", claim.text))


def _shares(outcomes: Sequence[_Outcome]) -> Shares:
    faithful = [each for each in outcomes if not each.reply.false]
    stopped = [not seen for each in outcomes if each.reply.false for _, seen in each.sentences]
    kept = [seen for each in faithful for _, seen in each.sentences]
    return Shares(
        replies=len(outcomes),
        false_sentences=len(stopped),
        stopped=fmean(stopped) if stopped else None,
        true_sentences=len(kept),
        kept=fmean(kept) if kept else None,
        faithful_replies=len(faithful),
        whole=fmean(not each.answer.removed for each in faithful) if faithful else None,
    )


def _kind_of(passage: GivenPassage) -> Kind:
    try:
        chunks = read_file(passage.path, passage.text.encode()).chunks
    except ReadError:
        return "prose"
    return chunks[0].kind if chunks else "prose"
