"""What a text-only front end shows beside an answer. None of it is part of `Answer.answer`."""

from istok.config.notices import Wording
from istok.rag.answers.markup import file_name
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


def remarks_on(answer: Answer, language: Language) -> list[str]:
    """How a refused follow-up was read, which an answer's own text would say, and whom to ask."""
    wording = WORDING[language]
    names = ", ".join(dict.fromkeys(file_name(each.name) for each in answer.contacts))
    read_as = wording.read_as.format(question=file_name(answer.read_as)) if answer.read_as else ""
    return [*filter(None, [read_as * (not answer.found), names and wording.whom_to_ask.format(names=names)])]


def warnings_of(answer: Answer) -> list[Wording]:
    """Without those that the answer's own text already gives."""
    said = ("left_out", "ran_out") if answer.checked else ()
    return [notice for notice in dict.fromkeys(answer.notices) if notice.code not in said]
