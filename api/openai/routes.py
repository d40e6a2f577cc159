"""Istok as a model, for programs that speak OpenAI's Chat Completions protocol. Nothing here is stored.

Chat front ends also send requests of their own, and wrap a user's question. Those are fixed templates: each
is known by its frame, and never by a phrase somewhere in the text.
"""

import json
import re
import time
import uuid
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Request
from openai.pagination import SyncPage
from openai.types import Model
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.chat.chat_completion_message import Annotation, AnnotationURLCitation
from pydantic import BaseModel, Field

from istok.agents.asking import stream_answer
from istok.agents.history import for_model
from istok.api.auth.access import CurrentCaller
from istok.api.http import EventStream, OpenAIFailure, Workload, event, failures, while_client_waits
from istok.config.errors import Code, UsageError, Wording
from istok.config.logs import log_details
from istok.rag.answers.check.draft import read_draft
from istok.rag.answers.markup import code_span, inert, printable
from istok.rag.answers.wording import SOURCE_LIST, WORDING, check_note, remarks_on, warnings_of
from istok.rag.limits import MAX_QUESTION_CHARS
from istok.rag.retrieval.query import checked_question
from istok.rag.store.access.callers import Caller
from istok.rag.text.language import Language, language_of
from istok.rag.understanding.routes import split_sources
from istok.rag.values import Answer, Mode, Turn

_TITLE_CHARS = 50

# Open WebUI: instructions that show the JSON wanted, then the chat, and for autocompletion the typed text.
_TASK = re.compile(
    r"### Task:\n(?>(?P<instructions>.*?)\n<chat_history>\n)(?P<chat>.*)"
    r"(?:</chat_history>|</text>\s*#### Output:)",
    re.DOTALL,
)
_JSON_KEY = re.compile(r'\{\s*"(\w+)":')
# Without a model there is nothing to suggest, and each of these is the front end's own way to say so.
_NOTHING: dict[str, object] = {"tags": [], "follow_ups": [], "queries": [], "text": "", "prompt": ""}

# Open WebUI's system message when it asks which of its tools to run.
_TOOL_CHOICE = re.compile(r'Available Tools: .*"tool_calls": \[\]', re.DOTALL)
_LIBRECHAT_TITLE = re.compile(
    r"Provide a concise, 5-word-or-less title for the conversation, [^\n]*\n\nConversation:\n(?=User: )"
)
_CONTINUE_TITLE = re.compile(r"Given the following\.\.\. please reply with a title for the chat [^\n]*\n\n")
_USER_LINE = re.compile(r"^(?:USER|User): (.*)", re.MULTILINE)

# Open WebUI puts an attached file's name, or passages of it, before the question.
_ATTACHED = re.compile(
    r"(?:### Task:\nRespond to the user query using the provided context.*\n</context>\s*"
    r"|<attached_files>\n.*?\n</attached_files>\s*){0,2}",
    re.DOTALL,
)
# Continue fences each attached file and selection under its path, and most often joins all into one string.
_FENCED_FILE = re.compile(r"^(?=`{3,}[^`\n./(]*[./(][^`\n]*$)", re.MULTILINE)
# A file may hold fences of its own, so its end is the last one.
_UP_TO_LAST_FENCE = re.compile(r"\A`{3}.*^`{3,}\r?$", re.MULTILINE | re.DOTALL)
# Outside code, an answer has no backticks and no bracketed numbers but its markers (see `markup`).
_CODE_OR_MARKER = re.compile(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)|\[([0-9]+)\]", re.DOTALL)
# Markdown reads none of these in a link's address.
_INERT = "%/:?#=&@+,"
# The pieces of the assistant's message, as a stream's deltas have them.
Parts = AsyncGenerator[dict[str, Any], None]

_MODELS: dict[str, Mode] = {"istok": "rag", "istok-search": "search", "istok-analysis": "analysis"}
_MAX_MESSAGES = 10_000
# The tokens that Istok spends are not those of the client's messages.
_USAGE = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}

router = APIRouter(prefix="/v1", tags=["openai"], responses=failures(OpenAIFailure))


class ContentPart(BaseModel):
    type: str
    text: str | None = None


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | Annotated[list[ContentPart], Field(fail_fast=True)] | None = None

    @property
    def text(self) -> str:
        parts = [part.text for part in self.content] if isinstance(self.content, list) else [self.content]
        return "\n".join(filter(None, parts))

    @property
    def has_attachments(self) -> bool:
        return isinstance(self.content, list) and any(part.text is None for part in self.content)


def side_reply(messages: Sequence[ChatMessage]) -> str | None:
    """The reply to a front end's own request, such as for a chat's title. None for anything else."""
    said = [message for message in messages if message.role not in ("system", "developer")]
    if len(said) != 1:
        return None
    text = said[0].text.strip()
    if (task := _TASK.fullmatch(text)) and (key := _JSON_KEY.search(task["instructions"])):
        replies = {"title": _chat_title(task["chat"]), **_NOTHING}
        return json.dumps({key[1]: replies[key[1]]}, ensure_ascii=False) if key[1] in replies else None
    if opening := _LIBRECHAT_TITLE.match(text):
        return _chat_title(text[opening.end() :])
    if opening := _CONTINUE_TITLE.match(text):
        # It sends the answer and not the question.
        claims = read_draft(text[opening.end() :][:MAX_QUESTION_CHARS])
        return _title(next((claim.text for claim in claims if claim.form == "sentence"), ""))
    if _TOOL_CHOICE.match(messages[0].text) and text.startswith(("History:\n", "Query: ")):
        return json.dumps({"tool_calls": []})
    return None


def own_words(message: ChatMessage) -> tuple[str, bool]:
    """What the user typed, and whether something was attached to it."""
    text = message.text
    first, *files = _FENCED_FILE.split(_ATTACHED.sub("", text, count=1))
    # A file such as Makefile is fenced just as pasted code is, and only its length gives it away.
    first = _UP_TO_LAST_FENCE.sub("", first) if len(first) > MAX_QUESTION_CHARS else first
    typed = first + "".join(_UP_TO_LAST_FENCE.sub("", file) for file in files)
    return typed, typed != text or message.has_attachments


def _chat_title(chat: str) -> str:
    return _title(asked[1] if (asked := _USER_LINE.search(chat)) else "")


def _title(text: str) -> str:
    line = " ".join(printable(text[: 10 * _TITLE_CHARS]).split()) or "Istok"
    return line if len(line) <= _TITLE_CHARS else f"{line[: _TITLE_CHARS - 1]}…"


class LinkedText:
    """Markers are renumbered from 1 as they appear, since Open WebUI reads `[n]` as the n-th annotation."""

    def __init__(self, language: Language) -> None:
        self._language = language
        self._numbers: dict[int, int] = {}
        self._length = 0

    def add(self, piece: str) -> str:
        """The text to send for the next piece of an answer. A piece never ends within a statement."""
        text = _CODE_OR_MARKER.sub(
            lambda found: f"[{self._number(int(found[2]))}]" if found[2] else found[0],
            SOURCE_LIST.split(piece, maxsplit=1)[0],
        )
        self._length += len(text)
        return text

    def finish(self, answer: Answer, notices: Sequence[Wording]) -> tuple[str, list[Annotation]]:
        """What follows the last piece: the kind of check, the source list and the warnings."""
        wording = WORDING[self._language]
        text = f"\n\n_{note}_" if (note := check_note(answer, self._language)) else ""
        text += "".join(f"\n\n{remark}" for remark in remarks_on(answer, self._language) if answer.found)
        text += f"\n\n**{wording.sources}**" if answer.citations else ""
        links: dict[str, AnnotationURLCitation] = {}
        for cited in sorted(answer.citations, key=lambda cited: self._number(cited.n)):
            n, url = self._number(cited.n), quote(cited.url or cited.uri, safe=_INERT)
            if url in links:
                # Open WebUI would merge the two. Browsers ignore what follows `:~:` in a fragment.
                url += f"{'' if '#' in url else '#'}:~:cite={n}"
            text += f"\n\n[{n}] "
            start = self._length + len(text)
            text += f"[{code_span(cited.uri)}]({url})"
            end = self._length + len(text)
            # A front end shows the title in place of the number, so the locator must tell passages apart.
            title = cited.source + "".join(cited.uri.partition("#")[1:])
            links[url] = AnnotationURLCitation(url=url, title=title, start_index=start, end_index=end)
        for notice in dict.fromkeys((*notices, *warnings_of(answer))):
            text += f"\n\n{wording.warning}: {inert(notice.text(self._language))}"
        return text, [Annotation(type="url_citation", url_citation=link) for link in links.values()]

    def _number(self, n: int) -> int:
        return self._numbers.setdefault(n, len(self._numbers) + 1)


class CompletionRequest(BaseModel):
    # The route checks it, since clients expect a 404 for an unknown model.
    model: str = Field(json_schema_extra={"enum": [*_MODELS]})
    messages: list[ChatMessage] = Field(min_length=1, max_length=_MAX_MESSAGES, fail_fast=True)
    stream: bool | None = None
    stream_options: dict[str, Any] | None = None


@router.get("/models", response_model_exclude_none=True)
async def list_models(caller: CurrentCaller) -> SyncPage[Model]:
    """`istok` answers, `istok-search` lists passages, and `istok-analysis` writes a report."""
    return SyncPage(object="list", data=[await read_model(caller, model) for model in _MODELS])


@router.get("/models/{model}", response_model_exclude_none=True)
async def read_model(_: CurrentCaller, model: str) -> Model:
    if model not in _MODELS:
        raise HTTPException(404, f"There is no model {model[:100]!r}. Choose one of {', '.join(_MODELS)}.")
    return Model(id=model, object="model", created=0, owned_by="istok")


@router.post(
    "/chat/completions",
    response_model=ChatCompletion,
    response_model_exclude_unset=True,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def complete_chat(request: Request, caller: CurrentCaller, body: CompletionRequest) -> object:
    """Answer the last user message. System messages, tools and sampling parameters are ignored."""
    model = await read_model(caller, body.model)
    parts = _reply(body, caller, request.app.state.workload)
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": model.id}
    if body.stream:
        with_usage = bool((body.stream_options or {}).get("include_usage"))
        return EventStream(_chunks(parts, head, with_usage), is_openai=True)
    return await while_client_waits(_whole(parts, head), request)


async def _reply(body: CompletionRequest, caller: Caller, workload: Workload) -> Parts:
    if (reply := side_reply(body.messages)) is not None:
        yield {"content": reply}
        return
    history, message = _conversation(body.messages)
    typed, attached = own_words(message)
    if attached and not typed.strip():
        raise UsageError(Code.ATTACHMENTS())
    question, sources = split_sources(checked_question(typed))
    options: dict[str, Any] = {"mode": _MODELS[body.model], "stream": bool(body.stream), "history": history}
    pieces = stream_answer(question, sources=sources, user_id=caller.user, allowed=caller.limit, **options)
    text = LinkedText(language_of(question))
    with workload.admit(caller):
        async with aclosing(pieces):
            async for piece in pieces:
                if isinstance(piece, str):
                    yield {"content": text.add(piece)}
                elif isinstance(piece, Answer):
                    log_details(piece.raised)
                    ending, annotations = text.finish(piece, [Code.ATTACHMENTS().wording] * attached)
                    yield {"content": ending, "annotations": annotations}


def _conversation(messages: Sequence[ChatMessage]) -> tuple[list[Turn], ChatMessage]:
    """The history and the question. What system, developer and tool messages say goes no further."""
    said = [message for message in messages if message.role in ("user", "assistant")]
    if not said or said[-1].role != "user":
        raise UsageError("The conversation must end with a user's message: Istok cannot continue an answer.")
    turns = [
        Turn("user", own_words(message)[0]) if message.role == "user" else Turn("assistant", message.text)
        for message in said[:-1]
    ]
    return for_model(turns), said[-1]


async def _whole(parts: Parts, head: dict[str, Any]) -> object:
    given = [part async for part in parts]
    content, annotations = "".join(part["content"] for part in given), given[-1].get("annotations", [])
    message = {"role": "assistant", "content": content, "annotations": annotations}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return head | {"object": "chat.completion", "choices": [choice], "usage": _USAGE}


async def _chunks(parts: Parts, head: dict[str, Any], with_usage: bool) -> AsyncGenerator[bytes, None]:
    def chunk(*deltas: dict[str, Any], finish: str | None = None, usage: object = None) -> bytes:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish} for delta in deltas]
        fields = head | {"object": "chat.completion.chunk", "choices": choices, "usage": usage}
        return event(ChatCompletionChunk.model_validate(fields).to_json(indent=None))

    opening = {"role": "assistant"}
    async with aclosing(parts):
        async for part in parts:
            yield chunk(opening | part)
            opening = {}
    yield chunk({}, finish="stop")
    if with_usage:
        yield chunk(usage=_USAGE)
    yield event("[DONE]")
