from istok.rag.store.scopes import MAX_SOURCES, scope_condition

__all__ = ["MAX_SOURCES", "scope_condition"]
