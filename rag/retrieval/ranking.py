"""The ranker: a weighted sum of each candidate's features. docs/retrieval.md lists them."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import median
from typing import Literal

from istok.config.errors import Notice
from istok.rag.base import KnowledgeBase
from istok.rag.chunking.roles import role_of
from istok.rag.encoders.inputs import reranked_text
from istok.rag.encoders.local import Reranker
from istok.rag.retrieval.candidates import Candidate, Candidates, find_candidates
from istok.rag.retrieval.intents import asking_terms, classify
from istok.rag.retrieval.lexical import word_coverage
from istok.rag.retrieval.mentions import masked, naming_words
from istok.rag.retrieval.query import Query, names_in
from istok.rag.store.rows import Reach
from istok.rag.text.dates import covers
from istok.rag.text.terms import is_identifier, terms, tokens
from istok.rag.values import Hit

Features = Mapping[str, float]
# The ranker, and the gates before a model and before a quotation.
Model = Literal["rank", "plausible", "answer"]

# scripts/bench/fit_weights.py writes it.
WEIGHTS_FILE = Path(__file__).with_name("weights.json")
# These trade time against quality. The reranker reads on while a good logit would put the next one first.
_MOST_READ = 10
# Of other chunks than prose only the first gate needs the logit, and their beginning is enough for it.
_PROSE_TOKENS, _TOKENS = 224, 96
_GOOD_RELEVANCE = 7.0
# Each chunk of a document lowers its next one, so that one file does not take all the places.
_REPEAT_IN_READING, _REPEAT_IN_RESULTS = 0.4, 4.0
# A question that has the role's own name in it, in any spelling, asks for such files.
_ROLE_TERMS = {"test": {"test"}, "generated": {"generat"}, "licence": {"licenc", "licens", "copyright"}}


@cache
def weights() -> dict[Model, dict[str, float]]:
    table: dict[Model, dict[str, float]] = json.loads(WEIGHTS_FILE.read_text(encoding="utf-8"))
    return table


def weigh(model: Model, features: Features) -> float:
    """The weighted sum, in log-odds. A gate is passed above 0."""
    table = weights()[model]
    return table.get("bias", 0.0) + sum(table.get(name, 0.0) * value for name, value in features.items())


@dataclass(frozen=True, slots=True)
class Ranked:
    candidate: Candidate
    features: Features
    score: float
    # The reranker's logit, if it has read the chunk.
    relevance: float | None = None

    @property
    def hit(self) -> Hit:
        return replace(self.candidate.hit, score=round(self.score, 3))

    def read_as(self, relevance: float, query: Query) -> "Ranked":
        # The reranker was trained on prose. Its order of code, rows and chat messages is no better than ours.
        weight = float(self.candidate.hit.chunk.kind == "prose")
        read = {
            "read": weight,
            "relevance": weight * relevance,
            # Across languages there are no words to go by, so it counts for more.
            "relevance_in_other_language": weight * relevance * (self.candidate.language != query.language),
        }
        return Ranked(self.candidate, {**self.features, **read}, self.score + weigh("rank", read), relevance)


@dataclass(frozen=True, slots=True)
class Ranking:
    best_first: list[Ranked]
    candidates: Candidates
    # How well each kind of question fits this one, from 0 to 1.
    asks: Mapping[str, float]
    warnings: tuple[Notice, ...]

    @property
    def query(self) -> Query:
        return self.candidates.query

    def top(self, count: int) -> list[Ranked]:
        """The best, varied by document, and with every identifier that was asked for and exists."""
        varied = _varied(self.best_first, _REPEAT_IN_RESULTS)
        holders = (
            at
            for name in self.query.identifiers
            for at in [at for at, (_, each) in enumerate(varied) if name in each.candidate.terms.all][:1]
        )
        chosen = sorted(list(dict.fromkeys([*holders, *range(len(varied))]))[:count])
        return [replace(each, score=score) for score, each in (varied[at] for at in chosen)]


def rank(base: KnowledgeBase, query: Query, reach: Reach, wanted: int) -> Ranking:
    candidates = find_candidates(base, query, reach, wanted)
    # `grpc` amid Russian looks like a name, but it says what is asked for.
    names = [name for name in names_in(query.text) if not asking_terms().issuperset(terms(name))]
    names += naming_words(query, candidates.keywords, candidates.system.services)
    [asks] = classify(base, "asks", [masked(query.text, names)])
    measured = zip(candidates.found, _features(candidates, asks), strict=True)
    # Chunks with the same text take one place.
    distinct: dict[str, Ranked] = {}
    for each in _best_first(Ranked(candidate, own, weigh("rank", own)) for candidate, own in measured):
        distinct.setdefault(each.candidate.hit.chunk.text, each)
    ranked = list(distinct.values())
    if reranker := base.encoders.reranker:
        ranked = _best_first(_reranked(reranker, candidates, ranked))
    return Ranking(ranked, candidates, asks, (*base.encoders.warnings, *candidates.warnings))


def _reranked(reranker: Reranker, candidates: Candidates, ranked: list[Ranked]) -> list[Ranked]:
    unread, query = [each for _, each in _varied(ranked, _REPEAT_IN_READING)], candidates.query
    read: list[Ranked] = []
    batch = unread[:1]
    while batch:
        texts = [reranked_text(each.candidate.hit) for each in batch]
        window = max(_PROSE_TOKENS if each.candidate.hit.chunk.kind == "prose" else _TOKENS for each in batch)
        logits = reranker.score(candidates.text, texts, window)
        read += (each.read_as(logit, query) for each, logit in zip(batch, logits, strict=True))
        unread = [each for each in unread if not any(each is other for other in batch)]
        best = max(each.score for each in read)
        rivals = (each for each in unread[:_MOST_READ] if each.read_as(_GOOD_RELEVANCE, query).score > best)
        batch = list(rivals)[: min(2, _MOST_READ - len(read))]
    return read + unread


def _features(candidates: Candidates, asks: Mapping[str, float]) -> list[Features]:
    query, keywords, found = candidates.query, candidates.keywords, candidates.found
    worth = {term: keywords.worth(term) for term in query.terms}
    total = sum(worth.values()) or 1.0
    bm25 = [keywords.bm25(each.terms) for each in found]
    # Across languages the best match of words is an accident, and must not get full marks.
    best_bm25 = max([total / 2, *bm25])
    # A chunk that still waits for its vector is taken to be as near as the others are.
    usual_cosine = median([each.cosine for each in found if each.cosine is not None] or [0.0])
    asked = {other for others in keywords.expansions.values() for other in others}
    names = {
        name for token in tokens(query.text) if is_identifier(token) for name in (token, token.split(".")[-1])
    }

    def features(each: Candidate, words: float) -> Features:
        hit, role, is_code = each.hit, role_of(each.hit), each.hit.chunk.kind == "code"
        cosine = usual_cosine if each.cosine is None else each.cosine
        symbols = hit.chunk.heading.replace(".", ", ").split(", ") if is_code else []
        return {
            "bm25": words / best_bm25,
            "coverage": sum(worth[term] * share for term, share in each.matched.items()) / total,
            "path": word_coverage(query.terms, keywords.matched(set(each.terms.path))),
            "cosine": cosine,
            "cosine_of_code": cosine * is_code,
            "exact": not names.isdisjoint([*symbols, hit.document.name])
            or covers(hit.chunk.text, query.days),
            "code": is_code,
            "side_file": role != "source" and _ROLE_TERMS[role].isdisjoint(asked),
            "code_for_overview": is_code * (asks["overview"] + asks["procedure"]),
            "record_for_person": (hit.chunk.kind in ("table", "chat")) * asks["person"],
        }

    return list(map(features, found, bm25))


def _best_first(ranked: Iterable[Ranked]) -> list[Ranked]:
    return sorted(ranked, key=lambda each: -each.score)


def _varied(best_first: Iterable[Ranked], penalty: float) -> list[tuple[float, Ranked]]:
    seen: Counter[str] = Counter()
    lowered = []
    for each in best_first:
        lowered.append((each.score - penalty * seen[each.candidate.hit.document.uri], each))
        seen[each.candidate.hit.document.uri] += 1
    return sorted(lowered, key=lambda pair: -pair[0])
