"""The steps towards an answer, in the words that a chat user reads."""

from collections.abc import Mapping

from istok.rag.answers.markup import printable
from istok.rag.answers.wording import WORDING
from istok.rag.text.language import Language
from istok.rag.values import Stage, Step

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
