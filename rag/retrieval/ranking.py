"""The second stage: the reranker reads the best candidates, until no other is likely to beat the leader."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from istok.rag.base import KnowledgeBase
from istok.rag.encoders.inputs import reranked_text
from istok.rag.encoders.local import Reranker
from istok.rag.retrieval.candidates import Candidate, Candidates, find_candidates
from istok.rag.retrieval.features import first_stage_features
from istok.rag.retrieval.query import Query
from istok.rag.retrieval.weights import Features, Profile, profile_of, weigh, weights
from istok.rag.store.chunk_ids import Reach
from istok.rag.values import Hit

# These trade time against quality, and say nothing of what is relevant.
_DEPTHS = range(2, 21, 2)
_WINDOW_TOKENS = 224
# The next candidate is hoped to get a good logit, and always a little more than the best so far.
_GOOD_RELEVANCE = 4.5
_LEAST_GAIN = 1.0
# Divided by the number read, the most it is hoped to gain: a long run of poor candidates seldom ends well.
_FADING_GAIN = 24.0
# Across languages the first scores are all alike, and only this lead among logits tells an easy question.
_CLEAR_LEAD = 4.0
# Versions of one page score alike, and would keep the reading going. They share this much of their terms.
_NEAR_COPY = 0.75
# Each chunk of a document lowers its next one, so that one file does not take all of the reading.
_REPEAT_IN_READING = 0.4


@dataclass(frozen=True, slots=True)
class Ranked:
    candidate: Candidate
    features: Features
    first_stage: float
    score: float
    # The reranker's logit, if it has read the chunk.
    relevance: float | None = None

    @property
    def hit(self) -> Hit:
        return replace(self.candidate.hit, score=round(self.score, 3))

    def reranked_features(self) -> Features:
        # The reranker was trained on prose, and says less about code, rows and chat messages.
        is_code = self.candidate.hit.chunk.kind != "prose"
        return {
            "first_stage": self.first_stage,
            # Across languages the first stage has no words to go by, so the reranker counts for more.
            "relevance_in_other_language": (self.relevance or 0.0)
            * self.features["other_language"]
            * (not is_code),
            "relevance_of_code" if is_code else "relevance": self.relevance or 0.0,
            "code": is_code and self.relevance is not None,
            "unread": self.relevance is None,
        }

    def read_as(self, relevance: float | None) -> "Ranked":
        read = replace(self, relevance=relevance)
        return replace(read, score=weigh("reranker", "reranked", read.reranked_features()))


@dataclass(frozen=True, slots=True)
class Ranking:
    best_first: list[Ranked]
    candidates: Candidates
    profile: Profile
    warnings: tuple[str, ...]

    @property
    def query(self) -> Query:
        return self.candidates.query

    def top(self, count: int) -> list[Ranked]:
        """The best, varied by document, and with every identifier that was asked for and exists."""
        penalty = weights()[self.profile]["variety"]["search"]
        varied = [replace(each, score=score) for score, each in _varied(self.best_first, penalty)]
        holders = (
            at
            for name in self.query.identifiers
            for at in [at for at, each in enumerate(varied) if name in each.candidate.terms.all][:1]
        )
        return [varied[at] for at in sorted(list(dict.fromkeys([*holders, *range(len(varied))]))[:count])]


def rank(base: KnowledgeBase, query: Query, reach: Reach, wanted: int, least_read: int = 0) -> Ranking:
    candidates, profile = find_candidates(base, query, reach, wanted), profile_of(base.encoders)
    ranked = []
    for candidate, features in zip(candidates.found, first_stage_features(candidates), strict=True):
        score = weigh(profile, "first_stage", features)
        ranked.append(Ranked(candidate, features, score, score))
    ranked = _without_copies(ranked)
    if reranker := base.encoders.reranker:
        ranked = _reranked(reranker, candidates.text, ranked, least_read)
    ranked.sort(key=lambda each: -each.score)
    return Ranking(ranked, candidates, profile, (*base.encoders.warnings, *candidates.warnings))


def _without_copies(ranked: list[Ranked]) -> list[Ranked]:
    best: dict[str, Ranked] = {}
    for each in sorted(ranked, key=lambda each: -each.score):
        best.setdefault(each.candidate.hit.chunk.text, each)
    return list(best.values())


def _reranked(reranker: Reranker, text: str, ranked: list[Ranked], least_read: int) -> list[Ranked]:
    unread, passed_over = _reading_list(ranked, max(least_read, _DEPTHS[0]))
    read: list[Ranked] = []
    for depth in (depth for depth in _DEPTHS if depth >= min(least_read, _DEPTHS[-1])):
        batch, unread = unread[: depth - len(read)], unread[depth - len(read) :]
        logits = reranker.score(text, [reranked_text(each.candidate.hit) for each in batch], _WINDOW_TOKENS)
        read += map(Ranked.read_as, batch, logits)
        if not unread or _is_settled(read, unread[0]):
            break
    return read + [each.read_as(None) for each in (*unread, *passed_over)]


def _reading_list(ranked: list[Ranked], surely_read: int) -> tuple[list[Ranked], list[Ranked]]:
    """The candidates that may be read, in order, and the rest. Only the first few may be near-copies."""
    chosen: list[Ranked] = []
    passed_over = []
    for _, each in _varied(ranked, _REPEAT_IN_READING):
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
    leader, *others = sorted(read, key=lambda each: -(each.relevance or 0.0))
    best = leader.relevance or 0.0
    rival = next((each for each in others if not _repeats(each, leader)), None)
    if rival and best > max(0.0, (rival.relevance or 0.0) + _CLEAR_LEAD):
        return True
    hoped = max(best + _LEAST_GAIN, min(_GOOD_RELEVANCE, best + _FADING_GAIN / len(read)))
    return max(each.score for each in read) >= next_up.read_as(hoped).score


def _varied(ranked: Iterable[Ranked], penalty: float) -> list[tuple[float, Ranked]]:
    seen: Counter[str] = Counter()
    lowered = []
    for each in sorted(ranked, key=lambda each: -each.score):
        lowered.append((each.score - penalty * seen[each.candidate.hit.document.uri], each))
        seen[each.candidate.hit.document.uri] += 1
    return sorted(lowered, key=lambda pair: -pair[0])
