"""What agents and tools hand one another through ADK's session state."""

from dataclasses import dataclass, field

from istok.config.environment import Style
from istok.config.errors import IstokError
from istok.rag.limits import DEFAULT_TOP_K
from istok.rag.providers.deadline import Deadline
from istok.rag.retrieval.context import Context
from istok.rag.values import Evidence, Mode, Scope, Turn

# A Request, put there by code that has already chosen the mode. Without it, the message is read as chat.
GIVEN_REQUEST = "istok_request"
# ADK keeps `temp:` values for one turn and never stores them, so one turn's chunks cannot reach the next.
INQUIRY = "temp:istok_inquiry"


@dataclass(frozen=True, slots=True)
class Request:
    """One question, with everything that decides how it is answered."""

    question: str
    mode: Mode = "rag"
    style: Style = "engineering"
    scope: Scope = Scope()  # noqa: RUF009 - frozen
    history: tuple[Turn, ...] = ()
    top_k: int = DEFAULT_TOP_K
    # The words that asked for a search or an analysis. They are not searched for, but they show the language.
    command: str = ""
    warnings: tuple[str, ...] = ()
    # The caller wants to be told of each Stage.
    stages: bool = False
    # A person typed it in ADK's chat, and reads the reply's text. Code reads the Answer instead.
    in_chat: bool = False

    @property
    def wording(self) -> str:
        """The question as the asker put it."""
        return f"{self.command} {self.question}".strip()


@dataclass(slots=True)
class Inquiry:
    """What the searches for one Request have come back with so far."""

    request: Request
    deadline: Deadline
    # What is searched for first: the question without a greeting, or a topic without the sources it names.
    query: str
    # The turns that a follow-up may refer to.
    history: tuple[Turn, ...]
    # None until the first search has run.
    context: Context | None = None
    # What stopped a search.
    error: IstokError | None = None
    # The model's own queries, each with the numbers of the chunks that it found; None until it has run.
    searches: dict[str, tuple[int, ...] | None] = field(default_factory=dict)

    @property
    def evidence(self) -> Evidence:
        """Every hit so far, in order of number. There may be more than one request holds."""
        return self.context.evidence if self.context else Evidence()
