"""A chat's history: how much of it is kept, and what of it a model may see."""

from collections.abc import Sequence

from istok.rag import uris
from istok.rag.limits import UNSTORABLE
from istok.rag.values import Turn

MAX_TURNS = 12
MAX_TURN_CHARS = 500


def recent(turns: Sequence[Turn]) -> tuple[Turn, ...]:
    return tuple(turns[-MAX_TURNS:])


def for_model(turns: Sequence[Turn]) -> list[Turn]:
    """The questions, and the start of the answers that hold no earlier chunk.

    Istok's own chats keep `Answer.own_words` as an answer's turn. A caller may pass a whole answer, which
    can quote its sources and always lists their uris: it is left out.
    """
    shown = []
    for turn in recent(turns):
        if turn.role == "assistant" and any(scheme in turn.content for scheme in uris.SCHEMES):
            continue
        if text := " ".join(UNSTORABLE.sub(" ", turn.content[: 4 * MAX_TURN_CHARS]).split()):
            shown.append(
                Turn(turn.role, text if len(text) <= MAX_TURN_CHARS else text[:MAX_TURN_CHARS] + "…")
            )
    return shown
