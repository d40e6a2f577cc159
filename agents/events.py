"""Answers, failures and progress as ADK events."""

import re
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from google.adk.agents.invocation_context import InvocationContext
from google.adk.agents.run_config import StreamingMode  # type: ignore[attr-defined]
from google.adk.events import Event
from google.genai import types

from istok.agents.history import recent
from istok.agents.state import Run
from istok.config.errors import IstokError
from istok.config.logs import log_details, redact
from istok.config.notices import Notice
from istok.rag.answers.remarks import check_note, remarks_on, warnings_of
from istok.rag.answers.wording import WORDING
from istok.rag.text.language import Language, language_of
from istok.rag.understanding.routes import split_sources
from istok.rag.values import Answer, Stage, Step, Turn

_EMPHASIS = re.compile(r"(?<![^\W_])_.*_(?![^\W_])|\*.*\*|~.*~|\\")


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


def final(ctx: InvocationContext, run: Run, outcome: Answer | IstokError) -> Event:
    """Ends the turn: a caller in code reads `run.outcome`, and a person in ADK's chat the event's text."""
    request = run.request
    language, in_chat = language_of(split_sources(request.question)[0]), request.mode is None
    if isinstance(outcome, IstokError):
        # An exception that passed through the Runner would be logged with a traceback.
        run.outcome = outcome
        log_details([Notice(redact(str(outcome)), outcome.wording)] * in_chat)
        return text(ctx, f"{WORDING[language].error}: {redact(outcome.wording.text(language))}")
    run.outcome = answer = outcome.warned(request.warnings).model_copy(update={"steps": run.steps})
    log_details(answer.raised * in_chat)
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


def earlier_turns(events: Iterable[Event]) -> tuple[Turn, ...]:
    """A chat's latest questions and answers, without its tool calls and errors."""
    turns = (Turn(**turn) for event in events for turn in (event.custom_metadata or {}).get("turns", ()))
    return recent([turn for turn in turns if turn.content])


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
        body, sources = (
            sources,
            wording.see_help * (not (answer.pleasantry or answer.warnings or "/help" in sources)),
        )
    warnings = [f"{wording.warning}: {notice.text(language)}" for notice in warnings_of(answer)]
    return "\n\n".join(filter(None, [body.rstrip(), *remarks, heading + sources, *warnings]))
