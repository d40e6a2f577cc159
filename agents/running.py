"""The agents with their steps and events, and the one Runner that every entry point goes through."""

import asyncio
import logging
import re
import threading
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from google.adk.agents import BaseAgent, LlmAgent
from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.invocation_context import InvocationContext
from google.adk.agents.run_config import RunConfig, StreamingMode  # type: ignore[attr-defined]
from google.adk.apps import App
from google.adk.events import Event
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai import types
from pydantic import Field

from istok.agents import prompts
from istok.agents.briefing import Briefing, WorkingSet
from istok.agents.history import MAX_TURNS, Request
from istok.agents.models import text_of
from istok.agents.research import Model, Research, call, reviewed
from istok.config.environment import current_settings
from istok.config.errors import Code, IstokError, ModelError, Notice
from istok.config.logs import log_details, redact
from istok.config.metrics import STAGE_SECONDS
from istok.rag.answers.citations import refusal, search_answer
from istok.rag.answers.report import Report, diagram_of, map_pointers
from istok.rag.answers.wording import WORDING, check_note, remarks_on, step_of, warnings_of
from istok.rag.base import open_base
from istok.rag.limits import MAX_CONTEXT_CHUNKS
from istok.rag.providers.models import chat_provider
from istok.rag.retrieval.query import query_of
from istok.rag.text.language import Language, language_of
from istok.rag.understanding.message import understand
from istok.rag.understanding.replies import fixed_reply
from istok.rag.understanding.routes import split_sources
from istok.rag.values import Answer, Stage, Step, Turn
from istok.tools.navigation import MESSAGE, MODEL_TOOLS, search_tool, survey_tool

# ADK keeps `temp:` values for one turn and never stores them, so one turn's chunks cannot reach the next.
RUN = "temp:istok_run"

Events = AsyncGenerator[Event, None]
Steps = AsyncIterator[Event | Events | Answer]
_EMPHASIS = re.compile(r"(?<![^\W_])_.*_(?![^\W_])|\*.*\*|~.*~|\\")


@dataclass(slots=True)
class Run:
    """One turn. A caller in code puts it into the state, and reads its outcome when the turn has ended."""

    request: Request
    # The question in hand: the user's own or, in a report, the plan or a section.
    research: Research = field(init=False)
    steps: list[Step] = field(default_factory=list)
    outcome: Answer | IstokError | None = None
    # The outcome is then for the report, and does not end the turn.
    in_section: bool = False


class Agent(LlmAgent):
    model: str | BaseLlm = Field(default_factory=Model)
    include_contents: Literal["default", "none"] = "none"
    # Otherwise the next message would stay with a sub-agent, and `/search` would reach a model.
    disallow_transfer_to_parent: bool = True
    disallow_transfer_to_peers: bool = True

    def steps(self, ctx: InvocationContext, run: Run) -> Steps:
        """Yields events, streams of events that are run to their end in its place, and last the answer."""
        raise NotImplementedError

    async def _run_async_impl(self, ctx: InvocationContext) -> Events:
        if not isinstance(run := ctx.session.state.get(RUN), Run):
            # Set past ADK's state deltas, which are copied into events and would have to be JSON.
            run = ctx.session.state[RUN] = Run(_chat_request(ctx))
        outcome: Answer | IstokError | None = None
        try:
            async for step in self.steps(ctx, run):
                if isinstance(step, Answer):
                    outcome = step.warned(run.request.warnings).model_copy(update={"steps": run.steps})
                elif isinstance(step, Event):
                    yield step
                else:
                    async with aclosing(step):
                        async for event in step:
                            # ADK's page would show a passing stage as an empty message.
                            if run.request.stages or event.content or not event.partial:
                                yield event
        except IstokError as error:
            # An exception that passed through the Runner would be logged with a traceback.
            outcome = error
        if outcome:
            run.outcome = outcome
            # A caller in code, who has chosen a mode, reads the outcome itself.
            if not (run.in_section or run.request.mode):
                yield _final_event(ctx, run.request, outcome)

    async def loop(self, ctx: InvocationContext, run: Run) -> Events:
        """ADK's loop of model and tool calls, until the research in hand has a draft or needs no model."""
        research = run.research
        ctx.session.state[MESSAGE] = research.message
        # With no sub-agents, ADK offers the model no transfer.
        agent = self.model_copy(update={"model": Model(reply=research.respond), "sub_agents": []})
        agent.before_model_callback, agent.after_tool_callback = research.before_model, research.after_tool
        agent.on_tool_error_callback = research.on_tool_error
        if research.calls_model:
            yield _progress_event(ctx, Stage("writing"))
        async with aclosing(LlmAgent._run_async_impl(agent, ctx.model_copy(update={"agent": agent}))) as loop:
            while event := await research.wait_for(anext(loop, None)):
                if not (event.content and event.content.parts):
                    continue
                yield event
                for each in event.get_function_calls() if research.provider else ():
                    if step := step_of(each.name or "", each.args or {}):
                        run.steps.append(step)
                        yield _progress_event(ctx, Stage("searching", step))
                if event.get_function_responses():
                    # No model is called when the first search has found nothing.
                    if not research.calls_model:
                        return
                    yield _progress_event(ctx, Stage("writing"))


class RootAgent(Agent):
    """Reads the message, and searches or hands it to a sub-agent. It calls no model."""

    disallow_transfer_to_parent: bool = False
    disallow_transfer_to_peers: bool = False

    async def steps(self, ctx: InvocationContext, run: Run) -> Steps:
        if run.request.warnings and not run.request.question.strip():
            notice = Code.ATTACHMENTS().wording
            yield _text_event(ctx, "\n\n".join(map(notice.text, run.request.languages)))
        # The embedder may have to be loaded, which would hold up every other request.
        elif reply := await asyncio.to_thread(_begin, run):
            yield reply
        elif run.research.message.mode == "search":
            yield self.loop(ctx, run)
            yield search_answer(run.request.question, run.research.found)
        else:
            yield LlmAgent._run_async_impl(self, ctx)


def _route(callback_context: CallbackContext, llm_request: LlmRequest) -> LlmResponse:
    is_question = callback_context.state[RUN].research.message.mode == "rag"
    return call("transfer_to_agent", agent_name="qa_agent" if is_question else "analysis_agent")


@STAGE_SECONDS.labels("routing").time()
def _begin(run: Run) -> Answer | None:
    """Starts the research, or gives the fixed reply to a message that is no question."""
    request, base, settings = run.request, open_base(), current_settings()
    question, in_chat = request.question, request.mode is None
    message = understand(base, question, mode=request.mode, scope=request.scope, history=request.history)
    if message.pleasantry or message.unknown_command:
        languages = request.languages if in_chat and question.lstrip().startswith("/") else None
        return fixed_reply(base, message, in_chat=in_chat, languages=languages)
    if language_of(question) != message.language:
        # A message in the wrong keyboard layout is answered as it was meant.
        question = message.query.text or question
    style = settings.ISTOK_STYLE if in_chat else request.style
    run.request = replace(request, question=question, style=style)
    briefing = Briefing(
        prompts.answering(style, message.language),
        prompts.TASK[language_of(question)],
        question,
        WorkingSet(settings.ISTOK_SHORT_NOTE_CHUNKS),
        settings.ISTOK_EXTRA_SEARCHES,
        request.history,
    )
    provider = chat_provider(settings) if message.mode == "rag" else None
    run.research = Research(run.request, replace(message, top_k=request.top_k), briefing, provider)
    return None


class QuestionAgent(Agent):
    """Search, up to six rounds of tools, a draft, the review. With no model it quotes."""

    async def steps(self, ctx: InvocationContext, run: Run) -> Steps:
        yield self.loop(ctx, run)
        if run.research.calls_model:
            yield self.sub_agents[0].run_async(ctx)
        yield await asyncio.to_thread(run.research.finish)


class ReviewAgent(BaseAgent):
    """The draft is in no event and no trace. Only what passes here is."""

    async def _run_async_impl(self, ctx: InvocationContext) -> Events:
        research: Research = ctx.session.state[RUN].research
        assert research.provider and self.parent_agent
        yield _progress_event(ctx, Stage("checking"), partial=False)
        model, stream = research.provider.model, _streams(ctx) and research.message.mode == "rag"
        with STAGE_SECONDS.labels("checking").time():
            await asyncio.to_thread(research.check.end_draft, research.reply.cut_off)
            pieces = reviewed(
                research.check, research.reviewer, research.deadline, model=model, stream=stream
            )
            async with aclosing(pieces):
                async for piece in pieces:
                    if isinstance(piece, str):
                        # ADK's page joins the pieces of one author into the message that it ends with.
                        yield _text_event(ctx, piece, partial=True, author=self.parent_agent.name)
                    else:
                        research.checked = piece


class AnalysisAgent(Agent):
    """Writes a report: a survey, a plan of sections, and each section as a question."""

    answerer: BaseAgent

    async def steps(self, ctx: InvocationContext, run: Run) -> Steps:
        base, settings, request = open_base(), current_settings(), run.request
        provider, message, briefing = chat_provider(settings), run.research.message, run.research.briefing
        yield self.loop(ctx, run)
        survey = run.research.found
        if not (survey.hits and survey.coverage):
            yield refusal(request.question, mode="analysis", warnings=survey.warnings)
            return
        diagram = await asyncio.to_thread(diagram_of, base, request.scope, message.scope, survey)
        report = Report(request.question, request.style, survey, diagram)
        if not provider:
            yield await asyncio.to_thread(report.quote, base, message.scope)
            return

        sections = []
        # The survey holds all of a small scope, and then one part says it all.
        if survey.coverage.total_chunks > MAX_CONTEXT_CHUNKS:
            pointers = await asyncio.to_thread(map_pointers, base, message.scope)
            plan = replace(briefing, instruction=prompts.PLAN, task="", rounds_left=0, pointers=pointers)
            run.research = Research(request, message, plan, provider, survey)
            yield self.loop(ctx, run)
            sections = prompts.sections_in(run.research.check.draft)

        for title, question in [("", request.question), *sections]:
            briefing = Briefing(
                prompts.section(is_summary=not title, is_alone=not sections),
                briefing.task,
                question,
                WorkingSet(settings.ISTOK_SHORT_NOTE_CHUNKS, briefing.chunks.hits),
                settings.ISTOK_EXTRA_SEARCHES if title else 0,
            )
            asked, given = replace(message, query=query_of(question)), replace(survey, coverage=None)
            run.research = Research(
                replace(request, style="concise"), asked, briefing, provider, None if title else given, title
            )
            if title and (step := step_of("section", {"title": title})):
                run.steps.append(step)
                yield _progress_event(ctx, Stage("searching", step), partial=False)
            run.in_section = True
            yield self.answerer.run_async(ctx)
            run.in_section = False
            if not isinstance(outcome := run.outcome, Answer):
                # The sections that are written are worth more than an error.
                if not (report.text and isinstance(outcome, ModelError)):
                    raise outcome or IstokError("A section ended without an answer.")
                report.stop(outcome)
                break
            text = report.add(outcome, briefing.chunks.hits, is_summary=not title)
            if text and _streams(ctx):
                yield _text_event(ctx, text, partial=True)
        yield report.finish(briefing.chunks.hits)


qa_agent = QuestionAgent(
    name="qa_agent",
    description="Answers a question: searches, follows the code with exact tools, and writes a cited draft.",
    tools=[*MODEL_TOOLS],
    sub_agents=[ReviewAgent(name="review", description="Checks each claim of a draft against its chunks.")],
)
analysis_agent = AnalysisAgent(
    name="analysis_agent",
    description="Writes a report: surveys the sources, plans its sections, and has each one answered.",
    tools=[survey_tool],
    answerer=qa_agent,
)
root_agent = RootAgent(
    name="istok",
    description="Cited answers from a team's documents, code and chats, in Russian and English.",
    tools=[search_tool],
    sub_agents=[qa_agent, analysis_agent],
    before_model_callback=_route,
)


# Two ADK warnings would reach every user's stderr, and mean nothing here: a transfer sends no prompt that
# a cache could save, and a failed call has no token counts.
_IDLE = re.compile(r'^App "agents" can transfer|token usage metadata for agent (qa|analysis)_agent ')
for module in ("runners", "telemetry._metrics"):
    logger = logging.getLogger(f"google_adk.google.adk.{module}")
    logger.addFilter(lambda record: not _IDLE.search(record.getMessage()))

# ADK expects an app to be named after its folder.
app = App(name="agents", root_agent=root_agent)
runner = Runner(app=app, session_service=InMemorySessionService())

# InMemorySessionService is not thread-safe. Its coroutines never suspend, so a plain lock will do.
_sessions = threading.Lock()


async def run_turn(
    request: Request, user_id: str, stream: bool
) -> AsyncGenerator[str | Stage | Answer, None]:
    """For a caller in code: a fresh session in, checked text and the Answer out."""
    with _sessions:
        session = await runner.session_service.create_session(app_name=app.name, user_id=user_id)
    run = Run(request)
    turn = runner.run_async(
        user_id=user_id,
        session_id=session.id,
        new_message=types.UserContent(request.question),
        state_delta={RUN: run},
        run_config=RunConfig(streaming_mode=StreamingMode.SSE if stream else StreamingMode.NONE),
    )
    try:
        async with aclosing(turn):
            async for event in turn:
                if request.stages and (stage := _stage_of(event)):
                    yield stage
                elif event.partial and event.content:
                    yield text_of(event.content)
    finally:
        # The service never evicts a session by itself.
        with _sessions:
            await runner.session_service.delete_session(
                app_name=app.name, user_id=user_id, session_id=session.id
            )
    if not isinstance(run.outcome, Answer):
        raise run.outcome or IstokError("The agents ended their turn without an answer.")
    yield run.outcome


def _chat_request(ctx: InvocationContext) -> Request:
    """The history is the chat's latest questions and answers, without its tool calls and errors."""
    parts = (ctx.user_content and ctx.user_content.parts) or []
    said = (turn for event in ctx.session.events for turn in (event.custom_metadata or {}).get("turns", ()))
    return Request(
        "\n".join(part.text for part in parts if part.text),
        history=tuple(Turn(**turn) for turn in said if turn["content"])[-MAX_TURNS:],
        warnings=(Code.ATTACHMENTS(),) * any(part.inline_data or part.file_data for part in parts),
    )


def _streams(ctx: InvocationContext) -> bool:
    return ctx.run_config is not None and ctx.run_config.streaming_mode == StreamingMode.SSE


def _text_event(ctx: InvocationContext, words: str, **fields: Any) -> Event:
    return _event(ctx, content=types.Content(role="model", parts=[types.Part(text=words)]), **fields)


def _progress_event(ctx: InvocationContext, stage: Stage, *, partial: bool = True) -> Event:
    """Only one that is not `partial` stays among the session's events."""
    step = {"step": stage.step.model_dump()} if stage.step else {}
    return _event(ctx, partial=partial, custom_metadata={"stage": stage.name, **step})


def _stage_of(event: Event) -> Stage | None:
    said = event.custom_metadata or {}
    return Stage(said["stage"], Step(**said["step"]) if "step" in said else None) if "stage" in said else None


def _final_event(ctx: InvocationContext, request: Request, answer: Answer | IstokError) -> Event:
    """The turn's last event."""
    language = language_of(split_sources(request.question)[0])
    if isinstance(answer, IstokError):
        log_details([Notice(redact(str(answer)), answer.wording)])
        return _text_event(ctx, f"{WORDING[language].error}: {redact(answer.wording.text(language))}")
    log_details(answer.raised)
    turns = [Turn("user", request.question), Turn("assistant", answer.own_words)]
    event = _text_event(ctx, _chat_text(answer, language))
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
