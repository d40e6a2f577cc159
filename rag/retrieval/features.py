"""What the first stage knows about each candidate. docs/retrieval.md lists the features."""

from collections.abc import Set

from istok.rag.retrieval.candidates import Candidate, Candidates
from istok.rag.retrieval.query import Query
from istok.rag.retrieval.weights import Features
from istok.rag.systems.roles import role_of
from istok.rag.text.terms import terms, tokens

# A query of so few words that names a symbol is looking for that symbol.
_LOOKUP_WORDS = 2
# About a line of code, a table's row or a short sentence.
_WINDOW_TERMS = 12
# A question that has the role's own name in it, in any spelling, asks for such files.
_ROLE_TERMS = {"test": {"test"}, "generated": {"generat"}, "licence": {"licenc", "licens", "copyright"}}


def first_stage_features(candidates: Candidates) -> list[Features]:
    query, keywords, found = candidates.query, candidates.keywords, candidates.found
    worth = {term: keywords.worth(term) for term in query.terms}
    total = sum(worth.values()) or 1.0
    bm25 = [keywords.bm25(each.terms) for each in found]
    # Across languages the best match of words is an accident, and must not get full marks.
    best_bm25 = max([total / 2, *(loose for _, loose in bm25)])
    # A chunk that still waits for its vector is taken to be as near as the others are.
    cosines = sorted(each.cosine_in_chat for each in found if each.cosine_in_chat is not None)
    usual_cosine = cosines[len(cosines) // 2] if cosines else 0.0
    stands_for = {
        other: (term, share) for term, others in keywords.stand_ins.items() for other, share in others.items()
    } | {term: (term, 1.0) for term in query.terms}
    background = set(terms(query.background)).difference(query.terms)
    words = tokens(query.text)
    is_lookup = len(words) <= _LOOKUP_WORDS or bool(query.identifiers)
    surest_service = max((strength for _, strength in candidates.services), default=0.0)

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
        hit, role = each.hit, role_of(each.hit)
        cosine = usual_cosine if each.cosine_in_chat is None else each.cosine_in_chat
        is_code, naming = hit.chunk.kind == "code", candidates.naming(each.service)
        return {
            "bm25": own / best_bm25,
            "stand_ins": (with_stand_ins - own) / best_bm25,
            "coverage": covered(each.matched),
            "together": together(each),
            "cosine": cosine,
            "heading": _share(set(each.terms.heading), stands_for.keys()),
            "file_name": _share(set(terms(hit.document.stem)), stands_for.keys()),
            "path": covered(keywords.matched(set(each.terms.path))),
            "identifier": _share(set(query.identifiers), each.terms.all),
            "definition": _defines(each, words) * (1.0 if is_lookup else 0.3),
            "background": _share(background, each.terms.all),
            "date": covers_days(query, hit.chunk.text),
            "named_service": naming,
            # A service's own files seldom say its name, so there only the rest of the question counts.
            "words_in_service": naming
            * sum(worth * each.matched.get(term, 0.0) for term, worth in beside_names.items())
            / (sum(beside_names.values()) or 1.0),
            "other_service": surest_service * (each.service is not None and not naming),
            "code": is_code,
            "other_language": is_foreign(query, each),
            "side_file": role != "source" and _ROLE_TERMS[role].isdisjoint(stands_for),
        }

    return [features(each, *scores) for each, scores in zip(found, bm25, strict=True)]


def is_foreign(query: Query, candidate: Candidate) -> bool:
    body = candidate.terms.body
    in_russian = sum(map(str.isascii, body)) < 0.85 * len(body)
    return in_russian != (query.language == "ru")


def covers_days(query: Query, text: str) -> bool:
    return any(day.is_covered_by(line) for day in query.days for line in text.split("\n"))


def _share(wanted: Set[str], held: Set[str]) -> float:
    return len(wanted & held) / len(wanted) if wanted else 0.0


def _defines(candidate: Candidate, words: list[str]) -> bool:
    chunk = candidate.hit.chunk
    symbols = chunk.heading.split(", ") if chunk.kind == "code" else []
    return any(symbol in words or symbol.rpartition(".")[2] in words for symbol in symbols)
