"""The second stage: the reranker reads the best candidates, until no other is likely to beat the leader."""

from collections import Counter
from dataclasses import dataclass, replace

from istok.rag.base import KnowledgeBase
from istok.rag.encoders.inputs import reranked_text
from istok.rag.retrieval.candidates import Candidate, Candidates, find_candidates
from istok.rag.retrieval.fusion import fuse
from istok.rag.retrieval.query import Query
from istok.rag.store.rows import Condition
from istok.rag.values import Hit

_DEPTHS = (4, 8, 12, 20)
_WINDOW_TOKENS = 224
# The logit that the next candidate is hoped to get, and the one that an unread candidate is given.
_HOPED_RELEVANCE = 4.5
_UNREAD_RELEVANCE = -6.0
# The reranker was trained on prose; in code, the path and the symbol say more.
_TRUST_IN_CODE = 0.5
# Each chunk of a document lowers the next one by this, so that one file does not fill the list.
_REPEAT_PENALTY = 2.0


@dataclass(frozen=True, slots=True)
class Ranked:
    candidate: Candidate
    fused: float
    # The reranker's logit, if it has read the chunk.
    relevance: float | None = None

    @property
    def score(self) -> float:
        return self.score_if(_UNREAD_RELEVANCE if self.relevance is None else self.relevance)

    def score_if(self, relevance: float) -> float:
        return self.fused + relevance * (_TRUST_IN_CODE if self.candidate.hit.chunk.kind == "code" else 1.0)

    @property
    def hit(self) -> Hit:
        return replace(self.candidate.hit, score=round(self.score, 3))


@dataclass(frozen=True, slots=True)
class Ranking:
    best_first: list[Ranked]
    candidates: Candidates
    warnings: tuple[str, ...]

    @property
    def query(self) -> Query:
        return self.candidates.query

    def top(self, count: int) -> list[Hit]:
        """The best hits, varied by document, and with every identifier that was asked for and exists."""
        seen: Counter[str] = Counter()
        lowered = []
        for each in self.best_first:
            lowered.append((each.score - _REPEAT_PENALTY * seen[each.candidate.hit.document.uri], each))
            seen[each.candidate.hit.document.uri] += 1
        lowered.sort(key=lambda pair: -pair[0])
        holders = (
            next((at for at, (_, each) in enumerate(lowered) if name in each.candidate.terms.all), 0)
            for name in self.query.identifiers
        )
        chosen = sorted(list(dict.fromkeys([*holders, *range(len(lowered))]))[:count]) if lowered else []
        return [replace(lowered[at][1].candidate.hit, score=round(lowered[at][0], 3)) for at in chosen]


def rank(
    base: KnowledgeBase, query: Query, scope: Condition | None, wanted: int, least_read: int = 0
) -> Ranking:
    candidates = find_candidates(base, query, scope, wanted)
    ranked = sorted(map(Ranked, candidates.found, fuse(candidates)), key=lambda each: -each.fused)
    if reranker := base.encoders.reranker:
        read = 0
        for depth in _DEPTHS:
            batch = ranked[read:depth]
            logits = reranker.score(
                query.text, [reranked_text(each.candidate.hit) for each in batch], _WINDOW_TOKENS
            )
            ranked[read:depth] = [
                replace(each, relevance=logit) for each, logit in zip(batch, logits, strict=True)
            ]
            read = depth
            if read >= len(ranked):
                break
            leader = max(each.score for each in ranked[:read])
            if read >= least_read and leader >= ranked[read].score_if(_HOPED_RELEVANCE):
                break
        ranked.sort(key=lambda each: -each.score)
    return Ranking(ranked, candidates, (*base.encoders.warnings, *candidates.warnings))
