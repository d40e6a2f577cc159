"""Knowledge, with no ADK import: sources -> readers -> chunking -> store -> retrieval -> answers."""

import logging
from typing import Any

from istok.rag.limits import DEFAULT_TOP_K

logger = logging.getLogger(__name__)


class VectorStore:
    """The knowledge base that the settings name."""

    def search(self, query: str, top_k: int = DEFAULT_TOP_K) -> list[dict[str, Any]]:
        """The best passages first; none when nothing in the base is about the query."""
        # Imported here, since every module of `rag` imports this one.
        from istok.rag.base import open_base
        from istok.rag.retrieval.evidence import find_passages

        evidence = find_passages(open_base(), query, top_k=top_k)
        for warning in evidence.warnings:
            logger.warning("%s", warning)
        return [
            {
                "text": hit.chunk.text,
                "score": hit.score,
                "metadata": {"source": hit.document.name, "chunk_id": hit.chunk_id, "uri": hit.uri_at()},
            }
            for hit in evidence.hits
        ]
