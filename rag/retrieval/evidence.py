"""Retrieval for the `search` and `rag` modes."""

from collections.abc import Sequence
from dataclasses import replace

from istok.config.errors import UsageError
from istok.rag.base import KnowledgeBase
from istok.rag.limits import DEFAULT_TOP_K, MAX_TOP_K
from istok.rag.retrieval.context import bounded
from istok.rag.retrieval.followups import query_in_chat
from istok.rag.retrieval.gate import is_confident, is_plausible
from istok.rag.retrieval.question import checked_question, intent_of
from istok.rag.retrieval.ranking import rank
from istok.rag.retrieval.scope import scope_condition
from istok.rag.store.rows import count_chunks
from istok.rag.values import Evidence, Scope, Turn

EVERYWHERE = Scope()
EMPTY_BASE = "The knowledge base is empty. Add documents with `istok ingest PATH`."


def find_passages(
    base: KnowledgeBase,
    query: str,
    *,
    top_k: int = DEFAULT_TOP_K,
    scope: Scope = EVERYWHERE,
    history: Sequence[Turn] = (),
) -> Evidence:
    question = checked_question(query)
    if not 1 <= top_k <= MAX_TOP_K:
        raise UsageError(f"top_k must be from 1 to {MAX_TOP_K}, not {top_k}.")
    with base.database.reading() as connection:
        if not count_chunks(connection):
            return Evidence(query=question, warnings=(EMPTY_BASE,))
        condition = scope_condition(connection, scope)
    q = query_in_chat(question, history)
    ranking = rank(base, q, condition, top_k)
    hits = (
        tuple(replace(r.candidate.hit, score=r.score) for r in ranking.best_first[:top_k])
        if is_plausible(ranking)
        else ()
    )
    return Evidence(hits, q.full_text, confident=is_confident(ranking), warnings=ranking.warnings)


def gather_evidence(
    base: KnowledgeBase, question: str, *, scope: Scope = EVERYWHERE, history: Sequence[Turn] = ()
) -> Evidence:
    intent = intent_of(checked_question(question))
    found = find_passages(base, question, top_k=5 if intent == "fact" else 20, scope=scope, history=history)
    return replace(found, hits=bounded(found.hits), intent=intent)
