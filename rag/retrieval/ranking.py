"""Fuses the first stage's measures, and lets the reranker read the best candidates."""

from dataclasses import dataclass, replace

from istok.rag.base import KnowledgeBase
from istok.rag.encoders.inputs import embedded_text
from istok.rag.retrieval.candidates import Candidate, find_candidates
from istok.rag.retrieval.lexical import KeywordSearch
from istok.rag.retrieval.query import Query
from istok.rag.store.rows import Condition
from istok.rag.values import Hit


@dataclass(frozen=True, slots=True)
class Ranked:
    candidate: Candidate
    # The reranker's logit, if it read the chunk.
    relevance: float | None
    score: float

    @property
    def hit(self) -> Hit:
        return replace(self.candidate.hit, score=self.score)


@dataclass(frozen=True, slots=True)
class Ranking:
    best_first: list[Ranked]
    keywords: KeywordSearch
    warnings: tuple[str, ...]


def rank(base: KnowledgeBase, query: Query, scope: Condition | None, wanted: int) -> Ranking:
    candidates = find_candidates(base, query, scope, wanted)
    top = max([c.bm25 for c in candidates.found] + [0.5 * sum(candidates.keywords.weight.values()), 1e-9])
    fused = sorted(
        ((5 * c.bm25 / top + 10 * (c.cosine or 0), c) for c in candidates.found), key=lambda p: -p[0]
    )
    reranker = base.encoders.reranker
    logits = (
        reranker.score(query.full_text, [embedded_text(c.hit.chunk) for _, c in fused[:8]])
        if reranker
        else []
    )
    ranked = [
        Ranked(c, logits[i] if i < len(logits) else None, f + (logits[i] if i < len(logits) else -10))
        for i, (f, c) in enumerate(fused)
    ]
    ranked.sort(key=lambda each: -each.score)
    return Ranking(ranked, candidates.keywords, (*base.encoders.warnings, *candidates.warnings))
