"""ADK's chat: its messages as requests, and answers, failures and progress as its events."""

import re
from dataclasses import asdict
from typing import Any

from google.adk.agents.invocation_context import InvocationContext
from google.adk.agents.run_config import StreamingMode  # type: ignore[attr-defined]
from google.adk.events import Event
from google.genai import types

from istok.agents.history import MAX_TURNS, Request
from istok.config.errors import Code, IstokError, Notice
from istok.config.logs import log_details, redact
from istok.rag.answers.wording import WORDING, check_note, remarks_on, warnings_of
from istok.rag.text.language import Language, language_of
from istok.rag.understanding.routes import split_sources
from istok.rag.values import Answer, Stage, Step, Turn

_EMPHASIS = re.compile(r"(?<![^\W_])_.*_(?![^\W_])|\*.*\*|~.*~|\\")


def chat_request(ctx: InvocationContext) -> Request:
    """The history is the chat's latest questions and answers, without its tool calls and errors."""
    parts = (ctx.user_content and ctx.user_content.parts) or []
    said = (turn for event in ctx.session.events for turn in (event.custom_metadata or {}).get("turns", ()))
    return Request(
        "\n".join(part.text for part in parts if part.text),
        history=tuple(Turn(**turn) for turn in said if turn["content"])[-MAX_TURNS:],
        warnings=(Code.ATTACHMENTS(),) * any(part.inline_data or part.file_data for part in parts),
    )


def streams(ctx: InvocationContext) -> bool:
    return ctx.run_config is not None and ctx.run_config.streaming_mode == StreamingMode.SSE


def text(ctx: InvocationContext, words: str, **fields: Any) -> Event:
    return _event(ctx, content=types.Content(role="model", parts=[types.Part(text=words)]), **fields)


def progress(ctx: InvocationContext, stage: Stage, *, partial: bool = True) -> Event:
    """Only one that is not `partial` stays among the session's events."""
    step = {"step": stage.step.model_dump()} if stage.step else {}
    return _event(ctx, partial=partial, custom_metadata={"stage": stage.name, **step})


def stage_of(event: Event) -> Stage | None:
    said = event.custom_metadata or {}
    return Stage(said["stage"], Step(**said["step"]) if "step" in said else None) if "stage" in said else None


def final(ctx: InvocationContext, request: Request, answer: Answer | IstokError) -> Event:
    """The turn's last event."""
    language = language_of(split_sources(request.question)[0])
    if isinstance(answer, IstokError):
        log_details([Notice(redact(str(answer)), answer.wording)])
        return text(ctx, f"{WORDING[language].error}: {redact(answer.wording.text(language))}")
    log_details(answer.raised)
    turns = [Turn("user", request.question), Turn("assistant", answer.own_words)]
    event = text(ctx, _chat_text(answer, language))
    event.custom_metadata = {"turns": [*map(asdict, turns)], "answer": answer.model_dump(mode="json")}
    # `adk web` shows these as links under the message.
    links = [
        types.GroundingChunk(web=types.GroundingChunkWeb(uri=cited.url, title=f"[{cited.n}] {cited.source}"))
        for cited in answer.citations
        if cited.url
    ]
    if links:
        event.grounding_metadata = types.GroundingMetadata(grounding_chunks=links)
    return event


def _event(ctx: InvocationContext, **fields: Any) -> Event:
    assert ctx.agent
    return Event(invocation_id=ctx.invocation_id, branch=ctx.branch, **{"author": ctx.agent.name, **fields})


def _chat_text(answer: Answer, language: Language) -> str:
    wording = WORDING[language]
    # The remarks go above the source list, which ends an answer in a chat as it does everywhere else.
    body, heading, sources = answer.answer.rpartition(f"**{wording.sources}**\n")
    for cited in answer.citations:
        # ADK's page would show `__init__.py` as a bold "init".
        if _EMPHASIS.search(cited.uri):
            sources = sources.replace(f"\n[{cited.n}] {cited.uri}", f"\n[{cited.n}] `{cited.uri}`")
    remarks = [check_note(answer, language), *remarks_on(answer, language)]
    if not heading:
        needs_help = not (answer.pleasantry or answer.warnings or "/help" in answer.answer)
        body, sources = answer.answer, wording.see_help * needs_help
    warnings = [f"{wording.warning}: {notice.text(language)}" for notice in warnings_of(answer)]
    return "\n\n".join(filter(None, [body.rstrip(), *remarks, heading + sources, *warnings]))
