"""Answers and failures as ADK responses, and back from the events that those become."""

import re
from collections.abc import Iterable

from google.adk.events import Event
from google.adk.models.llm_response import LlmResponse
from google.genai import types

from istok.agents.history import recent
from istok.config import errors
from istok.config.logs import log_details, redact
from istok.config.notices import Notice, Wording
from istok.rag.answers.remarks import check_note
from istok.rag.answers.wording import WORDING
from istok.rag.text.language import language_of
from istok.rag.values import Answer, StageName, Turn
from istok.tools.state import Request

_EMPHASIS = re.compile(r"(?<![^\W_])_.*_(?![^\W_])|\*.*\*|~.*~|\\")


def call(tool: str, **arguments: str) -> LlmResponse:
    part = types.Part.from_function_call(name=tool, args=arguments)
    return LlmResponse(content=types.Content(role="model", parts=[part]))


def text(words: str, *, partial: bool = False) -> LlmResponse:
    return LlmResponse(content=types.Content(role="model", parts=[types.Part(text=words)]), partial=partial)


def stage(name: StageName) -> LlmResponse:
    # ADK drops a response that has no content at all.
    content = types.Content(role="model", parts=[])
    return LlmResponse(content=content, partial=True, custom_metadata={"stage": name})


def final(request: Request, answer: Answer) -> LlmResponse:
    """The answer as text for a chat, with the whole of it in the metadata for code."""
    answer = answer.model_copy(update={"warnings": [*request.warnings, *answer.warnings]})
    response = text(_with_literal_uris(_chat_text(request, answer), answer))
    response.custom_metadata = {"question": request.question, "answer": answer.model_dump(mode="json")}
    # `adk web` shows these as links under the message.
    links = [
        types.GroundingChunk(web=types.GroundingChunkWeb(uri=cited.url, title=f"[{cited.n}] {cited.source}"))
        for cited in answer.citations
        if cited.url
    ]
    if links:
        response.grounding_metadata = types.GroundingMetadata(grounding_chunks=links)
    return response


def _chat_text(request: Request, answer: Answer) -> str:
    if request.in_chat:
        log_details(answer.warnings)
    language = language_of(request.wording)
    # The answer itself already says so when a part is left out.
    notices = [notice.text(language) for notice in answer.notices if notice.code != "left_out"]
    remarks = [f"{WORDING[language].warning}: {notice}" for notice in dict.fromkeys(notices)]
    # The note goes above the source list, which ends an answer in a chat as it does everywhere else.
    body, heading, sources = answer.answer.rpartition(f"**{WORDING[language].sources}**\n")
    blocks = [body.rstrip(), check_note(answer, language), heading + sources, *remarks]
    return "\n\n".join(filter(None, blocks))


def _with_literal_uris(markdown: str, answer: Answer) -> str:
    """ADK's page would show `__init__.py` as a bold "init". `Answer` keeps its plain source lines."""
    for cited in answer.citations:
        if _EMPHASIS.search(cited.uri):
            markdown = markdown.replace(f"\n[{cited.n}] {cited.uri}", f"\n[{cited.n}] `{cited.uri}`")
    return markdown


def failure(error: errors.IstokError, request: Request | None = None) -> LlmResponse:
    """One line for a chat. An exception that passed through the Runner would be logged with a traceback."""
    message = redact(str(error))
    if request and request.in_chat:
        log_details([Notice.of(message, error.wording)])
    language = language_of(request.wording) if request else "en"
    response = text(f"{WORDING[language].error}: {redact(error.wording.text(language))}")
    temporary = isinstance(error, errors.ModelError) and error.temporary
    kind = next(kind.__name__ for kind in type(error).__mro__ if hasattr(errors, kind.__name__))
    response.custom_metadata = {"error": kind, "message": message, "temporary": temporary}
    response.custom_metadata["wording"] = error.wording.model_dump()
    return response


def outcome_of(event: Event) -> Answer | errors.IstokError | None:
    """What `final` or `failure` has put into an event."""
    metadata = event.custom_metadata or {}
    if "answer" in metadata:
        return Answer.model_validate(metadata["answer"])
    if "error" not in metadata:
        return None
    kind: type[errors.IstokError] = getattr(errors, metadata["error"])
    message = Notice.of(metadata["message"], Wording(**metadata["wording"]))
    if kind is errors.ModelError:
        return errors.ModelError(message, temporary=metadata["temporary"])
    return kind(message)


def earlier_turns(events: Iterable[Event]) -> tuple[Turn, ...]:
    """A chat's latest questions and answers, without its tool calls and errors."""
    turns = []
    for event in events:
        metadata = event.custom_metadata or {}
        if "answer" in metadata:
            turns += [Turn("user", metadata["question"]), Turn("assistant", metadata["answer"]["answer"])]
    return recent(turns)
