"""What the tools read from ADK's session state, where no model can change it."""

from dataclasses import dataclass

from istok.rag.limits import DEFAULT_TOP_K
from istok.rag.retrieval.query import Query
from istok.rag.values import Mode, Scope

# ADK keeps `temp:` values for one turn and never stores them.
TASK = "temp:istok_task"


@dataclass(frozen=True, slots=True)
class Task:
    scope: Scope
    # The question as it was understood, which its first search is for.
    query: Query
    mode: Mode
    top_k: int = DEFAULT_TOP_K
