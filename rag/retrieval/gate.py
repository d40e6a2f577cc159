"""The first gate: whether what was found is worth showing, or giving to a model, which can still refuse."""

from statistics import fmean

from istok.rag.limits import MAX_CONTEXT_CHUNKS
from istok.rag.retrieval.lexical import word_coverage
from istok.rag.retrieval.ranking import Ranked, Ranking
from istok.rag.retrieval.weights import Features, weigh
from istok.rag.text.terms import is_identifier, token_terms, tokens

_CONSIDERED = 5
# The range in which the reranker's logit means something. Below it, all is equally unrelated.
_LOGIT_LIMIT = 7.0


def is_plausible(ranking: Ranking) -> bool:
    query, frequency = ranking.query, ranking.candidates.keywords.frequency
    # A question of codes alone is a look-up, which only the codes themselves satisfy.
    codes = {term for each in tokens(query.text) if is_code(each) for term in token_terms(each)}
    if codes and codes.issuperset(query.terms):
        held = (each.candidate.terms.all for each in ranking.best_first[:1])
        return any(map(frequency.get, query.identifiers)) or any(
            codes - each <= {*query.identifiers} for each in held
        )
    return bool(ranking.best_first) and weigh("plausible", plausibility_features(ranking)) > 0


def plausibility_features(ranking: Ranking) -> Features:
    best = ranking.best_first[:_CONSIDERED]
    coverage = max(word_coverage(ranking.query.terms, _matched(ranking, each)) for each in best)
    cosine = max(_cosine(each, coverage) for each in best)
    logits = [each.relevance for each in best if each.relevance is not None]
    relevance = as_relevance(max(logits, default=None), max(coverage, cosine))
    return {
        "relevance": relevance,
        "cosine": cosine,
        "coverage": coverage,
        "among_code": _share_of_code(ranking),
    }


def chunk_features(ranking: Ranking, each: Ranked) -> Features:
    """What the gate of a quotation knows about its chunk."""
    query, matched = ranking.query, _matched(ranking, each)
    foreign, is_code = each.features["other_language"], each.features["code"]
    names = [name for name in query.names if name.isascii() or not foreign]
    return {
        "behind_best": ranking.best_first[0].score - each.score,
        "cosine": _cosine(each, word_coverage(query.terms, matched)),
        "code": is_code,
        "among_code": _share_of_code(ranking),
        "other_language": foreign * (not is_code),
        "question_length": min(len(query.terms), 20) / 10,
        "missing_names": sum(name not in matched for name in names) / max(len(names), 1),
        "date": each.features["date"],
    }


def _share_of_code(ranking: Ranking) -> float:
    """The encoders underrate code, and an answer in code is seldom in one place."""
    return fmean(each.features["code"] for each in ranking.best_first[:MAX_CONTEXT_CHUNKS])


def _matched(ranking: Ranking, each: Ranked) -> Features:
    """A chunk is about its own service without having to say so."""
    candidates = ranking.candidates
    is_named = candidates.naming(each.candidate.service)
    naming = set(ranking.query.terms).difference(candidates.terms_beside_services()) if is_named else ()
    return {**each.candidate.matched, **dict.fromkeys(naming, 1.0)}


def _cosine(each: Ranked, coverage: float) -> float:
    """With no vector, the words are all there is to tell nearness by."""
    return 0.7 * coverage if each.candidate.cosine is None else each.candidate.cosine


def as_relevance(logit: float | None, likeness: float) -> float:
    """The reranker's logit. Where it has not read a text, the text's likeness from 0 to 1 stands in."""
    return 10 * likeness - 6 if logit is None else min(max(logit, -_LOGIT_LIMIT), _LOGIT_LIMIT)


def is_code(token: str) -> bool:
    """As against a product's name in camel case, which a passage about it may well leave out."""
    return is_identifier(token) and not token.isalpha()
