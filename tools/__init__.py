"""The agents' tools."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from istok.tools.knowledge import search_knowledge_base

__all__ = ["search_knowledge_base"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        from istok.tools import knowledge

        return getattr(knowledge, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
