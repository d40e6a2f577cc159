"""The ranker: a weighted sum of each candidate's features. docs/retrieval.md lists them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, replace

from istok.config.errors import Notice
from istok.rag.base import KnowledgeBase
from istok.rag.chunking.roles import role_of
from istok.rag.encoders.inputs import reranked_text
from istok.rag.encoders.local import Reranker
from istok.rag.retrieval.candidates import Candidate, Candidates, find_candidates
from istok.rag.retrieval.intents import classify
from istok.rag.retrieval.mentions import masked, naming_words
from istok.rag.retrieval.query import Query, names_in
from istok.rag.retrieval.weights import Features, weigh
from istok.rag.store.index.chunk_ids import Reach
from istok.rag.text.dates import covers
from istok.rag.text.terms import is_identifier, terms, tokens
from istok.rag.values import Hit

# These trade time against quality. The reranker reads on while a good logit would put the next one first.
_FIRST_READ, _MOST_READ = 3, 10
_WINDOW_TOKENS = 224
_GOOD_RELEVANCE = 3.0
# Each chunk of a document lowers its next one, so that one file does not take all the places.
_REPEAT_IN_READING, _REPEAT_IN_RESULTS = 0.4, 4.0
# About a line of code, a table's row or a short sentence.
_WINDOW_TERMS = 12
# A question that has the role's own name in it, in any spelling, asks for such files.
_ROLE_TERMS = {"test": {"test"}, "generated": {"generat"}, "licence": {"licenc", "licens", "copyright"}}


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

    def read_as(self, relevance: float) -> "Ranked":
        # The reranker was trained on prose. Its order of code, rows and chat messages is no better than ours.
        weight = float(self.candidate.hit.chunk.kind == "prose")
        read = {
            "read": weight,
            "relevance": weight * relevance,
            # Across languages there are no words to go by, so it counts for more.
            "relevance_in_other_language": weight * relevance * self.features["other_language"],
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
        varied = [replace(each, score=score) for score, each in _varied(self.best_first, _REPEAT_IN_RESULTS)]
        holders = (
            at
            for name in self.query.identifiers
            for at in [at for at, each in enumerate(varied) if name in each.candidate.terms.all][:1]
        )
        return [varied[at] for at in sorted(list(dict.fromkeys([*holders, *range(len(varied))]))[:count])]


def rank(base: KnowledgeBase, query: Query, reach: Reach, wanted: int) -> Ranking:
    candidates = find_candidates(base, query, reach, wanted)
    names = [*naming_words(query, candidates.keywords, candidates.system.services), *names_in(query.text)]
    [asks] = classify(base, "asks", [masked(query.text, names)])
    measured = zip(candidates.found, _features(candidates, asks), strict=True)
    # Chunks with the same text take one place.
    distinct: dict[str, Ranked] = {}
    for each in _best_first(Ranked(candidate, own, weigh("rank", own)) for candidate, own in measured):
        distinct.setdefault(each.candidate.hit.chunk.text, each)
    ranked = list(distinct.values())
    if reranker := base.encoders.reranker:
        ranked = _best_first(_reranked(reranker, candidates.text, ranked))
    return Ranking(ranked, candidates, asks, (*base.encoders.warnings, *candidates.warnings))


def _reranked(reranker: Reranker, text: str, ranked: list[Ranked]) -> list[Ranked]:
    unread = [each for _, each in _varied(ranked, _REPEAT_IN_READING)]
    read: list[Ranked] = []
    batch = unread[:_FIRST_READ]
    while batch:
        logits = reranker.score(text, [reranked_text(each.candidate.hit) for each in batch], _WINDOW_TOKENS)
        read += map(Ranked.read_as, batch, logits)
        unread = [each for each in unread if not any(each is other for other in batch)]
        best = max(each.score for each in read)
        rivals = (each for each in unread[:_MOST_READ] if each.read_as(_GOOD_RELEVANCE).score > best)
        batch = list(rivals)[: min(2, _MOST_READ - len(read))]
    return read + unread


def _features(candidates: Candidates, asks: Mapping[str, float]) -> list[Features]:
    query, keywords, found = candidates.query, candidates.keywords, candidates.found
    worth = {term: keywords.worth(term) for term in query.terms}
    total = sum(worth.values()) or 1.0
    bm25 = [keywords.bm25(each.terms) for each in found]
    # Across languages the best match of words is an accident, and must not get full marks.
    best_bm25 = max([total / 2, *(loose for _, loose in bm25)])
    # A chunk that still waits for its vector is taken to be as near as the others are.
    cosines = sorted(each.cosine for each in found if each.cosine is not None)
    usual_cosine = cosines[len(cosines) // 2] if cosines else 0.0
    stands_for = {
        other: (term, share) for term, others in keywords.stand_ins.items() for other, share in others.items()
    } | {term: (term, 1.0) for term in query.terms}
    background = set(terms(query.background)).difference(query.terms)
    words = {token.rpartition(".")[2] for token in tokens(query.text) if is_identifier(token)}
    beside_names = {term: worth[term] for term in candidates.terms_beside_services()}

    def covered(matched: Features) -> float:
        return sum(worth[term] * share for term, share in matched.items()) / total

    def together(each: Candidate) -> float:
        """The most of the query that stands in one short stretch, under the chunk's heading and path."""
        if len(each.matched) < 2:
            return covered(each.matched)
        around = keywords.matched({*each.terms.heading, *each.terms.path})
        places = [(at, *stands_for[term]) for at, term in enumerate(each.terms.body) if term in stands_for]
        best = covered(around)
        for first, (start, _, _) in enumerate(places):
            matched = dict(around)
            for at, term, share in places[first : first + _WINDOW_TERMS]:
                if at < start + _WINDOW_TERMS and share > matched.get(term, 0.0):
                    matched[term] = share
            best = max(best, covered(matched))
        return best

    def features(each: Candidate, own: float, with_stand_ins: float) -> Features:
        hit, role, naming = each.hit, role_of(each.hit), candidates.naming(each.service)
        kind, body = hit.chunk.kind, each.terms.body
        symbols = hit.chunk.heading.replace(".", ", ").split(", ") if kind == "code" else []
        breadth = asks["overview"] + asks["procedure"]
        return {
            "bm25": own / best_bm25,
            "stand_ins": (with_stand_ins - own) / best_bm25,
            "coverage": covered(each.matched),
            "together": together(each),
            "cosine": usual_cosine if each.cosine is None else each.cosine,
            "name": not words.isdisjoint(symbols) or _share(set(terms(hit.document.stem)), stands_for.keys()),
            "background": _share(background, each.terms.all),
            "date": covers(hit.chunk.text, query.days),
            # A service's own files seldom say its name, so there only the rest of the question counts.
            "words_in_service": naming
            * sum(worth * each.matched.get(term, 0.0) for term, worth in beside_names.items())
            / (sum(beside_names.values()) or 1.0),
            "code": kind == "code",
            "other_language": (sum(map(str.isascii, body)) < 0.85 * len(body)) != (query.language == "ru"),
            "side_file": role != "source" and _ROLE_TERMS[role].isdisjoint(stands_for),
            "readme_for_overview": (hit.document.stem.lower() == "readme") * breadth,
            "code_for_overview": (kind == "code") * breadth,
            "record_for_person": (kind in ("table", "chat")) * asks["person"],
        }

    return [features(each, *scores) for each, scores in zip(found, bm25, strict=True)]


def _share(wanted: Set[str], held: Set[str]) -> float:
    return len(wanted & held) / len(wanted) if wanted else 0.0


def _best_first(ranked: Iterable[Ranked]) -> list[Ranked]:
    return sorted(ranked, key=lambda each: -each.score)


def _varied(best_first: Iterable[Ranked], penalty: float) -> list[tuple[float, Ranked]]:
    seen: Counter[str] = Counter()
    lowered = []
    for each in best_first:
        lowered.append((each.score - penalty * seen[each.candidate.hit.document.uri], each))
        seen[each.candidate.hit.document.uri] += 1
    return sorted(lowered, key=lambda pair: -pair[0])
