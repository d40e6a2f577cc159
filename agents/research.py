"""One question's way to an answer: its first search, the rounds of tool calls, the draft and its review."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext
from google.genai import types
from pydantic import Field
from tenacity import stop_any

from istok.agents import prompts
from istok.agents.briefing import Briefing
from istok.agents.history import Request
from istok.agents.models import Reply, calls_in, model_reply, request_text
from istok.config import Settings
from istok.config.environment import current_settings
from istok.config.errors import Code, IstokError, ModelError, UsageError
from istok.config.logs import explained, redact
from istok.config.metrics import STAGE_SECONDS
from istok.rag.answers.check.checking import Check
from istok.rag.answers.quoting.answer import quoted_answer
from istok.rag.base import open_base
from istok.rag.navigation.history import whom_to_ask
from istok.rag.navigation.view import Findings, viewing
from istok.rag.providers.models import Provider, chat_provider, provider_for
from istok.rag.providers.retrying import Deadline, async_attempts
from istok.rag.understanding.message import Message
from istok.rag.values import Answer, Effort, Evidence
from istok.tools.navigation import shown_in_events

T = TypeVar("T")
Responses = AsyncGenerator[LlmResponse, None]

MAX_CALLS = 4
# The draft and its review take longer than a round, so this much of the time is left to them.
_TIME_TO_ANSWER, _CALLS_TO_ANSWER = 0.35, 3


class Model(BaseLlm):
    """ADK traces and shows every response, so it gets them from a research, and never from the provider."""

    model: str = "istok"
    reply: Callable[[LlmRequest, bool], Responses] | None = Field(default=None, exclude=True)

    def generate_content_async(self, llm_request: LlmRequest, stream: bool = False) -> Responses:
        assert self.reply
        return self.reply(llm_request, stream)


def call(tool: str, **arguments: str) -> LlmResponse:
    """A call that code makes in the model's place."""
    part = types.Part.from_function_call(name=tool, args=arguments)
    return LlmResponse(content=types.Content(role="model", parts=[part]))


@dataclass
class Research:
    request: Request
    message: Message
    briefing: Briefing
    provider: Provider | None
    # The first search's result; None until it has run.
    evidence: Evidence | None = None
    # A section's title. The model has made it up, so it is checked with the draft.
    title: str = ""

    def __post_init__(self) -> None:
        settings = current_settings()
        self.deadline = Deadline(settings.ISTOK_QUESTION_TIMEOUT)
        self.reviewer = reviewer_of(settings) if self.provider else None
        self.reply = Reply()
        # The draft as the review agent has passed it.
        self.checked: Answer | None = None
        self._chunks = self.briefing.chunks
        self._chunks.start(self.evidence.hits if self.evidence else ())
        # The model's turn whose calls ADK is running, and their results by id.
        self._calling: types.Content | None = None
        self._results: dict[str | None, Findings] = {}
        # What has been shown cannot be taken back, so the text that it came from opens every later draft.
        self._shown_from = ""
        self._sent_chars, self._slowest = 0, 0.0

    @property
    def calls_model(self) -> bool:
        return bool(self.provider and self._chunks.shown)

    @property
    def found(self) -> Evidence:
        """The first search's evidence, with every chunk that has a number."""
        assert self.evidence
        is_search = self.message.mode == "search"
        return self.evidence if is_search else replace(self.evidence, hits=tuple(self._chunks.hits))

    async def wait_for(self, work: Awaitable[T]) -> T | None:
        """A model's failure ends the question, unless a part of its answer has been read already."""
        is_searching = self.evidence is None or self._calling
        try:
            return await self.deadline.wait_for(work, "the search" if is_searching else self.provider)
        except ModelError as error:
            if not self._shown_from:
                raise
            self.reply = Reply(cut_off=Code.REPLY_BROKE_OFF(f"The answer broke off. {error}"))
            return None

    def finish(self) -> Answer:
        """The checked draft or, with no model, the quotes; and what only the research knows of them."""
        answer, chunks = self.checked or self._quoted(), self._chunks
        if not answer.found and (problem := self.reply.cut_prompt or self.reply.cut_off):
            # The model never read or wrote it all, so nobody can say that the sources are silent.
            raise ModelError(problem)
        effort = Effort(len(self.briefing.rounds), self._sent_chars, chunks.held if self.provider else ())
        changes: dict[str, object] = {"read_as": self.message.read_as or None, "effort": effort}
        if chunks.shown and (answer.is_partial or not answer.found):
            cited = [chunks.hits[each.n - 1] for each in answer.citations]
            with viewing(open_base(), self.message.scope) as view:
                changes["contacts"] = whom_to_ask(view, cited or self.found.related or chunks.hits)
        return answer.warned([self.reply.cut_prompt]).model_copy(update=changes)

    @STAGE_SECONDS.labels("quoting").time()
    def _quoted(self) -> Answer:
        evidence = self.found if self._chunks.shown else replace(self.found, hits=())
        question, style = self.request.question, self.request.style
        return quoted_answer(
            question, evidence, mode=self.message.mode, style=style, encoders=open_base().encoders
        )

    def before_model(self, callback_context: ToolContext, llm_request: LlmRequest) -> LlmResponse | None:
        """No model is called before the first search."""
        if self.evidence is None:
            if self.message.mode == "analysis" and not self._chunks.hits:
                return call("survey_knowledge_base", topic=self.message.query.text)
            return call("search_knowledge_base", query=self.message.query.text)
        if self._calling:
            # In the order of the calls, however those have raced.
            ids = map(self._call_id, range(len(calls_in(self._calling))))
            results = [self._results.get(each, Findings(prompts.NOT_RUN)) for each in ids]
            self.briefing.add_round(self._calling, results)
            self._calling = None
            reserve = max(_TIME_TO_ANSWER * self.deadline.seconds, _CALLS_TO_ANSWER * self._slowest)
            if self.deadline.left < reserve:
                self.briefing.rounds_left = 0
        assert self.provider
        llm_request.model = self.provider.model
        self.briefing.write(llm_request)
        self._sent_chars += len(request_text(llm_request))
        return None

    async def respond(self, llm_request: LlmRequest, stream: bool) -> Responses:
        """What ADK gets of the model's reply: text that has passed the check, and the tool calls."""
        assert self.provider
        # The local check needs no whole draft, so what it passes is shown at once.
        shows_at_once = stream and self.message.mode == "rag" and not self.reviewer
        asked_at, cut_prompt = time.monotonic(), self.reply.cut_prompt
        attempts = async_attempts(self.deadline)
        # A second attempt would word anew what has been shown.
        attempts.stop = stop_any(attempts.stop, lambda _: bool(self._shown_from))  # type: ignore[arg-type]
        await asyncio.to_thread(self._start_draft)
        with STAGE_SECONDS.labels("writing").time():
            async for attempt in attempts:
                with attempt:
                    replies = model_reply(self.provider, llm_request, stream=stream, deadline=self.deadline)
                    async with aclosing(replies):
                        async for reply in replies:
                            if not reply.text.startswith(self.reply.text):
                                await asyncio.to_thread(self._start_draft)
                            self.check.draft += reply.text[len(self.reply.text) :]
                            self.reply = replace(reply, cut_prompt=reply.cut_prompt or cut_prompt)
                            if shows_at_once and (passed := await asyncio.to_thread(self.check.release)):
                                self._shown_from = self.check.draft
                                yield LlmResponse(content=types.ModelContent(passed), partial=True)
        self._slowest = max(self._slowest, time.monotonic() - asked_at)
        self._calling = reply.calling if self.briefing.rounds_left else None
        # The calls go without the unchecked words that came with them.
        parts = [
            types.Part(function_call=types.FunctionCall(id=self._call_id(at), name=each.name, args=each.args))
            for at, each in enumerate(calls_in(self._calling)[:MAX_CALLS])
        ]
        yield LlmResponse(content=types.Content(role="model", parts=parts), usage_metadata=reply.usage)

    def _start_draft(self) -> None:
        self.reply = Reply()
        self.check = Check(
            self.request.question,
            self.found,
            mode=self.message.mode,
            style=self.request.style,
            encoders=open_base().encoders,
            review=self.reviewer is not None,
            numbers=self._chunks.seen,
            title=self.title,
            ran_out=bool(self.briefing.rounds and not self.briefing.rounds_left),
        )
        if self._shown_from:
            self.check.draft = self._shown_from
            self.check.release()
            self.check.draft += "\n\n"

    def _call_id(self, at: int) -> str:
        return f"call-{len(self._chunks.hits)}-{len(self.briefing.rounds)}-{at}"

    def after_tool(self, tool: BaseTool, args: object, tool_context: ToolContext, tool_response: Any) -> Any:
        if self.evidence is None:
            self.evidence = tool_response
            self._chunks.start(tool_response.hits)
        else:
            self._results[tool_context.function_call_id] = Findings.of(tool_response)
        return shown_in_events(tool_response)

    def on_tool_error(self, tool: BaseTool, args: object, tool_context: ToolContext, error: Exception) -> Any:
        """A bad call is for the model to mend. Anything else ends the question, and is no "not found"."""
        # ADK stands a bare BaseTool in for one that the model has made up.
        if type(tool) is BaseTool:
            error = UsageError("There is no such tool.")
        if not (self._calling and isinstance(error, UsageError)):
            raise explained(error)
        return self.after_tool(tool, args, tool_context, {"error": redact(str(error))})


def reviewer_of(settings: Settings) -> Provider | None:
    """The model that reviews drafts; None when the check is local."""
    if settings.ISTOK_CHECK == "local" or (settings.ISTOK_CHECK_MODEL or "").lower() == "none":
        return None
    if settings.ISTOK_CHECK_MODEL:
        return provider_for("litellm", settings.ISTOK_CHECK_MODEL, "ISTOK_CHECK_MODEL", settings)
    return chat_provider(settings)


async def reviewed(
    check: Check, reviewer: Provider | None, deadline: Deadline, *, model: str, stream: bool
) -> AsyncGenerator[str | Answer, None]:
    """With `stream`, each claim's text as its verdict arrives; then the answer. `model` wrote the draft."""
    failure = ""
    if reviewer and (review := await asyncio.to_thread(check.start_review)):
        config = types.GenerateContentConfig(system_instruction=prompts.reviewing(review.has_derived_names))
        request = LlmRequest(contents=[types.UserContent(review.request)], config=config)
        try:
            async for attempt in async_attempts(deadline):
                with attempt:
                    replies = model_reply(reviewer, request, stream=stream, deadline=deadline)
                    async with aclosing(replies):
                        async for reply in replies:
                            if problem := reply.cut_off or reply.cut_prompt:
                                raise ModelError(problem)
                            review.reply = reply.text
                            if stream and (passed := check.release()):
                                yield passed
                    if unjudged := check.end_review():
                        raise ModelError(unjudged, temporary=True)
        except IstokError as error:
            failure = redact(str(error))
    elif stream and (text := await asyncio.to_thread(check.release)):
        yield text
    yield await asyncio.to_thread(check.finish, model, failure)
