"""What the readers of chats share: dates, order, and a reading that knows which chats are private."""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from pydantic import TypeAdapter

from istok.rag.chunking.chat import Message, chat_sections
from istok.rag.chunking.packing import pack
from istok.rag.readers.reading import Reading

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


def with_private_files(archive: Reading, members: Mapping[str, Reading]) -> Reading:
    """An export's archive also holds the files that were sent in its private chats."""
    names = {
        name
        for chunk in (archive.chunks if archive.private_places else ())
        if chunk.places[0] in archive.private_places
        for name in re.findall(r"\(file: (.*)\)", chunk.text)
    }
    sent = (member for path, member in members.items() if posixpath.basename(path) in names)
    places = {place for member in sent for chunk in member.chunks for place in chunk.places}
    return replace(archive, private_places=archive.private_places | places)
