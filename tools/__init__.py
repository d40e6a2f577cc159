"""The agents' tools."""

from istok.tools.knowledge import search_knowledge_base

__all__ = ["search_knowledge_base"]
