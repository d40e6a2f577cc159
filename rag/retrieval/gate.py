"""Whether what was found is evidence.

Every feature here compares the question with one chunk, and none depends on how common a word is in the
base. So files that are about something else leave these features as they are.
"""

from collections.abc import Iterable

from istok.rag.retrieval.features import covers_days
from istok.rag.retrieval.query import Query
from istok.rag.retrieval.ranking import Ranked, Ranking
from istok.rag.retrieval.weights import Features, weigh
from istok.rag.text.terms import is_identifier, token_terms, tokens

_CONSIDERED = 5
# Longer words are rarer in any text, and so say more.
_FULL_WORD_LETTERS = 8
# The range in which the reranker's logit means something. Below it, all is equally unrelated.
_RELEVANCE_RANGE = (-7.0, 7.0)
# With no word in common, scores below both of these mean that a chunk is about something else.
_UNRELATED_LOGIT, _UNRELATED_COSINE = -3.0, 0.5
# Among more terms than this, an unknown identifier is as likely to be a log's request id.
_SHORT_QUESTION_TERMS = 8


def is_plausible(ranking: Ranking) -> bool:
    """Loose: worth showing as search results, or giving to a model, which can still refuse."""
    query = ranking.query
    if not ranking.best_first:
        return False
    if any(ranking.candidates.keywords.frequency[name] for name in query.identifiers if _is_code(name)):
        return True
    if _is_lookup(query) and names_unknown_code(ranking):
        return False
    features = plausibility_features(ranking)
    # The weights come from large bases. In a few notes, the best chunk for any question scores about so.
    is_far = features["relevance"] < _UNRELATED_LOGIT and features["cosine"] < _UNRELATED_COSINE
    if ranking.profile == "reranker" and is_far and not features["coverage"]:
        return False
    return weigh(ranking.profile, "plausible", features) > 0


def support(ranking: Ranking) -> float:
    """The log-odds that the best chunk answers. It chooses between the readings of a question."""
    if not ranking.best_first or names_unknown_code(ranking):
        return -float("inf")
    return weigh(ranking.profile, "support", support_features(ranking, ranking.best_first[0]))


def names_unknown_code(ranking: Ranking) -> bool:
    """A passage on `ERR_4017` reads like an answer about `ERR_4018`, so this is a rule and not a weight."""
    return (
        len(ranking.query.terms) <= _SHORT_QUESTION_TERMS
        and _unknown_codes(ranking, ranking.best_first[0]) > 0
    )


def plausibility_features(ranking: Ranking) -> Features:
    measured = [support_features(ranking, each) for each in ranking.best_first[:_CONSIDERED]]
    names = ("relevance", "cosine", "coverage", "other_language", "named_service")
    return {name: max(features[name] for features in measured) for name in names}


def support_features(ranking: Ranking, each: Ranked) -> Features:
    query, candidate = ranking.query, each.candidate
    # The subject that a follow-up has borrowed is sure to be found, and proves nothing.
    own = [term for term in query.terms if term not in query.borrowed] or query.terms
    matched = dict(candidate.matched)
    if each.features["named_service"]:
        # A chunk is about its own service without having to say so.
        matched |= dict.fromkeys(set(query.terms).difference(ranking.candidates.terms_beside_services()), 1.0)
    coverage = word_coverage(own, matched)
    beside = [term for term in ranking.candidates.terms_beside_services() if term in own] or own
    foreign, is_code = each.features["other_language"], each.features["code"]
    relevance = clipped(each.relevance)
    names = [name for name in query.names if name.isascii() or not foreign]
    return {
        "relevance": relevance,
        "relevance_of_code": relevance * is_code,
        # With no vector, the words are all there is to tell nearness by.
        "cosine": 0.25 + coverage / 2 if candidate.cosine is None else candidate.cosine,
        "coverage": coverage,
        "coverage_in_other_language": coverage * foreign,
        "coverage_of_code": word_coverage(beside, matched) * is_code,
        "other_language": foreign,
        "code": is_code,
        "lookup": _is_lookup(query) and coverage > 0.99,
        "question_length": min(len(query.terms), 20) / 10,
        "length_for_code": min(len(query.terms), 20) / 10 * is_code,
        "prose_in_other_language": foreign and candidate.hit.chunk.kind == "prose",
        # The reranker underrates a chatty question.
        "in_chat": bool(query.background and coverage),
        "missing_names": sum(name not in matched for name in names) / max(len(names), 1),
        "unknown_codes": _unknown_codes(ranking, each),
        "missing_date": bool(query.days) and not covers_days(query, candidate.hit.chunk.text),
        "date": each.features["date"],
        "named_service": each.features["named_service"],
        "other_service": each.features["other_service"],
        "side_file": each.features["side_file"],
    }


def word_coverage(terms: Iterable[str], matched: Features) -> float:
    weights = {term: min(len(term), _FULL_WORD_LETTERS) for term in terms}
    held = sum(weight * matched.get(term, 0.0) for term, weight in weights.items())
    return held / max(sum(weights.values()), 1)


def clipped(relevance: float | None) -> float:
    least, most = _RELEVANCE_RANGE
    return least if relevance is None else min(max(relevance, least), most)


def _is_code(identifier: str) -> bool:
    """As against a product's name in camel case, which a passage about it may well leave out."""
    return not identifier.isalpha()


def _unknown_codes(ranking: Ranking, each: Ranked) -> float:
    """The share of the question's codes and symbols that are nowhere in scope, even in another spelling."""
    codes = list(filter(_is_code, ranking.query.identifiers))
    unknown = sum(
        not ranking.candidates.keywords.frequency[name]
        and not each.candidate.terms.all.issuperset(token_terms(name)[1:])
        for name in codes
    )
    return unknown / max(len(codes), 1)


def _is_lookup(query: Query) -> bool:
    """Whether the question is a bare word, or asks about identifiers and nothing else."""
    of_identifiers = {
        term for token in tokens(query.text) if is_identifier(token) for term in token_terms(token)
    }
    is_bare_word = len(query.terms) == 1 and len(tokens(query.text)) <= 2
    return is_bare_word or bool(of_identifiers and of_identifiers.issuperset(query.terms))
