"""One call to Gemini, OpenAI or LiteLLM through ADK's own model classes, as plain text and how it ended."""

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

import httpx
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.genai import types

from istok.config.environment import current_settings
from istok.config.errors import ModelError
from istok.rag.providers.models import Provider, http_options, load_litellm
from istok.rag.providers.retrying import naming_failures

_THINKING = re.compile(r"\s*<(think|thinking|thought)>")
_TOKEN_LIMIT = "Raise ISTOK_MAX_OUTPUT_TOKENS or ask a narrower question."


@dataclass(frozen=True, slots=True)
class Ending:
    # Why the text stops short, as a warning for the user; empty when it is whole.
    cut_off: str = ""
    usage: types.GenerateContentResponseUsageMetadata | None = None


async def model_reply(
    provider: Provider, llm_request: LlmRequest, *, stream: bool
) -> AsyncGenerator[str | Ending, None]:
    """The reply's text as it comes, without the model's thinking, and then its Ending. Raises ModelError."""
    settings = current_settings()
    config = types.GenerateContentConfig(
        system_instruction=llm_request.config.system_instruction,
        max_output_tokens=settings.ISTOK_MAX_OUTPUT_TOKENS,
    )
    request = LlmRequest(model=provider.model, contents=list(llm_request.contents), config=config)
    streamed = whole = given = ""
    last = LlmResponse()
    with naming_failures(provider):
        # Connections belong to one event loop, and callers bring many, so each call has its own.
        async with await asyncio.to_thread(lambda: httpx.AsyncClient(**http_options())) as http:
            model = await asyncio.to_thread(_adk_model, provider, http)
            async with aclosing(model.generate_content_async(request, stream=stream)) as responses:
                while True:
                    async with asyncio.timeout(settings.ISTOK_MODEL_TIMEOUT):
                        response = await anext(responses, None)
                    if response is None:
                        break
                    # ADK repeats the streamed text in a closing response.
                    if response.partial:
                        streamed += _text(response)
                    else:
                        whole += _text(response)
                    if response.finish_reason or response.error_code:
                        last = response
                    if new := _after_thinking(streamed or whole)[len(given) :]:
                        given += new
                        yield new
    yield Ending(_cut_off(provider, last, has_text=bool(given.strip()), stream=stream), last.usage_metadata)


def _adk_model(provider: Provider, http: httpx.AsyncClient) -> BaseLlm:
    """Imports only the SDK that is used. None of them may retry, since Istok counts the attempts itself."""
    if provider.kind == "gemini":
        from google import genai
        from google.adk.models.google_llm import Gemini

        return Gemini(model=provider.model, client=genai.Client(**provider.gemini_options(http)))
    if provider.kind == "openai":
        from google.adk.integrations.openai import OpenAILlm

        from istok.agents.openai_client import OpenAIClient

        return OpenAILlm(model=provider.model, client=OpenAIClient(**provider.openai_options(http)))
    load_litellm()
    from google.adk.models.lite_llm import LiteLlm

    return LiteLlm(model=provider.model, **provider.litellm_options())


def _text(response: LlmResponse) -> str:
    parts = (response.content and response.content.parts) or ()
    return "".join(part.text or "" for part in parts if not part.thought)


def _after_thinking(text: str) -> str:
    """Local reasoning models put their thinking at the head of the reply itself, between tags."""
    if opening := _THINKING.match(text):
        return text.partition(f"</{opening[1]}>")[2].lstrip()
    return "" if re.fullmatch(r"\s*(<[a-z]{0,8})?", text) else text


def _cut_off(provider: Provider, last: LlmResponse, *, has_text: bool, stream: bool) -> str:
    """The warning for a reply that stops short. A reply with no text at all is a failure."""
    reason = last.finish_reason or last.error_code
    name = getattr(reason, "name", reason)
    if name == "MAX_TOKENS":
        problem = f"The reply of {provider} was cut off at the output limit. {_TOKEN_LIMIT}"
    elif name is None and stream and has_text:
        raise ModelError(f"{provider} closed the connection in mid-reply. Ask again.", temporary=True)
    elif name not in (None, "STOP", "OTHER", "FINISH_REASON_UNSPECIFIED"):
        problem = (
            f"{provider} blocked the reply ({name}). Reword the question or change {provider.model_setting}."
        )
    elif has_text:
        return ""
    else:
        problem = f"{provider} sent an empty reply. Ask again, or change {provider.model_setting}."
    if not has_text:
        raise ModelError(problem)
    return problem
