"""A message of ADK's chat as a request: its command if it has one, its sources, and else its meaning."""

import difflib
import re
from collections.abc import Iterable

from istok.agents.routing import Router
from istok.config.errors import UsageError
from istok.config.notices import Code
from istok.rag.retrieval.query import checked_question
from istok.rag.values import Mode, Scope
from istok.tools.state import Request

_HELP = ("/help", "/помощь")
_MODES: dict[str, Mode] = {
    "/search": "search",
    "/поиск": "search",
    "найди": "search",
    "найдите": "search",
    "/analysis": "analysis",
    "/analyze": "analysis",
    "/analyse": "analysis",
    "/анализ": "analysis",
    "сделай обзор": "analysis",
    "сделайте обзор": "analysis",
}
# A command is a whole word, so `/search/v2` is a route that someone asks about.
_WORD_END = r"(?:[:,.!]?(?:\s+|$))"
_COMMAND = re.compile(
    "(" + "|".join(command.replace(" ", r"\s+") for command in _MODES) + ")" + _WORD_END, re.IGNORECASE
)
_SLASHED = re.compile(rf"\s*(/[^\W\d_]{{1,30}}){_WORD_END}")
_SOURCE = re.compile(r"""(?:^|\s)in:(?:"([^"]+)"|«([^»]+)»|(\S+?)(?=(?:[?!,;]|(?<=\w)\.)?(?:\s|$)))""")


def asks_for_help(message: str) -> bool:
    return (match := _SLASHED.match(message)) is not None and match[1].lower() in _HELP


def unknown_command(message: str, paths: Iterable[str]) -> str | None:
    """A leading `/word` that is neither a command nor, like one of the `paths`, the subject of a question."""
    match = _SLASHED.match(message)
    commands = [*_HELP, *(command for command in _MODES if command.startswith("/"))]
    if match is None or (word := match[1].lower()) in commands:
        return None
    is_path = any(f"{path.lower()}/".startswith(f"{word}/") for path in paths)
    is_slip = bool(difflib.get_close_matches(word, commands, 1, 0.8))
    return None if is_path or ("?" in message and not is_slip) else match[1]


def split_sources(message: str) -> tuple[str, tuple[str, ...]]:
    """The message without its `in:SOURCE` words, and those sources."""
    return _SOURCE.sub("", message).strip(), tuple(map("".join, _SOURCE.findall(message)))


def chat_request(message: str, router: Router) -> Request:
    question, sources = split_sources(message)
    scope = Scope(sources)
    if not (match := _COMMAND.match(question)):
        mode, opening, subject = router.request(question := checked_question(question))
        return Request(subject or question, mode, scope=scope, command=opening if subject else "")
    command, question = " ".join(match[1].lower().split()), question[match.end() :]
    mode = _MODES[command]
    russian = not command.isascii()
    if mode == "analysis" and not question:
        question, russian = "Сделай обзор" if russian else "Summarise this", False
    if mode == "search" and not question:
        raise UsageError(Code.NOTHING_TO_SEARCH(command=command))
    return Request(
        checked_question(question), mode, scope=scope, command=command.lstrip("/") if russian else ""
    )
