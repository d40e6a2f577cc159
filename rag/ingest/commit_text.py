"""A commit as chunks: a line with its date, author and subject, then its message, then its paths."""

import re
from collections.abc import Iterator
from textwrap import wrap

from istok.config import Settings
from istok.rag.formats.dispatch import read_file
from istok.rag.limits import MAX_CHUNK_CHARS
from istok.rag.sources.listing import Commit, readable
from istok.rag.store.documents.commits import BULLET
from istok.rag.values import Chunk

_LONGEST_NAME, _LONGEST_SUBJECT, _LONGEST_LINE, _LONGEST_MESSAGE = 80, 200, 1100, 20_000
_EMAIL = re.compile(
    r" ?<?(?<![\w.+-])[\w.+\[\]-]{1,100}@[\w-]+(?:\.[\w-]+)*\.[^\W\d_]{2,}\b(?!:\w)>?|<[\w.+-]+@[\w.()-]+>"
)


def commit_chunks(commit: Commit, settings: Settings) -> list[Chunk]:
    message, author = readable(commit.message), readable(commit.author)
    masked = read_file("message.txt", message[:_LONGEST_MESSAGE].encode(), settings).chunks
    text = _EMAIL.sub("", "\n".join(chunk.text for chunk in masked)).replace(BULLET, "- ")
    first, _, body = text.strip().partition("\n")
    subject, *rest = wrap(first, _LONGEST_SUBJECT) or [""]
    # Some give their address as their name.
    name = " ".join(_EMAIL.sub("", author).split()) or author.partition("@")[0]
    opening = f"{commit.day} {name.replace(':', '').replace(BULLET, '')[:_LONGEST_NAME]}: {subject}"
    lines = [part for line in (*rest, *body.strip().split("\n")) for part in wrap(line, _LONGEST_LINE)]
    lines += (f"{BULLET}{readable(path)[:_LONGEST_LINE]} ({verb})" for path, verb in commit.changes.items())
    return [
        Chunk("\n".join(part), ("",) * len(part), subject, "commit", header_lines=min(position, 1))
        for position, part in enumerate(_parts(opening, lines))
    ]


def _parts(opening: str, lines: list[str]) -> Iterator[list[str]]:
    part, size = [opening], len(opening)
    for line in lines:
        if size + 1 + len(line) > MAX_CHUNK_CHARS:
            yield part
            part, size = [opening], len(opening)
        part.append(line)
        size += 1 + len(line)
    yield part
