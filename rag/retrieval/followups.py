"""A follow-up question, completed from the chat's history with no LLM."""

from collections.abc import Sequence
from dataclasses import replace

from istok.rag.retrieval.query import Query, query_of
from istok.rag.values import Turn


def query_in_chat(question: str, history: Sequence[Turn]) -> Query:
    query = query_of(question)
    earlier = [turn.content for turn in history if turn.role == "user"]
    if not earlier or not {"он", "она", "оно", "они", "it", "they", "а"} & set(question.lower().split()):
        return query
    context = query_of(earlier[-1])
    return replace(query, terms={**dict.fromkeys(context.terms, 0.5), **query.terms}, context=context.text)
