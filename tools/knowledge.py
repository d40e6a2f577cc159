"""The search as a tool for anybody's agent: text in, text out."""

from collections.abc import Iterable

from istok.config.errors import Notice
from istok.config.logs import explained, redact
from istok.rag.base import open_base
from istok.rag.retrieval.evidence import find_passages
from istok.rag.retrieval.query import checked_question
from istok.rag.values import Hit


def search_knowledge_base(query: str) -> str:
    """Search the team's documents, code and chats.

    Args:
        query: A question or a few keywords, in Russian or English.

    Returns:
        The five best passages, each with its file name and chunk id, or a line that says why there are none.
    """
    try:
        evidence = find_passages(open_base(), checked_question(query))
    # An exception would end the turn of whichever agent has called the tool.
    except Exception as error:
        return f"Error: {redact(str(explained(error)))}"
    return listing(evidence.hits, evidence.warnings)


def listing(hits: Iterable[Hit], warnings: Iterable[Notice] = ()) -> str:
    passages = [
        f"[{n}] source: {hit.document.name}, chunk_id: {hit.chunk_id}, uri: {hit.uri_at()}\n{hit.chunk.text}"
        for n, hit in enumerate(hits, 1)
    ]
    said = [f"Warning: {warning}" for warning in warnings]
    return "\n\n".join([*(passages or ["Nothing found: данные не найдены."]), *said])
