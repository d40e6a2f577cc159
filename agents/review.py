"""The review call: a model judges every claim of a draft at once, and the check verifies what it says."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from google.adk.models.llm_request import LlmRequest
from google.genai import types

from istok.agents import prompts
from istok.agents.models import model_reply
from istok.config import Settings
from istok.config.errors import IstokError, ModelError
from istok.config.logs import redact
from istok.rag.answers.check.checking import Check
from istok.rag.providers.models import Provider, chat_provider, provider_for
from istok.rag.providers.retrying import Deadline, async_attempts
from istok.rag.values import Answer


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
        request = LlmRequest(
            contents=[types.Content(role="user", parts=[types.Part(text=review.request)])],
            config=types.GenerateContentConfig(
                system_instruction=prompts.reviewing(review.has_derived_names)
            ),
        )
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
