"""The second stage: the reranker reads the best candidates, until no other is likely to beat the leader."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from istok.rag.base import KnowledgeBase
from istok.rag.encoders.inputs import reranked_text
from istok.rag.encoders.local import Reranker
from istok.rag.retrieval.candidates import Candidate, Candidates, find_candidates
from istok.rag.retrieval.fusion import fuse
from istok.rag.retrieval.query import Query
from istok.rag.store.rows import Condition
from istok.rag.values import Hit

_DEPTHS = range(4, 21, 2)
_WINDOW_TOKENS = 224
# The next candidate is hoped to get a good logit, and always a little more than the best so far.
_GOOD_RELEVANCE = 4.5
_LEAST_GAIN = 1.0
# Divided by the number read, the most it is hoped to gain: a long run of poor candidates seldom ends well.
_FADING_GAIN = 24.0
# Across languages the fused scores are all alike, and only this lead among the logits tells an easy question.
_CLEAR_LEAD = 4.0
# Versions of one page score alike, and would keep the reading going. They share this much of their terms.
_NEAR_COPY = 0.75
_UNREAD_RELEVANCE = -6.0
# The reranker was trained on prose; in code, the path and the symbol say more.
_TRUST_IN_CODE = 0.5
# Each chunk of a document lowers its next one, so that one file does not crowd out the rest.
_REPEAT_PENALTY_IN_READING = 0.5
_REPEAT_PENALTY_IN_RESULTS = 3.0


@dataclass(frozen=True, slots=True)
class Ranked:
    candidate: Candidate
    fused: float
    # The reranker's logit, if it has read the chunk.
    relevance: float | None = None

    @property
    def logit(self) -> float:
        return _UNREAD_RELEVANCE if self.relevance is None else self.relevance

    @property
    def score(self) -> float:
        return self.score_if(self.logit)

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
        varied = _varied(((each.score, each) for each in self.best_first), _REPEAT_PENALTY_IN_RESULTS)
        holders = (
            at
            for name in self.query.identifiers
            for at in [at for at, (_, each) in enumerate(varied) if name in each.candidate.terms.all][:1]
        )
        chosen = sorted(list(dict.fromkeys([*holders, *range(len(varied))]))[:count])
        return [replace(varied[at][1].candidate.hit, score=round(varied[at][0], 3)) for at in chosen]


def rank(
    base: KnowledgeBase, query: Query, scope: Condition | None, wanted: int, least_read: int = 0
) -> Ranking:
    candidates = find_candidates(base, query, scope, wanted)
    ranked = list(map(Ranked, candidates.found, fuse(candidates)))
    if reranker := base.encoders.reranker:
        ranked = _reranked(reranker, query, ranked, least_read)
    ranked.sort(key=lambda each: -each.score)
    return Ranking(ranked, candidates, (*base.encoders.warnings, *candidates.warnings))


def _reranked(reranker: Reranker, query: Query, ranked: list[Ranked], least_read: int) -> list[Ranked]:
    unread, passed_over = _reading_list(ranked, max(least_read, _DEPTHS[0]))
    read: list[Ranked] = []
    for depth in _DEPTHS:
        batch, unread = unread[: depth - len(read)], unread[depth - len(read) :]
        logits = reranker.score(
            query.text, [reranked_text(each.candidate.hit) for each in batch], _WINDOW_TOKENS
        )
        read += [replace(each, relevance=logit) for each, logit in zip(batch, logits, strict=True)]
        if not unread or (depth >= least_read and _is_settled(read, unread[0])):
            break
    return read + unread + passed_over


def _reading_list(ranked: list[Ranked], surely_read: int) -> tuple[list[Ranked], list[Ranked]]:
    """The candidates that may be read, in order, and the rest. Only the first few may be near-copies."""
    chosen: list[Ranked] = []
    passed_over = []
    for _, each in _varied(((each.fused, each) for each in ranked), _REPEAT_PENALTY_IN_READING):
        if len(chosen) < surely_read or (
            len(chosen) < _DEPTHS[-1] and not any(_repeats(each, other) for other in chosen)
        ):
            chosen.append(each)
        else:
            passed_over.append(each)
    return chosen, passed_over


def _repeats(one: Ranked, other: Ranked) -> bool:
    """Whether `one` is nearly the same text as `other`, with no more of the question's words."""
    own, others = one.candidate.terms.all, other.candidate.terms.all
    is_alike = len(own & others) >= _NEAR_COPY * max(len(own), len(others))
    return is_alike and one.candidate.matched.keys() <= other.candidate.matched.keys()


def _is_settled(read: list[Ranked], next_up: Ranked) -> bool:
    leader, *others = sorted(read, key=lambda each: -each.logit)
    rival = next((each for each in others if not _repeats(each, leader)), None)
    if rival and leader.logit > max(0.0, rival.logit + _CLEAR_LEAD):
        return True
    hoped = max(leader.logit + _LEAST_GAIN, min(_GOOD_RELEVANCE, leader.logit + _FADING_GAIN / len(read)))
    return max(each.score for each in read) >= next_up.score_if(hoped)


def _varied(scored: Iterable[tuple[float, Ranked]], penalty: float) -> list[tuple[float, Ranked]]:
    seen: Counter[str] = Counter()
    lowered = []
    for score, each in sorted(scored, key=lambda pair: -pair[0]):
        lowered.append((score - penalty * seen[each.candidate.hit.document.uri], each))
        seen[each.candidate.hit.document.uri] += 1
    return sorted(lowered, key=lambda pair: -pair[0])
