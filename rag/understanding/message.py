"""`understand`: a message as one value that says what to do with it."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from istok.config.errors import Code, UsageError
from istok.rag.base import KnowledgeBase
from istok.rag.limits import DEFAULT_TOP_K
from istok.rag.retrieval.evidence import reach_of
from istok.rag.retrieval.intents import asking_terms
from istok.rag.retrieval.query import Query, checked_question, query_of
from istok.rag.retrieval.typed import read_query
from istok.rag.text.language import Language, language_of
from istok.rag.text.terms import token_terms
from istok.rag.understanding.contents import contents_of
from istok.rag.understanding.follow_ups import chat_subject, in_chat
from istok.rag.understanding.routes import request_in, split_command, split_sources, without_pleasantries
from istok.rag.values import Mode, Pleasantry, Scope, Turn

_HELP = ("/help", "/помощь")
_COMMANDS: dict[str, Mode] = {
    "/search": "search",
    "/поиск": "search",
    "/analysis": "analysis",
    "/analyze": "analysis",
    "/analyse": "analysis",
    "/анализ": "analysis",
}


@dataclass(frozen=True, slots=True)
class Message:
    mode: Mode
    # What to search for. For an analysis it is the subject, and has no text if that is the whole scope.
    query: Query
    scope: Scope
    language: Language
    pleasantry: Pleasantry | None = None
    unknown_command: str = ""
    # How many passages a search lists.
    top_k: int = DEFAULT_TOP_K

    @property
    def text(self) -> str:
        return self.query.text

    @property
    def read_as(self) -> str:
        """How a follow-up was read; empty for any other message."""
        return self.text if self.query.is_follow_up else ""


def understand(
    base: KnowledgeBase,
    text: str,
    *,
    mode: Mode | None = None,
    scope: Scope = Scope(),  # noqa: B008 - frozen
    history: Sequence[Turn] = (),
) -> Message:
    """With no `mode`, as in ADK's chat, a command or the meaning chooses one, and `in:` names sources."""
    command = rest = ""
    if mode is None:
        text, sources = split_sources(text)
        scope = replace(scope, sources=(*scope.sources, *sources))
        command, rest = split_command(text)
    text = checked_question(text)
    message = Message(mode or "rag", query_of(""), scope, language_of(text))
    if command in _HELP or (mode == "rag" and text.strip().lower() in _HELP):
        return replace(message, pleasantry="help")
    if command in _COMMANDS:
        mode, text = _COMMANDS[command], rest
        message = replace(message, language=language_of(text) if command.isascii() else "ru")
        if mode == "search" and not text:
            raise UsageError(Code.NOTHING_TO_SEARCH(command=command))
    elif command and _is_mistaken(base, command, text):
        return replace(message, unknown_command=text[: len(command)])

    if mode in ("rag", None):
        text, pleasantry = without_pleasantries(base, text)
        if pleasantry:
            return replace(message, pleasantry=pleasantry)
    if mode is None:
        mode, text = request_in(base, text)
    elif mode == "analysis" and text and (request := request_in(base, text))[0] == "analysis":
        text = request[1]
    read = _with_subject if mode == "analysis" else _with_query
    return read(base, replace(message, mode=mode), text, history)


def _with_query(base: KnowledgeBase, message: Message, text: str, history: Sequence[Turn]) -> Message:
    if (reach := reach_of(base, message.scope)) is None:
        return replace(message, query=query_of(text))
    query = read_query(base, text, reach)
    # A message in the wrong layout is answered in the language that was meant.
    language = message.language if query.language == language_of(text) else query.language
    return replace(message, query=in_chat(base, reach, query, history), language=language)


def _with_subject(base: KnowledgeBase, message: Message, topic: str, history: Sequence[Turn]) -> Message:
    """The services, folders and files that a topic names become its scope. "That" is the chat's subject."""
    if (reach := reach_of(base, message.scope)) is None:
        return replace(message, query=query_of(topic))
    sources, words = contents_of(base, message.scope).named_in(topic)
    if message.scope.sources:
        sources, words = (), topic.split()
    asking = asking_terms("analysis")
    if any(not asking.issuperset(query_of(word).terms) for word in words):
        subject = " ".join(word for word in words if not sources or not asking.issuperset(token_terms(word)))
    else:
        subject = ""
    if not (subject or sources or message.scope.sources) and (earlier := chat_subject(base, reach, history)):
        return _with_subject(base, message, earlier, ())
    scope = replace(message.scope, sources=sources or message.scope.sources)
    return replace(message, query=query_of(subject), scope=scope)


def _is_mistaken(base: KnowledgeBase, command: str, text: str) -> bool:
    """Whether a leading `/word` is meant as a command, and is no endpoint that is asked about."""
    if "?" in text and not difflib.get_close_matches(command, [*_HELP, *_COMMANDS], 1, 0.8):
        return False
    system = contents_of(base, Scope()).system_map
    facts = (*system.unowned, *(each for service in system.services for each in service.endpoints))
    paths = (each.fact.name.rpartition(" ")[2].lower() for each in facts if each.fact.kind == "endpoint")
    return not any(f"{path}/".startswith(f"{command}/") for path in paths)
