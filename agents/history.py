"""What is asked: a question with its chat's history, and what of that history a model may see."""

from collections.abc import Sequence
from dataclasses import dataclass

from istok.config.environment import Style
from istok.config.errors import Notice
from istok.rag import uris
from istok.rag.limits import DEFAULT_TOP_K, UNSTORABLE
from istok.rag.text.language import Language, language_of
from istok.rag.values import Mode, Scope, Turn

MAX_TURNS = 12
MAX_TURN_CHARS = 500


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

    @property
    def languages(self) -> list[Language]:
        """An English command or a bare attachment tells no language: the chat must, or both are used."""
        if self.question.strip() and language_of(self.question) == "ru":
            return ["ru"]
        said = [turn.content for turn in self.history if turn.role == "user"]
        said = [text for text in said if not text.lstrip().startswith("/")]
        return [language_of(said[-1])] if said else ["ru", "en"]


def for_model(turns: Sequence[Turn]) -> list[Turn]:
    """The questions, and the start of the answers that hold no earlier chunk.

    Istok's own chats keep `Answer.own_words` as an answer's turn. A caller may pass a whole answer, which
    can quote its sources and always lists their uris: it is left out.
    """
    shown = []
    for turn in turns[-MAX_TURNS:]:
        if turn.role == "assistant" and any(scheme in turn.content for scheme in uris.SCHEMES):
            continue
        if text := " ".join(UNSTORABLE.sub(" ", turn.content[: 4 * MAX_TURN_CHARS]).split()):
            shown.append(Turn(turn.role, text[:MAX_TURN_CHARS] + "…" * (len(text) > MAX_TURN_CHARS)))
    return shown
