"""What the two gates go by.

The first says whether what was found is worth showing, or giving to a model, which can still refuse. The
second says whether a list or a quotation is sure enough to be the answer with no model.
"""

import math
from collections.abc import Sequence
from statistics import fmean

from istok.rag.limits import MAX_CONTEXT_CHUNKS
from istok.rag.retrieval.intents import likeliest
from istok.rag.retrieval.lexical import SURE_EXPANSION, word_coverage
from istok.rag.retrieval.listings import LISTS
from istok.rag.retrieval.ranking import Features, Ranked, Ranking, weigh
from istok.rag.text.terms import is_identifier, terms, token_terms, tokens
from istok.rag.values import Entry

_CONSIDERED = 5
# The range in which the reranker's logit means something. Below it, all is equally unrelated.
_LOGIT_LIMIT = 7.0
_CLEAR_LEAD = 5.0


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
    # With no vector, the words are all there is to tell nearness by.
    cosine = max(0.7 * coverage if it.candidate.cosine is None else it.candidate.cosine for it in best)
    logits = [each.relevance for each in best if each.relevance is not None]
    relevance = as_relevance(max(logits, default=None), max(coverage, cosine))
    return {
        "relevance": relevance,
        "cosine": cosine,
        "coverage": coverage,
        "among_code": _share_of_code(ranking),
    }


def list_features(ranking: Ranking, entries: Sequence[Entry]) -> Features | None:
    """None unless a list is the likeliest thing to be asked for, and the map has it."""
    if not entries or (label := likeliest(ranking.asks)) not in LISTS:
        return None
    shown = (text for entry in entries for text in (entry.name, *(text for _, text in entry.details)))
    candidates, keywords = ranking.candidates, ranking.candidates.keywords
    matched = keywords.matched(set(terms(" ".join(shown))))
    rest = [term for term in candidates.subject() if matched.get(term, 0.0) < SURE_EXPANSION]
    # Asked about a service that the base has never heard of, the whole map's list would be another's.
    if not candidates.services and any(term.isascii() and not keywords.frequency[term] for term in rest):
        return None
    listed = {place.chunk_id for entry in entries for place in entry.places}
    best, *_ = scores = [each.score for each in ranking.best_first] or [0.0]
    own = (each.score for each in ranking.best_first if each.candidate.hit.chunk_id in listed)
    return {
        "list_asked": ranking.asks[label],
        "list_behind_best": best - next(own, scores[-1]),
        "words_beside_list": len(rest) / max(len(candidates.terms_beside_services()), 1),
    }


def chunk_features(ranking: Ranking, each: Ranked) -> Features:
    """What the second gate knows about an excerpt's chunk."""
    query, is_code, best = ranking.query, each.features["code"], ranking.best_first[0]
    leader = best.candidate.hit.document
    rivals = (it.score for it in ranking.best_first if it.candidate.hit.document != leader)
    return {
        "behind_best": best.score - each.score,
        # Where no document stands out, all are only somewhat like the question.
        "lead": min(best.score - next(rivals, -math.inf), _CLEAR_LEAD),
        "code": is_code,
        "exact": each.features["exact"],
        "mostly_code": _share_of_code(ranking) ** 2,
        "other_language": each.candidate.language != query.language and not is_code,
        "question_length": min(len(query.words) + len(query.identifiers), 20) / 10,
    }


def _share_of_code(ranking: Ranking) -> float:
    """The encoders underrate code, and an answer in code is seldom in one place."""
    return fmean(each.features["code"] for each in ranking.best_first[:MAX_CONTEXT_CHUNKS])


def _matched(ranking: Ranking, each: Ranked) -> Features:
    """A chunk is about its own service without having to say so."""
    candidates = ranking.candidates
    if each.candidate.service not in candidates.services:
        return each.candidate.matched
    naming = set(ranking.query.terms).difference(candidates.terms_beside_services())
    return {**each.candidate.matched, **dict.fromkeys(naming, 1.0)}


def as_relevance(logit: float | None, likeness: float) -> float:
    """The reranker's logit. Where it has not read a text, the text's likeness from 0 to 1 stands in."""
    return 10 * likeness - 6 if logit is None else min(max(logit, -_LOGIT_LIMIT), _LOGIT_LIMIT)


def is_code(token: str) -> bool:
    """As against a product's name in camel case, which a passage about it may well leave out."""
    return is_identifier(token) and not token.isalpha()
