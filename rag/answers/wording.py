"""Every phrase that code itself writes into an answer or beside it, in Russian and in English."""

import re
from collections.abc import Mapping
from typing import TypeVar

from istok.config import errors
from istok.rag.answers.markup import file_name, printable
from istok.rag.text.language import Language
from istok.rag.values import Answer, Stage, Step

T = TypeVar("T")

REFUSAL = "Я не знаю: данные не найдены."
REFUSAL_IN_ENGLISH = "I don't know: the data was not found."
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


class Wording:
    def __init__(self, language: Language) -> None:
        def say(ru: T, en: T) -> T:
            return ru if language == "ru" else en

        self.summary = say("Резюме", "Summary")
        self.conclusion = say("Итог", "Conclusion")
        self.sources = say("Источники", "Sources")
        self.quotation = say("Цитата", "Quote")
        self.quote_marks = say(("«", "»"), ("“", "”"))
        self.quoted_from = say("Ниже — цитаты из {names}.", "Below are quotes from {names}.")
        self.listed_from = say("Ниже — список из {names}.", "Below is a list from {names}.")
        self.of_different_dates = say(
            "Ниже — цитаты из источников разных дат, сначала самая новая.",
            "Below are quotes from sources of different dates, the newest first.",
        )
        self.details = say(
            {"handler": "Обработчик", "takes": "Принимает", "returns": "Возвращает", "columns": "Колонки"},
            {"handler": "Handler", "takes": "Takes", "returns": "Returns", "columns": "Columns"},
        )
        self.found_in = say("Ответ составлен по {names}.", "This answer draws on {names}.")
        self.and_more = say(" и ещё {count}", " and {count} more")
        self.start_with = say("Начните с {place}.", "Start with {place}.")
        self.then_read = say("Затем: {names}.", "Then: {names}.")
        # By a locator's field name; "L" is a line.
        self.places = {
            "L": say("строка", "line"),
            "page": say("страница", "page"),
            "slide": say("слайд", "slide"),
            "sheet": say("лист", "sheet"),
            "row": say("строка", "row"),
            "section": say("раздел", "section"),
        }

        # What the check says of a model's text.
        self.copied = say("Из источника", "From the source")
        self.composed = say("Пример составлен по источникам", "Example composed from the sources")
        self.derived = say(
            "составлено из частей в источниках: {names}", "composed from parts in the sources: {names}"
        )
        self.step_left_out = say(
            "Шаг пропущен: источники его не подтверждают.",
            "A step is left out: the sources do not support it.",
        )
        self.item_left_out = say(
            "Пропущено: источники этого не подтверждают.", "Left out: the sources do not support it."
        )
        self.code_left_out = say(
            "Блок кода пропущен: источники его не подтверждают.",
            "A code block is left out: the sources do not support it.",
        )
        self.some_left_out = say(
            "Часть ответа пропущена: источники её не подтверждают.",
            "Part of the answer is left out: the sources do not support it.",
        )
        self.cut_off = say(
            "Ответ модели оборвался и может быть неполным.",
            "The model's reply was cut off and may be incomplete.",
        )
        self.not_reached = say(
            "Про {subject} прочитать не удалось: поиск остановлен раньше.",
            "The search stopped before it got to {subject}.",
        )

        # Lists and reports.
        self.incomplete = say("Список может быть неполным.", "The list may be incomplete.")
        self.coverage = say(
            "Охват: фрагментов {chunks} из {total_chunks}, документов {documents} из {total_documents}.",
            "Coverage: {chunks} of {total_chunks} passages, {documents} of {total_documents} documents.",
        )
        self.map_facts = {
            "endpoint": say("Ручки", "Endpoints"),
            "calls": say("Вызывает", "Calls"),
            "publishes": say("Публикует", "Publishes"),
            "consumes": say("Читает", "Consumes"),
            "table": say("Таблицы", "Tables"),
        }
        self.map_may_miss = say(
            "Карта составлена по коду автоматически и может быть неполной.",
            "The map is read from the code by parsers, and may miss things.",
        )

        # Shown beside an answer. The last two are by `Answer.checked` and by `Stage.name`.
        self.error = say("Ошибка", "Error")
        self.warning = say("Внимание", "Warning")
        self.places_to_look = say("Где можно поискать:", "Places to look:")
        self.whom_to_ask = say("Кого спросить: {names}.", "Whom to ask: {names}.")
        self.read_as = say("Вопрос понят так: {question}", "The question was read as: {question}")
        self.see_help = say(
            "Что я умею и что есть в базе: `/помощь` или `/help`.",
            "`/help` tells what I can do and what the base holds.",
        )
        self.checked = {
            "review": say("Проверено кодом и моделью-рецензентом.", "Checked by code and a reviewing model."),
            "local": say("Проверено только кодом.", "Checked by code only."),
        }
        self.stages = {
            "searching": say("Ищу в источниках…", "Searching the sources…"),
            "writing": say("Пишу ответ…", "Writing the answer…"),
            "checking": say("Сверяю с источниками…", "Checking it against the sources…"),
        }

        # The replies to messages that are no questions, by `Answer.pleasantry`, and what they list.
        self.pleasantries = {
            "greeting": say(
                "Здравствуйте! Я Исток: отвечаю по документам, коду и чатам вашей команды. "
                "Задайте вопрос или спросите, что я умею.",
                "Hello! I am Istok, and I answer from your team's documents, code and chats. "
                "Ask a question, or ask what I can do.",
            ),
            "thanks": say(
                "Рад помочь! Появятся вопросы — задавайте.", "Glad to help! Ask whenever you have a question."
            ),
            "help": say(
                "Я Исток: отвечаю на вопросы по документам, коду и чатам вашей команды и ссылаюсь на "
                "источники. Если ответа в них нет, я так и скажу. Ещё я ищу фрагменты и составляю обзоры.",
                "I am Istok. I answer questions from your team's documents, code and chats, and cite them. "
                "If they hold no answer, I say so. I also find passages and write overviews.",
            ),
        }
        self.documents = say(
            "Документов в базе: {count}. Откуда они: {names}.",
            "Documents in the base: {count}. They come from {names}.",
        )
        self.services = say("Сервисы: {names}.", "Services: {names}.")
        self.no_documents = say(
            "Доступных вам документов нет. Попросите доступ у администратора или добавьте их командой "
            "`istok ingest ПУТЬ`.",
            "There are no documents that you may read. Ask an administrator for access, or add some with "
            "`istok ingest PATH`.",
        )
        # The rest is for ADK's chats alone.
        self.commands = say(
            "- `/поиск ТЕКСТ`, `/search` или «найди …» — подходящие фрагменты, без обращения к модели.\n"
            "- `/анализ ТЕМА`, `/analysis` или «сделай обзор …» — отчёт по теме, папке или сервису.\n"
            '- `in:ИСТОЧНИК` ограничивает одно сообщение источником: `in:runbook.md`, `in:"Мои заметки"`.\n'
            "- `/помощь` или `/help` — справка.",
            '- `/search TEXT` or "find …" lists the matching passages and calls no model.\n'
            '- `/analysis TOPIC` or "summarise …" writes a report on a topic, a folder or a service.\n'
            '- `in:SOURCE` keeps one message to a source: `in:runbook.md`, `in:"Team notes"`.\n'
            "- `/help` shows the help.",
        )
        self.no_such_command = say(
            "Команды {name} нет. Чтобы спросить про такой путь, начните с другого слова.",
            "There is no such command: {name}. To ask about that path, start with another word.",
        )

    def listed(self, names: list[str], most: int) -> str:
        """The first few names, and how many more there are."""
        return ", ".join(names[:most]) + self.and_more.format(count=len(names) - most) * (len(names) > most)


WORDING: dict[Language, Wording] = {"ru": Wording("ru"), "en": Wording("en")}
SOURCE_LIST = re.compile(rf"(?:\n\n|^)\*\*(?:{WORDING['ru'].sources}|{WORDING['en'].sources})\*\*$", re.M)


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


def warnings_of(answer: Answer) -> list[errors.Wording]:
    """Without those that the answer's own text already gives."""
    said = ("left_out", "ran_out") if answer.checked else ()
    return [notice for notice in dict.fromkeys(answer.notices) if notice.code not in said]
