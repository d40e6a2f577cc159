"""Retrieval for the `search` and `rag` modes."""

from collections.abc import Sequence
from dataclasses import replace

from istok.config.errors import UsageError
from istok.config.notices import Code
from istok.rag.base import KnowledgeBase
from istok.rag.limits import DEFAULT_TOP_K, MAX_CONTEXT_CHUNKS, MAX_TOP_K
from istok.rag.retrieval.context import bounded
from istok.rag.retrieval.followups import readings_in_chat
from istok.rag.retrieval.gate import close_to_best, is_confident, is_plausible
from istok.rag.retrieval.interfaces import interface_chunks
from istok.rag.retrieval.neighbours import rest_of_section
from istok.rag.retrieval.ordering import interleaved
from istok.rag.retrieval.query import query_of
from istok.rag.retrieval.question import checked_question, compared_subjects, intent_of
from istok.rag.retrieval.ranking import Ranking, rank
from istok.rag.retrieval.scope import scope_condition
from istok.rag.store.rows import Condition, is_empty
from istok.rag.values import Evidence, Hit, Intent, Scope, Turn

EVERYWHERE = Scope()
EMPTY_BASE = Code.EMPTY_BASE()

_MOST_SUBJECTS = 4
_CHUNKS_A_SUBJECT = 3
# How many of the best hits bring the rest of their section along.
_SECTIONS = 2


def find_passages(
    base: KnowledgeBase,
    query: str,
    *,
    top_k: int = DEFAULT_TOP_K,
    scope: Scope = EVERYWHERE,
    history: Sequence[Turn] = (),
) -> Evidence:
    """The best passages, or none if nothing in scope is about the query."""
    query = checked_question(query)
    if not 1 <= top_k <= MAX_TOP_K:
        raise UsageError(f"top_k must be from 1 to {MAX_TOP_K}, not {top_k}.")
    with base.database.reading() as connection:
        if is_empty(connection):
            return Evidence(query=query, warnings=(EMPTY_BASE,))
        condition = scope_condition(connection, scope)
    ranking = _rank_in_chat(base, query, history, condition, top_k, least_read=top_k - 1)
    hits = ranking.top(top_k) if is_plausible(ranking) else []
    return Evidence(tuple(hits), ranking.query.text, warnings=ranking.warnings)


def gather_evidence(
    base: KnowledgeBase, question: str, *, scope: Scope = EVERYWHERE, history: Sequence[Turn] = ()
) -> Evidence:
    """What an answer may rest on: five chunks for a fact, up to twenty for a list, steps or a comparison."""
    question = checked_question(question)
    with base.database.reading() as connection:
        if is_empty(connection):
            return Evidence(query=question, warnings=(EMPTY_BASE,))
        condition = scope_condition(connection, scope)
    intent = intent_of(question)
    least_read = MAX_CONTEXT_CHUNKS if intent == "list" else 0
    ranking = _rank_in_chat(base, question, history, condition, MAX_CONTEXT_CHUNKS, least_read)
    evidence = Evidence((), ranking.query.text, intent, warnings=ranking.warnings)
    confident = is_confident(ranking, base.encoders.reranker)
    best = ranking.top(DEFAULT_TOP_K) if is_plausible(ranking) else []
    close = [each.hit for each in close_to_best(ranking)] if best else []
    if intent == "fact":
        close_ids = {hit.chunk_id for hit in close}
        quotable = [hit for hit in best if hit.chunk_id in close_ids] or best[:1]
    else:
        quotable, complete_by_itself = _widened(base, ranking, intent, close, condition)
        confident = confident or complete_by_itself

    # A model is a better judge than the reranker, so it gets the first five whatever their scores.
    hits, quoted = bounded([*quotable, *best]), len(bounded(quotable))
    incomplete = intent != "fact" and len({hit.chunk_id for hit in quotable}) > quoted
    return replace(
        evidence,
        related=hits[:3],
        hits=hits,
        confident=confident,
        incomplete=incomplete,
        long_shots=len(hits) - quoted,
    )


def _rank_in_chat(
    base: KnowledgeBase,
    question: str,
    history: Sequence[Turn],
    scope: Condition | None,
    wanted: int,
    least_read: int,
) -> Ranking:
    likeliest, *others = readings_in_chat(question, history)
    ranking = rank(base, likeliest, scope, wanted, least_read)
    if others and not is_confident(ranking, base.encoders.reranker):
        alternatives = (rank(base, query, scope, wanted, least_read) for query in others)
        return next((each for each in alternatives if is_confident(each, base.encoders.reranker)), ranking)
    return ranking


def _widened(
    base: KnowledgeBase, ranking: Ranking, intent: Intent, close: list[Hit], scope: Condition | None
) -> tuple[list[Hit], bool]:
    """More chunks for a broad question, and whether they answer it though no single one does."""
    if intent == "comparison":
        queries = [query for query in map(query_of, compared_subjects(ranking.query.text)) if query.terms]
        sides = [
            rank(base, query, scope, _CHUNKS_A_SUBJECT)
            for query in queries[:_MOST_SUBJECTS]
            if len(queries) > 1
        ]
        each_side = [
            [each.hit for each in close_to_best(side)[:_CHUNKS_A_SUBJECT]]
            for side in sides
            if is_plausible(side)
        ]
        known = sum(is_confident(side, base.encoders.reranker) for side in sides)
        return list(interleaved([close, *each_side])), known > 1
    with base.database.reading() as connection:
        if routes := interface_chunks(connection, ranking, scope):
            return routes, True
        sections = [[hit, *rest_of_section(connection, hit)] for hit in close[:_SECTIONS]]
    return [*(sections[0] if sections else []), *close, *interleaved(sections[1:])], False
