"""What a text-only front end shows beside an answer. None of it is part of `Answer.answer`."""

from istok.rag.answers.wording import WORDING
from istok.rag.text.language import Language
from istok.rag.values import Answer


def places_to_look(answer: Answer, language: Language) -> str:
    """A refusal's near misses under a heading, or "" when there are none."""
    lines = [f"- {place.uri}" for place in answer.related]
    return "\n".join([WORDING[language].places_to_look, *lines]) if lines else ""


def check_note(answer: Answer, language: Language) -> str:
    """Which check the model's text has had, or "" when no model wrote the answer."""
    return WORDING[language].checked[answer.checked] if answer.checked and answer.found else ""
