"""An export's chats into a reading that knows which of them are private."""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from istok.rag.chunking.chat import Message, chat_sections
from istok.rag.chunking.packing import pack
from istok.rag.readers.reading import Reading


def read_chats(
    chats: Mapping[str, Sequence[Message]], notes: Sequence[str], private: Collection[str]
) -> Reading:
    # Sections come chat by chat, one for each topic.
    owners = (name for name, messages in chats.items() for _ in {message.topic for message in messages})
    sections = list(zip(owners, chat_sections(chats), strict=True))
    places = {line.place for name, section in sections if name in private for line in section.lines}
    return Reading(pack(section for _, section in sections), tuple(notes), private_places=frozenset(places))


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
