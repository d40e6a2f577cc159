"""Chat messages into chunks, and JSON Lines of messages: the form for any other messenger.

A reply follows what it answers, and cuts fall in the pauses.
"""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from more_itertools import map_reduce
from pydantic import AliasChoices, BaseModel, Field, TypeAdapter

from istok.rag.chunking import cuts
from istok.rag.chunking.packing import Line, Section, keep_whole, pack
from istok.rag.readers.reading import Reading
from istok.rag.uris import encode

# An author's next message within this time goes on with the same thought.
_AFTERTHOUGHT_SECONDS = 180
# The cost of a cut after a pause of at least so many seconds. A night's pause invites one.
_PAUSE_COSTS = ((8 * 3600, -60), (3600, 0), (600, 40))
_NO_PAUSE_COST = 100
_THREAD_COST = 450

# Gives the text of an export's file by its path, or "" for one that is no text or is too large.
Load = Callable[[str], str]
_DATE = TypeAdapter(datetime)
_SAMPLE_LINES = 50
_NAMED_LINES = 10
_ARRAY_OF_TEXTS = re.compile(r'\s*\[\s*\{.{0,2000}?"text"', re.DOTALL)


@dataclass(frozen=True, slots=True)
class Message:
    id: str
    author: str
    # As the chat shows it, with no time zone.
    date: datetime | None
    text: str
    reply_to: str | None = None
    topic: str = ""


def chat_sections(chats: Mapping[str, Sequence[Message]]) -> Iterator[Section]:
    """A section for each topic of each chat. Chats come by name, their messages in the order of writing."""
    uses = Counter(number for messages in chats.values() for number in {message.id for message in messages})
    labels = _labels(chats)
    for name, messages in chats.items():
        # Each chat may number its messages from 1, and a citation must still name one message.
        suffixes = {message.id: f"_in_{labels[name]}" * (uses[message.id] > 1) for message in messages}
        for topic, own in map_reduce(messages, lambda message: message.topic).items():
            yield Section(_topic_lines(own, suffixes), " > ".join(filter(None, (name, topic))), "chat")


def _labels(names: Iterable[str]) -> dict[str, str]:
    """For each chat's name, a word that reads well in a uri and that no other chat has."""
    owners: dict[str, str] = {}
    for number, name in enumerate(names, 1):
        label = "_".join(re.findall(r"[^\W_]+", name))
        while not label or label in owners:
            label = f"{label or 'chat'}_{number}"
        owners[label] = name
    return {name: label for label, name in owners.items()}


def _topic_lines(messages: Iterable[Message], suffixes: Mapping[str, str]) -> list[Line]:
    lines: list[Line] = []
    above: Message | None = None
    for thread in _threads(messages):
        first = len(lines)
        for message in (message for message in thread if message.text.strip()):
            place = f"message_{encode(message.id.encode(errors='replace').decode())}{suffixes[message.id]}"
            date = f"{message.date:%Y-%m-%d %H:%M} " if message.date else ""
            text = f"{date}{' '.join(message.author.split())}: {message.text.strip()}"
            keep_whole(own := [Line(line, place) for line in text.split("\n")])
            if above:
                own[0].cost_before += _THREAD_COST if len(lines) > first else _pause_cost(above, message)
            lines += own
            above = message
    return lines


def _threads(messages: Iterable[Message]) -> list[list[Message]]:
    threads: list[list[Message]] = []
    thread_of: dict[str | None, list[Message]] = {}
    above: Message | None = None
    for message in messages:
        thread = thread_of.get(message.reply_to)
        if thread is None and above and above.author == message.author:
            thread = thread_of[above.id] if _pause(above, message) <= _AFTERTHOUGHT_SECONDS else None
        if thread is None:
            threads.append(thread := [])
        thread.append(message)
        thread_of[message.id] = thread
        above = message
    return threads


def _pause_cost(above: Message, message: Message) -> int:
    pause = _pause(above, message)
    cost = next((cost for least, cost in _PAUSE_COSTS if pause >= least), _NO_PAUSE_COST)
    # What follows a question is likely its answer.
    return cost + (cuts.WORD if "?" in above.text[-80:] else 0)


def _pause(above: Message, message: Message) -> float:
    return abs((message.date - above.date).total_seconds()) if message.date and above.date else 0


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
        items = list(map(json.dumps, json.loads(text))) if _ARRAY_OF_TEXTS.match(text) else []
        text = "\n".join(items) if items and all(map(_record, items)) else text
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
