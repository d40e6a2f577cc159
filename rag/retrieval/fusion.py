"""One first-stage score for each candidate, in the reranker's units. docs/retrieval.md gives the method."""

from istok.rag.retrieval.candidates import Candidate, Candidates
from istok.rag.text.terms import terms, tokens

_BM25 = 3.0
_COSINE = 7.0
_LIKE_TERMS = 4.0
_FILE_NAME = 1.5
_IDENTIFIER = 1.5
_DEFINITION = 2.0
_BACKGROUND_TERMS = 1.0
# A query of so few words that names a symbol is looking for that symbol.
_LOOKUP_WORDS = 2


def fuse(candidates: Candidates) -> list[float]:
    query, weight = candidates.query, candidates.keywords.weight
    total = sum(weight.values()) or 1.0
    # Across languages the best match of words is an accident, and must not get full marks.
    best_bm25 = max([total / 2, *(each.bm25 for each in candidates.found)])
    # A chunk that still waits for its vector is taken to be as near as the others are.
    cosines = sorted(each.cosine_in_chat for each in candidates.found if each.cosine_in_chat is not None)
    usual_cosine = cosines[len(cosines) // 2] if cosines else 0.0
    asked = {other for others in candidates.like.values() for other in others}
    background = set(terms(query.background)).difference(query.terms)
    words = tokens(query.text)
    is_lookup = len(words) <= _LOOKUP_WORDS or bool(query.identifiers)

    def score(each: Candidate) -> float:
        held = each.terms.all
        like = sum(weight[term] * share for term, share in each.matched.items() if term not in held)
        name = set(terms(each.hit.document.stem))
        return (
            _BM25 * each.bm25 / best_bm25
            + _COSINE * (usual_cosine if each.cosine_in_chat is None else each.cosine_in_chat)
            + _LIKE_TERMS * like / total
            + _FILE_NAME * _share(name, asked)
            + _IDENTIFIER * _share(set(query.identifiers), held)
            + _DEFINITION * _defines(each, words) * (1.0 if is_lookup else 0.3)
            + _BACKGROUND_TERMS * _share(background, held)
        )

    return [score(each) for each in candidates.found]


def _share(wanted: set[str], held: set[str] | frozenset[str]) -> float:
    return len(wanted & held) / len(wanted) if wanted else 0.0


def _defines(candidate: Candidate, words: list[str]) -> bool:
    chunk = candidate.hit.chunk
    symbols = chunk.heading.split(", ") if chunk.kind == "code" else []
    return any(symbol in words or symbol.rpartition(".")[2] in words for symbol in symbols)
