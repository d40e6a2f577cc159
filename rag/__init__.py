"""Knowledge, with no ADK import: sources -> readers -> chunking -> store -> retrieval -> grounding."""

from istok.rag.vector_store import VectorStore

__all__ = ["VectorStore"]
