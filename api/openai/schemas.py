"""The bodies of OpenAI's Chat Completions protocol. Fields that are not named here are ignored."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from istok.rag.values import Mode

MODELS: dict[str, Mode] = {"istok": "rag", "istok-search": "search", "istok-analysis": "analysis"}
MAX_MESSAGES = 10_000

_UNLESS_NONE = Field(exclude_if=lambda value: value is None)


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


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class CompletionRequest(BaseModel):
    # The route checks it, since clients expect a 404 for an unknown model.
    model: str = Field(json_schema_extra={"enum": [*MODELS]})
    messages: list[ChatMessage] = Field(min_length=1, max_length=MAX_MESSAGES, fail_fast=True)
    stream: bool | None = None
    stream_options: StreamOptions | None = None


class UrlCitation(BaseModel):
    url: str
    title: str
    start_index: int
    end_index: int


class Annotation(BaseModel):
    type: Literal["url_citation"] = "url_citation"
    url_citation: UrlCitation


class AssistantMessage(BaseModel):
    """A whole message, or the next part of a streamed one."""

    role: Annotated[Literal["assistant"] | None, _UNLESS_NONE] = None
    content: Annotated[str | None, _UNLESS_NONE] = None
    annotations: Annotated[list[Annotation] | None, _UNLESS_NONE] = None


class Usage(BaseModel):
    """Always zero: the tokens that Istok spends are not those of the client's messages."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    total_tokens: int = 0


class Choice(BaseModel):
    index: int = 0
    message: AssistantMessage
    finish_reason: Literal["stop"] = "stop"


class ChunkChoice(BaseModel):
    index: int = 0
    delta: AssistantMessage
    finish_reason: Literal["stop"] | None = None


class Completion(BaseModel):
    id: str
    object: Literal["chat.completion"] = "chat.completion"
    created: int
    model: str
    choices: list[Choice]
    usage: Usage = Usage()


class CompletionChunk(BaseModel):
    id: str
    object: Literal["chat.completion.chunk"] = "chat.completion.chunk"
    created: int
    model: str
    choices: list[ChunkChoice]
    usage: Usage | None = None


class ModelEntry(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "istok"


class ModelList(BaseModel):
    object: Literal["list"] = "list"
    data: list[ModelEntry]
