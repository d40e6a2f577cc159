"""Every phrase that code itself writes into an answer."""

from dataclasses import dataclass

from istok.rag.text.language import Language
from istok.rag.values import Detail

REFUSAL = "Я не знаю: данные не найдены."
REFUSAL_IN_ENGLISH = "I don't know: the data was not found."


@dataclass(frozen=True, slots=True)
class Wording:
    summary: str
    conclusion: str
    sources: str
    quotation: str
    quote_marks: tuple[str, str]
    quoted_from: str
    listed_from: str
    of_different_dates: str
    details: dict[Detail, str]
    found_in: str
    and_more: str
    start_with: str
    then_read: str
    # By a locator's field name; "L" is a line.
    places: dict[str, str]
    copied: str
    composed: str
    derived: str
    step_left_out: str
    item_left_out: str
    code_left_out: str
    some_left_out: str
    cut_off: str
    not_reached: str
    incomplete: str
    coverage: str
    map_facts: dict[str, str]
    map_may_miss: str
    # Shown beside an answer. The last two are by `Answer.checked` and by `Stage.name`.
    error: str
    warning: str
    places_to_look: str
    whom_to_ask: str
    read_as: str
    see_help: str
    checked: dict[str, str]
    stages: dict[str, str]


WORDING: dict[Language, Wording] = {
    "ru": Wording(
        summary="Резюме",
        conclusion="Итог",
        sources="Источники",
        quotation="Цитата",
        quote_marks=("«", "»"),
        quoted_from="Ниже — цитаты из {names}.",
        listed_from="Ниже — список из {names}.",
        of_different_dates="Ниже — цитаты из источников разных дат, сначала самая новая.",
        details={
            "handler": "Обработчик",
            "takes": "Принимает",
            "returns": "Возвращает",
            "columns": "Колонки",
        },
        found_in="Ответ составлен по {names}.",
        and_more=" и ещё {count}",
        start_with="Начните с {place}.",
        then_read="Затем: {names}.",
        places={
            "L": "строка",
            "page": "страница",
            "slide": "слайд",
            "sheet": "лист",
            "row": "строка",
            "section": "раздел",
        },
        copied="Из источника",
        composed="Пример составлен по источникам",
        derived="составлено из частей в источниках: {names}",
        step_left_out="Шаг пропущен: источники его не подтверждают.",
        item_left_out="Пропущено: источники этого не подтверждают.",
        code_left_out="Блок кода пропущен: источники его не подтверждают.",
        some_left_out="Часть ответа пропущена: источники её не подтверждают.",
        cut_off="Ответ модели оборвался и может быть неполным.",
        not_reached="Про {subject} прочитать не удалось: поиск остановлен раньше.",
        incomplete="Список может быть неполным.",
        coverage="Охват: фрагментов {chunks} из {total_chunks}, документов {documents} из {total_documents}.",
        map_facts={
            "endpoints": "Ручки",
            "calls": "Вызывает",
            "publishes": "Публикует",
            "consumes": "Читает",
            "tables": "Таблицы",
        },
        map_may_miss="Карта составлена по коду автоматически и может быть неполной.",
        error="Ошибка",
        warning="Внимание",
        places_to_look="Где можно поискать:",
        whom_to_ask="Кого спросить: {names}.",
        read_as="Вопрос понят так: {question}",
        see_help="Что я умею и что есть в базе: `/помощь` или `/help`.",
        checked={"review": "Проверено кодом и моделью-рецензентом.", "local": "Проверено только кодом."},
        stages={
            "searching": "Ищу в источниках…",
            "writing": "Пишу ответ…",
            "checking": "Сверяю с источниками…",
        },
    ),
    "en": Wording(
        summary="Summary",
        conclusion="Conclusion",
        sources="Sources",
        quotation="Quote",
        quote_marks=("“", "”"),
        quoted_from="Below are quotes from {names}.",
        listed_from="Below is a list from {names}.",
        of_different_dates="Below are quotes from sources of different dates, the newest first.",
        details={"handler": "Handler", "takes": "Takes", "returns": "Returns", "columns": "Columns"},
        found_in="This answer draws on {names}.",
        and_more=" and {count} more",
        start_with="Start with {place}.",
        then_read="Then: {names}.",
        places={
            "L": "line",
            "page": "page",
            "slide": "slide",
            "sheet": "sheet",
            "row": "row",
            "section": "section",
        },
        copied="From the source",
        composed="Example composed from the sources",
        derived="composed from parts in the sources: {names}",
        step_left_out="A step is left out: the sources do not support it.",
        item_left_out="Left out: the sources do not support it.",
        code_left_out="A code block is left out: the sources do not support it.",
        some_left_out="Part of the answer is left out: the sources do not support it.",
        cut_off="The model's reply was cut off and may be incomplete.",
        not_reached="The search stopped before it got to {subject}.",
        incomplete="The list may be incomplete.",
        coverage="Coverage: {chunks} of {total_chunks} passages, {documents} of {total_documents} documents.",
        map_facts={
            "endpoints": "Endpoints",
            "calls": "Calls",
            "publishes": "Publishes",
            "consumes": "Consumes",
            "tables": "Tables",
        },
        map_may_miss="The map is read from the code by parsers, and may miss things.",
        error="Error",
        warning="Warning",
        places_to_look="Places to look:",
        whom_to_ask="Whom to ask: {names}.",
        read_as="The question was read as: {question}",
        see_help="`/help` tells what I can do and what the base holds.",
        checked={"review": "Checked by code and a reviewing model.", "local": "Checked by code only."},
        stages={
            "searching": "Searching the sources…",
            "writing": "Writing the answer…",
            "checking": "Checking it against the sources…",
        },
    ),
}


@dataclass(frozen=True, slots=True)
class ChatWording:
    """The replies to messages that are no questions."""

    # By `Answer.pleasantry`.
    pleasantries: dict[str, str]
    documents: str
    services: str
    no_documents: str
    # The rest is for ADK's chats alone.
    commands: str
    no_such_command: str


CHAT_WORDING: dict[Language, ChatWording] = {
    "ru": ChatWording(
        pleasantries={
            "greeting": (
                "Здравствуйте! Я Исток: отвечаю по документам, коду и чатам вашей команды. "
                "Задайте вопрос или спросите, что я умею."
            ),
            "thanks": "Рад помочь! Появятся вопросы — задавайте.",
            "help": (
                "Я Исток: отвечаю на вопросы по документам, коду и чатам вашей команды и ссылаюсь на "
                "источники. Если ответа в них нет, я так и скажу. Ещё я ищу фрагменты и составляю обзоры."
            ),
        },
        documents="Документов в базе: {count}. Откуда они: {names}.",
        services="Сервисы: {names}.",
        no_documents=(
            "Доступных вам документов нет. Попросите доступ у администратора или добавьте их командой "
            "`istok ingest ПУТЬ`."
        ),
        commands=(
            "- `/поиск ТЕКСТ`, `/search` или «найди …» — подходящие фрагменты, без обращения к модели.\n"
            "- `/анализ ТЕМА`, `/analysis` или «сделай обзор …» — отчёт по теме, папке или сервису.\n"
            '- `in:ИСТОЧНИК` ограничивает одно сообщение источником: `in:runbook.md`, `in:"Мои заметки"`.\n'
            "- `/помощь` или `/help` — справка."
        ),
        no_such_command="Команды {name} нет. Чтобы спросить про такой путь, начните с другого слова.",
    ),
    "en": ChatWording(
        pleasantries={
            "greeting": (
                "Hello! I am Istok, and I answer from your team's documents, code and chats. "
                "Ask a question, or ask what I can do."
            ),
            "thanks": "Glad to help! Ask whenever you have a question.",
            "help": (
                "I am Istok. I answer questions from your team's documents, code and chats, and cite them. "
                "If they hold no answer, I say so. I also find passages and write overviews."
            ),
        },
        documents="Documents in the base: {count}. They come from {names}.",
        services="Services: {names}.",
        no_documents=(
            "There are no documents that you may read. Ask an administrator for access, or add some with "
            "`istok ingest PATH`."
        ),
        commands=(
            '- `/search TEXT` or "find …" lists the matching passages and calls no model.\n'
            '- `/analysis TOPIC` or "summarise …" writes a report on a topic, a folder or a service.\n'
            '- `in:SOURCE` keeps one message to a source: `in:runbook.md`, `in:"Team notes"`.\n'
            "- `/help` shows the help."
        ),
        no_such_command="There is no such command: {name}. To ask about that path, start with another word.",
    ),
}
