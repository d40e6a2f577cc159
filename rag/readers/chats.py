"""What the readers of chats share, and JSON Lines of messages: the form for any other messenger."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, TypeAdapter

from istok.rag.chunking.chat import Message, chat_sections
from istok.rag.chunking.packing import pack
from istok.rag.readers.reading import Reading

# Gives the text of an export's file by its path, or "" for one that is no text or is too large.
Load = Callable[[str], str]
_DATE = TypeAdapter(datetime)
_SAMPLE_LINES = 50
_NAMED_LINES = 10
_ARRAY_OF_TEXTS = re.compile(r'\s*\[\s*\{.{0,2000}?"text"', re.DOTALL)


class _Record(BaseModel, coerce_numbers_to_str=True):
    id: str = Field(validation_alias=AliasChoices("id", "message_id"), min_length=1)
    author: str | None = Field(validation_alias=AliasChoices("author", "from", "user"))
    text: str | None
    date: str | None = Field(None, validation_alias=AliasChoices("date", "timestamp", "ts"))
    reply_to: str | None = Field(None, validation_alias=AliasChoices("reply_to", "reply_to_message_id"))
    chat: str | None = Field(None, validation_alias=AliasChoices("chat", "channel"))


def read_chats(
    chats: Mapping[str, Sequence[Message]], notes: Sequence[str], private: Collection[str]
) -> Reading:
    # Sections come chat by chat, one for each topic.
    owners = (name for name, messages in chats.items() for _ in {message.topic for message in messages})
    sections = list(zip(owners, chat_sections(chats), strict=True))
    places = {line.place for name, section in sections if name in private for line in section.lines}
    return Reading(pack(section for _, section in sections), tuple(notes), private_places=frozenset(places))


def read_chat_lines(text: str) -> Reading | None:
    """None when most of the first lines are not messages. The same messages may come as one JSON array."""
    with suppress(ValueError, RecursionError):
        if _ARRAY_OF_TEXTS.match(text) and all(
            map(_record, items := list(map(json.dumps, json.loads(text))))
        ):
            text = "\n".join(items)
    sample = [_record(line) for line in text.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES] if line.strip()]
    if not sample or 2 * sample.count(None) > len(sample):
        return None
    chats, unread = defaultdict[str, list[Message]](list), []
    for number, line in enumerate(text.split("\n"), 1):
        if record := _record(line):
            chats[record.chat or ""].append(_message(record))
        elif line.strip():
            unread.append(str(number))
    more = f" and {len(unread) - _NAMED_LINES} more" if len(unread) > _NAMED_LINES else ""
    note = 'lines left out because they are not JSON with "id", "author" and "text": '
    return read_chats(in_order(chats), [note + ", ".join(unread[:_NAMED_LINES]) + more] if unread else [], ())


def _record(line: str) -> _Record | None:
    with suppress(ValueError, RecursionError):
        return _Record.model_validate(json.loads(line.rstrip(", \t"), strict=False))
    return None


def _message(record: _Record) -> Message:
    author, date = record.author or "unknown", None
    try:
        date = date_of(record.date) if record.date else None
    except ValueError:
        # Whether 01/02/2024 is in January or February cannot be known, so it is shown as written.
        author = f"{record.date} {author}"
    return Message(record.id, author, date, record.text or "", record.reply_to)


def date_of(stamp: object) -> datetime:
    """Of ISO 8601, or of Unix time in seconds or milliseconds. Raises ValueError."""
    return _DATE.validate_python(stamp).replace(tzinfo=None)


def in_order(chats: Mapping[str, list[Message]]) -> dict[str, list[Message]]:
    """Messengers' APIs often give the newest first. A chat with an undated message stays as it is."""
    return {
        name: sorted(chat, key=lambda m: m.date or datetime.min) if all(m.date for m in chat) else chat
        for name, chat in chats.items()
    }


def composed(name: str) -> str:
    """macOS writes й and ё in a file's name as two characters, and an export's lists as one."""
    return unicodedata.normalize("NFC", str(name))


def cards(node: Any) -> Iterator[str]:
    """The text of the cards that apps and webhooks post, which Mattermost writes as Slack does."""
    if isinstance(node, list):
        for item in node:
            yield from cards(item)
    elif isinstance(node, dict) and node.get("title") and "value" in node:
        yield f"{node['title']}: {node['value']}"
    elif isinstance(node, dict):
        for part in ("pretext", "title", "text", "fields", "elements", "blocks"):
            yield from cards(node.get(part))
    elif isinstance(node, str):
        yield node
