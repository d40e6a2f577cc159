"""Chat history as JSON Lines, one message a line: the form to convert any messenger's export into."""

import json
import re
from collections import defaultdict
from dataclasses import replace
from typing import Annotated

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from istok.rag.chunking.chat import Message, chat_sections
from istok.rag.chunking.packing import pack
from istok.rag.readers.chats import date_of, in_order
from istok.rag.readers.reading import Reading

_SAMPLE_LINES = 50
_NAMED_LINES = 10
_ARRAY_OF_TEXTS = re.compile(r'\s*\[\s*\{.{0,2000}?"text"', re.DOTALL)


class _Record(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Annotated[str, Field(validation_alias=AliasChoices("id", "message_id"), min_length=1)]
    author: Annotated[str | None, Field(validation_alias=AliasChoices("author", "from", "user"))]
    text: str | None
    date: Annotated[str | None, Field(validation_alias=AliasChoices("date", "timestamp", "ts"))] = None
    reply_to: Annotated[
        str | None, Field(validation_alias=AliasChoices("reply_to", "reply_to_message_id"))
    ] = None
    chat: Annotated[str | None, Field(validation_alias=AliasChoices("chat", "channel"))] = None


def read_chat_lines(text: str) -> Reading | None:
    """None when most of the first lines are not messages."""
    text = _array_as_lines(text) or text
    sample = [_record(line) for line in text.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES] if line.strip()]
    if not sample or 2 * sample.count(None) > len(sample):
        return None
    chats: dict[str, list[Message]] = defaultdict(list)
    unread = []
    for number, line in enumerate(text.split("\n"), 1):
        if record := _record(line):
            chats[record.chat or ""].append(_message(record))
        elif line.strip():
            unread.append(number)
    sections = chat_sections(in_order(chats))
    return Reading(pack(sections), (_unread_note(unread),) if unread else ())


def _array_as_lines(text: str) -> str | None:
    """The same messages may come as one JSON array."""
    if not _ARRAY_OF_TEXTS.match(text):
        return None
    try:
        items = json.loads(text)
    except (ValueError, RecursionError):
        return None
    lines = [json.dumps(item) for item in items]
    return "\n".join(lines) if all(map(_record, lines)) else None


def _record(line: str) -> _Record | None:
    try:
        return _Record.model_validate(json.loads(line.rstrip(", \t"), strict=False))
    except (ValueError, RecursionError):
        return None


def _message(record: _Record) -> Message:
    message = Message(record.id, record.author or "unknown", None, record.text or "", record.reply_to)
    if not record.date:
        return message
    try:
        return replace(message, date=date_of(record.date))
    except ValidationError:
        # Whether 01/02/2024 is in January or February cannot be known, so it is shown as written.
        return replace(message, author=f"{record.date} {message.author}")


def _unread_note(numbers: list[int]) -> str:
    named = ", ".join(map(str, numbers[:_NAMED_LINES]))
    more = f" and {len(numbers) - _NAMED_LINES} more" if len(numbers) > _NAMED_LINES else ""
    return f'lines left out because they are not JSON with "id", "author" and "text": {named}{more}'
