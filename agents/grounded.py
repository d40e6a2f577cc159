"""An answer's one model call. The check sits inside it, so ADK's events and traces hold checked text only."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Literal

from google.adk.agents import LlmAgent
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from pydantic import Field, InstanceOf

from istok.agents import replies
from istok.agents.models import Ending, model_reply
from istok.config.environment import current_settings
from istok.config.errors import IstokError, ModelError
from istok.rag.answers.check.stream import CheckedAnswer
from istok.rag.base import open_base
from istok.rag.providers.models import Provider, chat_provider
from istok.rag.providers.retrying import async_attempts
from istok.rag.values import Evidence
from istok.tools.state import OUTCOME, REQUEST, Request


class NoModel(BaseLlm):
    """For steps that code takes alone. An agent left without a model would get ADK's default Gemini."""

    model: str = "none"

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        yield replies.failure(ModelError("No model is configured: set GOOGLE_API_KEY or OPENAI_API_KEY."))


class CheckedModel(BaseLlm):
    """The configured model for one turn, with the retries before it and the check behind it."""

    provider: InstanceOf[Provider] = Field(exclude=True)
    request: InstanceOf[Request] = Field(exclude=True)
    evidence: InstanceOf[Evidence] = Field(exclude=True)

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        try:
            async for attempt in async_attempts():
                with attempt:
                    async with aclosing(self._attempt(llm_request, stream)) as responses:
                        async for response in responses:
                            yield response
        except IstokError as error:
            yield replies.failure(error)

    async def _attempt(self, llm_request: LlmRequest, stream: bool) -> AsyncGenerator[LlmResponse, None]:
        checker = await asyncio.to_thread(self._checker)
        ending = Ending()
        shown = False
        try:
            async with aclosing(model_reply(self.provider, llm_request, stream=stream)) as pieces:
                async for piece in pieces:
                    if isinstance(piece, Ending):
                        ending = piece
                    elif (checked := await asyncio.to_thread(checker.feed, piece)) and stream:
                        shown = True
                        yield replies.text(checked, partial=True)
        except ModelError as error:
            if not shown:
                raise
            # A second attempt would word things anew, and what has been read cannot be taken back.
            ending = Ending(cut_off=f"The answer broke off. {error}")
        answer = await asyncio.to_thread(
            checker.finish, cut_off=bool(ending.cut_off), warnings=[ending.cut_off] if ending.cut_off else []
        )
        if ending.cut_off and not answer.found:
            # The model never finished, so nobody can say that the sources are silent.
            raise ModelError(ending.cut_off)
        response = replies.final(self.request, answer)
        response.usage_metadata = ending.usage
        yield response

    def _checker(self) -> CheckedAnswer:
        return CheckedAnswer(
            self.request.wording,
            self.evidence,
            mode=self.request.mode,
            style=self.request.style,
            encoders=open_base().encoders,
            model=self.model,
        )


class GroundedAgent(LlmAgent):
    """An agent whose model is chosen from the settings at each turn, and only once there is evidence."""

    model: str | BaseLlm = Field(default_factory=NoModel)
    include_contents: Literal["default", "none"] = "none"
    # Otherwise the next message would stay with this agent, and `/search` would reach a model.
    disallow_transfer_to_parent: bool = True
    disallow_transfer_to_peers: bool = True

    async def canonical_model_async(self, ctx: ReadonlyContext) -> BaseLlm:
        evidence = ctx.state.get(OUTCOME)
        if isinstance(evidence, Evidence) and (provider := chat_provider(current_settings())):
            return CheckedModel(
                model=provider.model, provider=provider, request=ctx.state[REQUEST], evidence=evidence
            )
        return self.canonical_model
