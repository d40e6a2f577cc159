"""What is shown before an answer and beside it: steps, remarks and warnings. None is in its text."""

from collections.abc import Mapping

from istok.config.notices import Wording
from istok.rag.answers.markup import file_name, printable
from istok.rag.answers.wording import WORDING
from istok.rag.text.language import Language
from istok.rag.values import Answer, Stage, Step

_LONGEST_SUBJECT = 160
# By tool: the argument that says what is looked for, and the Russian and the English wording.
_STEPS = {
    "search_knowledge_base": ("query", "Поиск по смыслу: {}", "Searching by meaning: {}"),
    "survey_knowledge_base": ("topic", "Обзор источников: {}", "Surveying the sources: {}"),
    "grep": ("pattern", "Поиск строк: {}", "Finding the lines: {}"),
    "read": ("path", "Чтение файла: {}", "Reading: {}"),
    "outline": ("path", "Оглавление: {}", "Listing: {}"),
    "symbol": ("name", "Определение и вызовы: {}", "Finding the definition and uses: {}"),
    "map": ("service", "Карта сервисов: {}", "Looking at the map: {}"),
    "history": ("path", "История изменений: {}", "Reading the history: {}"),
    "section": ("title", "Раздел: {}", "Section: {}"),
}


def step_of(tool: str, arguments: Mapping[str, object]) -> Step | None:
    """None for a tool that does not exist."""
    if tool not in _STEPS:
        return None
    name, *wordings = _STEPS[tool]
    subject = " ".join(printable(str(arguments.get(name) or "")).split())[:_LONGEST_SUBJECT]
    ru, en = (wording.format(subject).removesuffix(": ") for wording in wordings)
    return Step(tool=tool, subject=subject, ru=ru, en=en)


def stage_text(stage: Stage, language: Language) -> str:
    if stage.step is None:
        return WORDING[language].stages[stage.name]
    return stage.step.ru if language == "ru" else stage.step.en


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
