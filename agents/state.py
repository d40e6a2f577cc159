"""One turn of the Runner: what was asked, and what has come of it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from istok.config.environment import Style
from istok.config.errors import IstokError
from istok.config.notices import Notice
from istok.rag.limits import DEFAULT_TOP_K
from istok.rag.values import Answer, Mode, Scope, Step, Turn

if TYPE_CHECKING:
    from istok.agents.research import Research

# ADK keeps `temp:` values for one turn and never stores them, so one turn's chunks cannot reach the next.
RUN = "temp:istok_run"


@dataclass(frozen=True, slots=True)
class Request:
    """One question, with everything that decides how it is answered."""

    question: str
    # None for a message typed in ADK's chat, where its command or its meaning chooses.
    mode: Mode | None = None
    style: Style = "engineering"
    scope: Scope = Scope()  # noqa: RUF009 - frozen
    history: tuple[Turn, ...] = ()
    top_k: int = DEFAULT_TOP_K
    warnings: tuple[Notice, ...] = ()
    # The caller wants to be told of each Stage.
    stages: bool = False


@dataclass(slots=True)
class Run:
    """A caller in code puts one into the state, and reads its outcome when the turn has ended."""

    request: Request
    # The question in hand: the user's own or, in a report, the plan or a section.
    research: "Research" = field(init=False)
    steps: list[Step] = field(default_factory=list)
    outcome: Answer | IstokError | None = None
