"""Whether what was found is evidence at all."""

from istok.rag.retrieval.ranking import Ranked, Ranking


def is_plausible(ranking: Ranking) -> bool:
    return any(is_relevant(each) for each in ranking.best_first[:5])


def is_relevant(each: Ranked) -> bool:
    return each.candidate.coverage > 0.25 or (each.relevance is not None and each.relevance > -3)


def is_confident(ranking: Ranking) -> bool:
    return any(
        each.candidate.coverage > 0.5
        if each.relevance is None
        else each.relevance + 3 * each.candidate.coverage > 0.5
        for each in ranking.best_first[:1]
    )
