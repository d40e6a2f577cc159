"""Question sets opened for fitting, with the encoders' work remembered so that it is done once."""

import dbm.dumb
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from istok.rag.base import KnowledgeBase
from istok.rag.encoders.local import Reranker
from istok.rag.evaluation.running import scratch_base
from istok.rag.evaluation.scoring import is_named
from istok.rag.evaluation.sets import Question, read_questions
from istok.rag.retrieval import ranking
from istok.rag.retrieval.candidates import Candidates, find_candidates
from istok.rag.retrieval.features import first_stage_features
from istok.rag.retrieval.query import Query
from istok.rag.retrieval.weights import profile_of
from istok.rag.values import Hit


@dataclass(frozen=True, eq=False)
class Case:
    group: str
    base: KnowledgeBase
    question: Question
    # Small sets count as much as large ones.
    weight: float

    def right(self, pieces: Sequence[tuple[Hit, str]]) -> list[list[bool]]:
        """For each part of the answer, which of these texts hold it. A text counts only in a right file."""
        question = self.question
        in_source = [any(is_named(hit.document, each) for each in question.sources) for hit, _ in pieces]
        texts = [text if is_in else "" for is_in, (_, text) in zip(in_source, pieces, strict=True)]
        if question.evidence:
            return [[part in text for text in texts] for part in question.evidence]
        holding = [any(each.casefold() in text.casefold() for each in question.answers) for text in texts]
        return [holding if any(holding) else in_source]


@contextmanager
def opened(sets: Sequence[Path], keep: Path) -> Iterator[list[Case]]:
    with ExitStack() as stack:
        stack.enter_context(remembering(keep))
        cases = []
        for folder in sets:
            base, questions = (
                stack.enter_context(scratch_base(folder, None, keep, [])),
                read_questions(folder),
            )
            cases += [Case(folder.name, base, each, 100 / (len(questions) + 30)) for each in questions]
        yield cases


@contextmanager
def remembering(keep: Path) -> Iterator[None]:
    """The reranker's logits are kept on disk. What no weight affects is kept in memory."""
    found: dict[tuple[object, ...], Candidates] = {}
    measured: dict[int, Any] = {}
    rerank = Reranker.score

    def candidates(base: KnowledgeBase, query: Query, *rest: Any) -> Candidates:
        key = (id(base), profile_of(base.encoders), query.text, query.background, query.borrowed)
        if key not in found:
            found[key] = find_candidates(base, query, *rest)
            measured[id(found[key])] = first_stage_features(found[key])
        return found[key]

    def score(self: Reranker, query: str, passages: Sequence[str], max_tokens: int) -> list[float]:
        keys = {
            each: hashlib.md5(f"{self.name} {max_tokens} {query} {each}".encode()).digest()
            for each in passages
        }
        if new := [each for each, key in keys.items() if key not in logits]:
            for each, logit in zip(new, rerank(self, query, new, max_tokens), strict=True):
                logits[keys[each]] = str(logit)
        return [float(logits[keys[each]]) for each in passages]

    keep.mkdir(parents=True, exist_ok=True)
    with (
        dbm.dumb.open(str(keep / "logits"), "c") as logits,
        patch.object(Reranker, "score", score),
        patch.object(ranking, "find_candidates", candidates),
        patch.object(ranking, "first_stage_features", lambda each: measured[id(each)]),
    ):
        yield
