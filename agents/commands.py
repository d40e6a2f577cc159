"""The commands of the ADK chat: which mode a message asks for, and in which sources."""

import re

from istok.config.errors import UsageError
from istok.rag.retrieval.question import checked_question
from istok.rag.values import Mode, Scope
from istok.tools.state import Request

HELP = """\
**Istok** answers from your documents, code and chats, and cites them.

- A plain question gets an answer with checked citations.
- `/search TEXT` lists the matching passages and calls no model.
- `/analysis TOPIC` writes a report on the chosen sources.
- `in:PREFIX` keeps one message to a source: `in:gitlab://pay/billing`, `in:runbook.md`, `in:"Team notes"`.
- To add documents, run `istok ingest PATH` in a terminal.

**Исток** отвечает по вашим документам, коду и чатам и ссылается на них.

- На обычный вопрос приходит ответ с проверенными ссылками.
- `/поиск ТЕКСТ` или `найди ТЕКСТ` показывает подходящие фрагменты, не обращаясь к модели.
- `/анализ ТЕМА` или `сделай обзор ТЕМА` составляет отчёт по выбранным источникам.
- `in:ПРЕФИКС` ограничивает одно сообщение источником: `in:gitlab://pay/billing`, `in:runbook.md`.
- Чтобы добавить документы, выполните в терминале `istok ingest ПУТЬ`."""

_MODES: dict[str, Mode] = {
    "/search": "search",
    "/поиск": "search",
    "найди": "search",
    "найдите": "search",
    "/analysis": "analysis",
    "/analyze": "analysis",
    "/анализ": "analysis",
    "сделай обзор": "analysis",
    "сделайте обзор": "analysis",
}
# A command is a whole word, so `/search/v2` is a route that someone asks about.
_COMMAND = re.compile(
    "(" + "|".join(command.replace(" ", r"\s+") for command in _MODES) + r")(?:[:,.!]?(?:\s+|$))",
    re.IGNORECASE,
)
_SOURCE = re.compile(r"""(?:^|\s)in:(?:"([^"]+)"|«([^»]+)»|(\S+?)(?=(?:[?!,;]|(?<=\w)\.)?(?:\s|$)))""")


def asks_for_help(message: str) -> bool:
    return message.lower().split()[:1] in (["/help"], ["/помощь"])


def chat_request(message: str) -> Request:
    sources = tuple("".join(spellings) for spellings in _SOURCE.findall(message))
    question = _SOURCE.sub("", message).strip()
    command = ""
    if match := _COMMAND.match(question):
        command, question = " ".join(match[1].lower().split()), question[match.end() :]
    mode = _MODES.get(command, "rag")
    russian = not command.isascii()
    if mode == "analysis" and not question:
        question, russian = "Сделай обзор" if russian else "Summarise this", False
    if mode == "search" and not question:
        raise UsageError(f"Say what to look for: `{command} TEXT`.")
    return Request(
        checked_question(question), mode, scope=Scope(sources), command=command.lstrip("/") if russian else ""
    )
