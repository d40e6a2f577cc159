"""What agents and tools hand one another through ADK's session state."""

from dataclasses import dataclass

from istok.config.environment import Style
from istok.rag.limits import DEFAULT_TOP_K
from istok.rag.values import Mode, Scope, Turn

# A Request, put there by code that has already chosen the mode. Without it, the message is read as chat.
GIVEN_REQUEST = "istok_request"
# ADK keeps `temp:` values for one turn and never stores them, so one turn's chunks cannot reach the next.
REQUEST = "temp:istok_request"
# What the tool came back with: Evidence, or the IstokError that stopped it.
OUTCOME = "temp:istok_outcome"


@dataclass(frozen=True, slots=True)
class Request:
    """One question, with everything that decides how it is answered."""

    question: str
    mode: Mode = "rag"
    style: Style = "engineering"
    scope: Scope = Scope()  # noqa: RUF009 - frozen
    history: tuple[Turn, ...] = ()
    top_k: int = DEFAULT_TOP_K
    # The chat command that came before the question. It is not searched for, but it shows the language.
    command: str = ""
    warnings: tuple[str, ...] = ()

    @property
    def wording(self) -> str:
        """The question as the asker put it."""
        return f"{self.command} {self.question}".strip()
