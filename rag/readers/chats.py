"""What the readers of chats share: dates, order, and a reading that knows which chats are private."""

import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter

from istok.rag.chunking.chat import Message, chat_sections
from istok.rag.chunking.packing import pack
from istok.rag.readers.reading import Reading

# Gives the text of an export's file by its path, or "" for one that is no text or is too large.
Load = Callable[[str], str]
# What a record of another shape raises when it is taken apart.
MALFORMED = (AttributeError, LookupError, TypeError, ValueError, OverflowError, OSError, RecursionError)

_DATE = TypeAdapter(datetime)


def read_chats(
    chats: Mapping[str, Sequence[Message]], notes: Sequence[str], private: Collection[str]
) -> Reading:
    # Sections come chat by chat, one for each topic.
    owners = (name for name, messages in chats.items() for _ in {message.topic for message in messages})
    sections = list(zip(owners, chat_sections(chats), strict=True))
    places = {line.place for name, section in sections if name in private for line in section.lines}
    return Reading(pack(section for _, section in sections), tuple(notes), private_places=frozenset(places))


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
