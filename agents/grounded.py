"""The agents' model. The check sits inside it, so ADK's events and traces hold checked text only."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TypeVar
from weakref import WeakValueDictionary

from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.genai import types

from istok.agents import replies
from istok.agents.briefing import brief
from istok.agents.models import Ending, model_reply
from istok.agents.review import reviewed, reviewer_of
from istok.agents.thinking import StartOver
from istok.config.environment import current_settings
from istok.config.errors import IstokError, ModelError
from istok.config.metrics import STAGE_SECONDS
from istok.config.notices import Code
from istok.rag.answers.check.checking import Check
from istok.rag.base import open_base
from istok.rag.providers.models import Provider
from istok.rag.providers.retrying import async_attempts
from istok.tools.knowledge import search_tool
from istok.tools.state import Inquiry

_T = TypeVar("_T")
_GAP = "\n\n"
_LABEL = "istok_writer"
# ADK hands a model the request alone, so a label on the request names the writer that is waiting for it.
_writers: WeakValueDictionary[str, "Writer"] = WeakValueDictionary()


async def _timed(stage: str, work: AsyncGenerator[_T, None]) -> AsyncGenerator[_T, None]:
    with STAGE_SECONDS.labels(stage).time():
        async with aclosing(work):
            async for piece in work:
                yield piece


class NoModel(BaseLlm):
    """For steps that code takes alone. An agent left without a model would get ADK's default Gemini."""

    model: str = "none"

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        yield replies.failure(ModelError("No model is configured: set GOOGLE_API_KEY or OPENAI_API_KEY."))


class CheckedModel(BaseLlm):
    """The model that the settings choose at each turn, with the retries before it and the check behind it."""

    model: str = "istok"

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        writer = _writers[(llm_request.config.labels or {})[_LABEL]]
        try:
            async with aclosing(writer.write(llm_request, stream)) as responses:
                async for response in responses:
                    yield response
        except IstokError as error:
            yield replies.failure(error, writer.inquiry.request)


class Writer:
    """One question's dealings with the model: its searches, if it asks for any, and then its draft."""

    def __init__(self, inquiry: Inquiry, provider: Provider) -> None:
        self.inquiry = inquiry
        self._provider = provider
        self._reviewer = reviewer_of(current_settings())
        self._searches_left = current_settings().ISTOK_EXTRA_SEARCHES if inquiry.request.mode == "rag" else 0
        # The model's turns that called the tool.
        self._calls: list[types.Content] = []
        # What has been shown cannot be taken back, so the text that it came from opens every later draft.
        self._shown_from = ""
        _writers[str(id(self))] = self

    def prepare(self, llm_request: LlmRequest) -> None:
        brief(llm_request, self.inquiry, self._calls, may_search=self._searches_left > 0)
        llm_request.model = self._provider.model
        llm_request.config.labels = {_LABEL: str(id(self))}

    async def write(self, llm_request: LlmRequest, stream: bool) -> AsyncGenerator[LlmResponse, None]:
        """Checked text as it comes and then the answer, or else a call of the search tool."""
        if self.inquiry.request.stages:
            yield replies.stage("writing")
        async for attempt in async_attempts(self.inquiry.deadline):
            with attempt:
                async with aclosing(self._attempt(llm_request, stream)) as responses:
                    async for response in responses:
                        yield response

    async def _attempt(self, llm_request: LlmRequest, stream: bool) -> AsyncGenerator[LlmResponse, None]:
        check = await asyncio.to_thread(self._new_check)
        draft, gap = self._shown_from, _GAP if self._shown_from else ""
        ending = Ending()
        try:
            reply = model_reply(self._provider, llm_request, stream=stream, deadline=self.inquiry.deadline)
            async with aclosing(_timed("writing", reply)) as pieces:
                async for piece in pieces:
                    if isinstance(piece, Ending):
                        ending = piece
                    elif isinstance(piece, StartOver):
                        check = await asyncio.to_thread(self._new_check)
                        draft, gap = self._shown_from, _GAP if self._shown_from else ""
                    else:
                        piece, gap = gap + piece, ""
                        draft += piece
                        check.write(piece)
                        if stream and (checked := await asyncio.to_thread(check.release)):
                            self._shown_from = draft
                            yield replies.text(checked, partial=True)
        except ModelError as error:
            if not self._shown_from:
                raise
            # A second attempt would word things anew, and what has been read cannot be taken back.
            ending = Ending(cut_off=Code.REPLY_BROKE_OFF(f"The answer broke off. {error}"))

        if ending.calling and self._searches_left:
            if query := self._take_searches(ending.calling):
                response = replies.call(search_tool.name, query=query)
                response.usage_metadata = ending.usage
                yield response
            else:
                llm_request.config.tools = None
                async with aclosing(self._attempt(llm_request, stream)) as responses:
                    async for response in responses:
                        yield response
            return

        async with aclosing(_timed("checking", self._finish(check, ending, stream))) as responses:
            async for response in responses:
                yield response

    async def _finish(self, check: Check, ending: Ending, stream: bool) -> AsyncGenerator[LlmResponse, None]:
        if self.inquiry.request.stages:
            yield replies.stage("checking")
        await asyncio.to_thread(check.end_draft, ending.cut_off)
        model, deadline = self._provider.model, self.inquiry.deadline
        async with aclosing(reviewed(check, self._reviewer, deadline, model=model, stream=stream)) as pieces:
            async for piece in pieces:
                if isinstance(piece, str):
                    yield replies.text(piece, partial=True)
                    continue
                if not piece.found and (problem := ending.cut_off or ending.cut_prompt):
                    # The model never read or wrote it all, so nobody can say that the sources are silent.
                    raise ModelError(problem)
                warnings = [*piece.warnings, *filter(None, [ending.cut_prompt])]
                response = replies.final(
                    self.inquiry.request, piece.model_copy(update={"warnings": warnings})
                )
                response.usage_metadata = ending.usage
                yield response

    def _take_searches(self, calling: types.Content) -> str | None:
        """Queues the searches that the model may still make, and gives the first. A bad call ends them."""
        asked = [
            (call.args or {}).get("query")
            for part in calling.parts or ()
            if (call := part.function_call) and call.name == search_tool.name
        ]
        searches = self.inquiry.searches
        usable = (query for query in asked if isinstance(query, str) and query.strip())
        queries = [query for query in dict.fromkeys(usable) if query not in searches][: self._searches_left]
        if not queries:
            self._searches_left = 0
            return None
        self._searches_left -= len(queries)
        self._calls.append(calling)
        searches.update(dict.fromkeys(queries))
        return queries[0]

    def _new_check(self) -> Check:
        request = self.inquiry.request
        check = Check(
            request.wording,
            self.inquiry.evidence,
            mode=request.mode,
            style=request.style,
            encoders=open_base().encoders,
            review=self._reviewer is not None,
        )
        check.write(self._shown_from)
        check.release()
        return check
