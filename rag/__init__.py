"""Knowledge, with no ADK import: sources -> readers -> chunking -> store -> retrieval -> answers."""

from istok.rag.vector_store import VectorStore

__all__ = ["VectorStore"]
