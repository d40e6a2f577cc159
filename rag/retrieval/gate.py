"""Whether what was found is evidence. docs/evaluation.md says how the weights were set.

The reranker's score alone will not do: it is low for a terse note, for code and across languages, and high
for a passage on `ERR_4017` when the question is about `ERR_4018`.
"""

import re

from istok.rag.encoders.inputs import readable
from istok.rag.encoders.local import Reranker
from istok.rag.retrieval.query import Query
from istok.rag.retrieval.ranking import Ranked, Ranking
from istok.rag.text.sentences import sentence_spans
from istok.rag.text.terms import is_identifier, token_terms, tokens

_PLAUSIBLE = -1.5
_PLAUSIBLE_WITH_NO_COMMON_WORD = -0.5
_CONFIDENT = 3.5
# A chunk that falls short by less than this is read again, a sentence at a time.
_SECOND_LOOK = 3.0
_CLOSE = 4.0
_USUAL_LEAD = 2.0


def is_plausible(ranking: Ranking) -> bool:
    """Loose: worth showing as search results, or giving to a model, which can still refuse."""
    query, top = ranking.query, ranking.best_first[:5]
    if not top:
        return False
    if any(ranking.candidates.keywords.frequency[name] for name in query.identifiers if _is_code(name)):
        return True
    if _is_lookup(query) and _lacks_an_identifier(ranking, top[0]):
        return False
    coverage = max(ranking.candidates.coverage(each.candidate) for each in top)
    # The chat may vouch for a passage, but only for one that shares a word with the question.
    cosine = max(
        (each.candidate.cosine_in_chat if coverage else each.candidate.cosine) or 0.0 for each in top
    )
    logits = [each.relevance for each in ranking.best_first if each.relevance is not None]
    if not logits:
        return coverage > 0.2 or cosine > 0.4
    bar = _PLAUSIBLE if coverage or _is_foreign(ranking, top[0]) else _PLAUSIBLE_WITH_NO_COMMON_WORD
    return coverage > 0.7 or max(logits) + 8 * (cosine + coverage) > bar


def is_confident(ranking: Ranking, reranker: Reranker | None) -> bool:
    """Strict: good enough to be quoted as the answer, with no model to judge it."""
    if not is_plausible(ranking):
        return False
    best, query = ranking.best_first[0], ranking.query
    coverage = ranking.candidates.coverage(best.candidate)
    foreign = _is_foreign(ranking, best)
    if _lacks_an_identifier(ranking, best):
        return False
    if _is_lookup(query) and coverage > 0.99:
        return True
    # The subject that a follow-up has borrowed is sure to be found, and proves nothing.
    own = [term for term in query.terms if term not in query.borrowed]
    if query.borrowed and own:
        coverage = ranking.candidates.coverage(best.candidate, own)
    if reranker is None:
        near = foreign and (best.candidate.cosine or 0.0) > 0.5
        return (coverage > 0.45 or near) and _missing_names(ranking, best) < 0.5

    margin = _support(ranking, best, coverage, foreign) - _CONFIDENT
    relevance = max(each.relevance for each in ranking.best_first if each.relevance is not None)
    if -_SECOND_LOOK < relevance + margin <= 0:
        relevance = (relevance + max([relevance, *_sentence_scores(ranking, best, reranker)])) / 2
    return relevance + margin > 0


def close_to_best(ranking: Ranking, reach: float = 1.0) -> list[Ranked]:
    """The candidates that answer about as well as the best one, or well in their own right."""
    best = ranking.best_first[0]

    def is_close(each: Ranked) -> bool:
        if each.relevance is None:
            return each.fused >= best.fused - reach
        return each.score >= best.score - _CLOSE * reach or each.relevance > 2.0

    return [each for each in ranking.best_first if is_close(each)]


def _support(ranking: Ranking, best: Ranked, coverage: float, foreign: bool) -> float:
    """What speaks for the best chunk besides the reranker, in the reranker's units."""
    # Standing clear of the rest means something only where there is a rest to speak of.
    lead = best.score - ranking.best_first[1].score if len(ranking.best_first) > 1 else 0.0
    rivalry = min(ranking.candidates.keywords.chunks / 100, 1.0)
    # Across languages, words cannot match. In code they match poorly, and the reranker underrates it.
    words = 3.5 if foreign else 3.0 * coverage + 1.5 * (best.candidate.hit.chunk.kind == "code")
    return (
        words
        + 3.0 * (0.5 if best.candidate.cosine is None else best.candidate.cosine)
        + 0.7 * rivalry * (min(lead, 8.0) - _USUAL_LEAD)
        - 2.5 * _missing_names(ranking, best)
    )


def _sentence_scores(ranking: Ranking, best: Ranked, reranker: Reranker) -> list[float]:
    chunk = best.candidate.hit.chunk
    text, title = readable(chunk), chunk.heading.rpartition(" > ")[2]
    sentences = [f"{title}. {text[start:end]}".lstrip(". ") for start, end in sentence_spans(text)]
    return reranker.score(ranking.query.text, sentences, 96) if len(sentences) > 1 else []


def _is_foreign(ranking: Ranking, each: Ranked) -> bool:
    letters = re.findall(r"[^\W\d]", each.candidate.hit.chunk.text.lower())
    in_russian = sum("а" <= letter <= "я" for letter in letters) > 0.15 * len(letters)
    return in_russian != ranking.query.is_russian


def _missing_names(ranking: Ranking, each: Ranked) -> float:
    """The share of the question's names that the chunk lacks. One that may be translated is let off."""
    foreign = _is_foreign(ranking, each)
    names = [name for name in ranking.query.names if name.isascii() or not foreign]
    return sum(name not in each.candidate.matched for name in names) / len(names) if names else 0.0


def _is_code(identifier: str) -> bool:
    """As against a product's name in camel case, which a passage about it may well leave out."""
    return not identifier.isalpha()


def _lacks_an_identifier(ranking: Ranking, each: Ranked) -> bool:
    """Whether the question names a code or symbol that is nowhere in scope, even in another spelling."""
    return any(
        not ranking.candidates.keywords.frequency[name]
        and not each.candidate.terms.all.issuperset(token_terms(name)[1:])
        for name in ranking.query.identifiers
        if _is_code(name)
    )


def _is_lookup(query: Query) -> bool:
    """Whether the question is a bare word, or asks about identifiers and nothing else."""
    of_identifiers = {
        term for token in tokens(query.text) if is_identifier(token) for term in token_terms(token)
    }
    is_bare_word = len(query.terms) == 1 and len(tokens(query.text)) <= 2
    return is_bare_word or bool(of_identifiers and of_identifiers.issuperset(query.terms))
