"""One call to Gemini, OpenAI or LiteLLM, through ADK's own classes."""

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

import httpx
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.genai import types

from istok.config.errors import Code, ModelError, Notice
from istok.config.metrics import MODEL_CALLS, MODEL_TOKENS
from istok.rag.providers.models import Provider, load_litellm
from istok.rag.providers.network import async_http_client
from istok.rag.providers.retrying import Abilities, Deadline, ProviderError, abilities_of, naming_failures

# Past this a model is going round in circles: the longest report is a tenth of it.
MAX_REPLY_CHARS = 100_000
# No tokenizer joins two words into one token, so their count is the least that a prompt can measure.
_WORD = re.compile(r"[^\W_]+")
# A server that reports fewer prompt tokens than the rules alone take is not counting them.
_FEWEST_TOKENS = 250
_THINKING = re.compile(r"\s*<(think|thinking|thought)>")
_MAY_BECOME_THINKING = re.compile(r"\s*(<[a-z]{0,8})?")
# A tag in backticks is the answer's subject, not the end of the thinking.
_THINKING_TAG = re.compile(r"<(?<!`<)(/?)(?:think|thinking|thought)>")


@dataclass(frozen=True, slots=True)
class Reply:
    """A reply so far. Only the last one of a stream has more than its text."""

    # Without the model's thinking. It grows, unless what it held turns out to have been thinking.
    text: str = ""
    # Why the text stops short, as a warning for the user.
    cut_off: Notice | None = None
    usage: types.GenerateContentResponseUsageMetadata | None = None
    # A warning that the server has read only a part of the request.
    cut_prompt: Notice | None = None
    # The model's whole turn, when it calls a tool. It must go back as it came, with its thought signatures.
    calling: types.Content | None = None


def calls_in(content: types.Content | None) -> list[types.FunctionCall]:
    return [part.function_call for part in (content and content.parts) or () if part.function_call]


def request_text(request: LlmRequest) -> str:
    """All that a model reads of it."""
    parts = [part for content in request.contents for part in content.parts or ()]
    tools = [each for each in request.config.tools or () if isinstance(each, types.Tool)]
    others = [*tools, *(each for part in parts if (each := part.function_call or part.function_response))]
    dumped = [each.model_dump_json(exclude_none=True) for each in others]
    return " ".join([str(request.config.system_instruction or ""), *map(text_of, request.contents), *dumped])


async def model_reply(
    provider: Provider, llm_request: LlmRequest, *, stream: bool, deadline: Deadline
) -> AsyncGenerator[Reply, None]:
    """A request that the server rejects is sent again without the cause. Raises ModelError."""
    known, has_called = abilities_of(provider), len(llm_request.contents) > 1
    wants_tools = bool(llm_request.config.tools or has_called)
    using = replace(known, calls_tools=known.calls_tools and wants_tools, streams=known.streams and stream)
    lacks_tools = lacks_stream = False
    while True:
        started, outcome = False, "failed"
        try:
            async with aclosing(_reply(provider, llm_request, using, deadline)) as replies:
                async for reply in replies:
                    started, known.renames_limit = True, using.renames_limit
                    known.calls_tools &= not lacks_tools
                    known.streams &= not lacks_stream
                    yield reply
            outcome = "answered"
            return
        except ProviderError as error:
            if started or not (simpler := using.after(error, provider)):
                raise
            # A slip of the model's, or trouble with its earlier calls, says nothing of the next question.
            lacks_tools |= bool(error.status) and simpler.calls_tools != using.calls_tools and not has_called
            lacks_stream |= simpler.streams != using.streams and bool(error.status or error.is_unexplained)
            using = simpler
        except (asyncio.CancelledError, GeneratorExit):
            outcome = "cancelled"
            raise
        finally:
            MODEL_CALLS.labels(provider.model, outcome).inc()


async def _reply(
    provider: Provider, llm_request: LlmRequest, using: Abilities, deadline: Deadline
) -> AsyncGenerator[Reply, None]:
    config = types.GenerateContentConfig(
        system_instruction=llm_request.config.system_instruction,
        max_output_tokens=provider.max_output_tokens,
        tools=llm_request.config.tools if using.calls_tools else None,
    )
    # The first message holds every chunk, so the model's own calls and their results can be left out.
    contents = llm_request.contents if using.calls_tools else llm_request.contents[:1]
    request = LlmRequest(model=provider.model, contents=list(contents), config=config)
    # Some servers leave the tools out of their count.
    prompt = f"{config.system_instruction or ''} {text_of(contents[0])}"
    parts: list[types.Part] = []
    last, said, is_streamed = LlmResponse(), "", False
    with naming_failures(provider):
        # Connections belong to one event loop, and callers bring many, so each call has its own.
        async with await asyncio.to_thread(
            async_http_client, provider.timeout, follow_redirects=True
        ) as http:
            model = await asyncio.to_thread(_adk_model, provider, http, using, len(request_text(request)))
            async with aclosing(model.generate_content_async(request, stream=using.streams)) as responses:
                while response := await deadline.wait_for(anext(responses, None), provider):
                    if response.content and not response.partial:
                        parts += response.content.parts or ()
                    if response.finish_reason or response.error_code:
                        last = response
                    # ADK repeats the streamed text in a closing response.
                    if (text := text_of(response.content)) and (response.partial or not is_streamed):
                        said, is_streamed = said + text, bool(response.partial)
                        if using.streams and (so_far := without_thinking(said, using.thinks_untagged)):
                            yield Reply(so_far)
                    if len(said) > MAX_REPLY_CHARS and len(without_thinking(said)) > MAX_REPLY_CHARS:
                        last = LlmResponse(finish_reason=types.FinishReason.MAX_TOKENS)
                        break
    # Text that awaits a closing tag is still thinking if the limit came first.
    is_cut = last.finish_reason == types.FinishReason.MAX_TOKENS
    text = without_thinking(said, using.thinks_untagged and is_cut)
    if (tag := _THINKING_TAG.search(said)) and tag[1]:
        abilities_of(provider).thinks_untagged = True
    calls = calls_in(calling := types.Content(role="model", parts=parts))
    for call in calls:
        # ADK makes these up for a stream's calls, and Gemini would not know them.
        if (call.id or "").startswith("adk-"):
            call.id = None
    cut_off = _cut_off(provider, last, has_content=bool(text.strip() or calls), stream=using.streams)
    usage = last.usage_metadata or types.GenerateContentResponseUsageMetadata()
    read = usage.prompt_token_count or 0
    # Only the total holds the thinking once with every provider.
    written = max((usage.total_token_count or 0) - read, usage.candidates_token_count or 0)
    MODEL_TOKENS.labels(provider.model, "input").inc(read)
    MODEL_TOKENS.labels(provider.model, "output").inc(written)
    cut_prompt = _cut_prompt(provider, prompt, read)
    yield Reply(text, cut_off, last.usage_metadata, cut_prompt, calling if calls else None)


def without_thinking(reply: str, awaits_closing: bool = False) -> str:
    """Local reasoning models put their thinking at the head of the reply itself.

    Some chat templates open `<think>` in the prompt, so that the reply has the closing tag alone. Until that
    tag, thinking cannot be told from an answer: `awaits_closing` holds the text back for it.
    """
    if opening := _THINKING.match(reply):
        return reply.partition(f"</{opening[1]}>")[2].lstrip()
    if tag := _THINKING_TAG.search(reply):
        # With an opening tag further on, the reply speaks of these tags.
        return reply[tag.end() :].lstrip() if tag[1] else reply
    return "" if awaits_closing or _MAY_BECOME_THINKING.fullmatch(reply) else reply


def _adk_model(provider: Provider, http: httpx.AsyncClient, using: Abilities, prompt_chars: int) -> BaseLlm:
    """Imports only the SDK that is used. None of them may retry, since Istok counts the attempts itself."""
    if provider.kind == "gemini":
        from google import genai
        from google.adk.models.google_llm import Gemini

        return Gemini(model=provider.model, client=genai.Client(**provider.gemini_options(http)))
    if provider.kind == "openai":
        from google.adk.integrations.openai import OpenAILlm

        from istok.agents.openai_client import OpenAIClient

        client = OpenAIClient(**provider.openai_options(http))
        client.sends_limit, client.renames_limit = bool(provider.max_output_tokens), using.renames_limit
        return OpenAILlm(model=provider.model, client=client)
    load_litellm(provider)
    from google.adk.models.lite_llm import LiteLlm

    return LiteLlm(model=provider.model, **provider.litellm_options(prompt_chars))


def text_of(content: types.Content | None) -> str:
    return "".join(part.text or "" for part in (content and content.parts) or () if not part.thought)


def _cut_off(provider: Provider, last: LlmResponse, *, has_content: bool, stream: bool) -> Notice | None:
    """The warning for a reply that stops short. A reply with nothing in it is a failure."""
    reason = last.finish_reason or last.error_code
    name = getattr(reason, "name", reason)
    if name == "MAX_TOKENS":
        problem = Code.REPLY_TOO_LONG(
            f"The reply of {provider} was cut off at the output limit. "
            "Raise ISTOK_MAX_OUTPUT_TOKENS or ask a narrower question."
        )
    elif name is None and stream and has_content:
        raise ModelError(f"{provider} closed the connection in mid-reply. Ask again.", temporary=True)
    elif name not in (None, "STOP", "OTHER", "FINISH_REASON_UNSPECIFIED"):
        problem = Code.REPLY_BLOCKED(
            f"{provider} blocked the reply ({name}). Reword the question or change {provider.model_setting}."
        )
    elif has_content:
        return None
    else:
        problem = Code.REPLY_EMPTY(
            f"{provider} sent an empty reply. Ask again, or change {provider.model_setting}."
        )
        # To an SDK, a server that ignores `stream`, or a web page, is a stream with no events.
        raise ProviderError(problem, said="empty stream" if stream else "", is_unexplained=name is None)
    if not has_content:
        raise ProviderError(problem, said=str(name))
    return problem


def _cut_prompt(provider: Provider, prompt: str, read: int) -> Notice | None:
    """Past its window, Ollama drops a prompt's start or its first messages. Only its count shows that."""
    # The count stops at the window, a power of two, give or take the tokens that are always kept.
    # A whole request may well count 1,024 or 2,048, and a window so small loses enough words to show.
    may_be_local = provider.address or provider.kind == "litellm"
    fills_a_window = may_be_local and any(abs(read - 2**power) <= 3 for power in range(12, 15))
    if read < _FEWEST_TOKENS or read >= (len(prompt) / 2 if fills_a_window else len(_WORD.findall(prompt))):
        return None
    return Code.PROMPT_CUT(
        f"{provider} read only {read} tokens of a request of {len(prompt)} characters: its context window is "
        "too small. Give it 16,384 tokens or more: for Ollama, set OLLAMA_CONTEXT_LENGTH on the server, or "
        "ISTOK_MODEL=ollama_chat/<model> here."
    )
