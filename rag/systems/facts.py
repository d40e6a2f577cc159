from istok.rag.facts import Fact, FactKind, StoredFact

__all__ = ["Fact", "FactKind", "StoredFact"]
