"""What a reader is given, and what it gives back. It raises ReadError for a file that it cannot read."""

import io
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial

from istok.config.environment import Settings
from istok.rag.chunking.packing import LONGEST_LINE, MAX_HEADING_CHARS, Continued
from istok.rag.chunking.spool import spooled
from istok.rag.facts import Fact
from istok.rag.readers.inline import strip_colours
from istok.rag.uris import locator
from istok.rag.values import Chunk

BLOCK_CHARS = 2**18
_LONGEST_WHOLE_LINE = 2**18
_LONGEST_WORD = 2000
UNREAD_PICTURES = "pictures were not read"
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = ("cp1251", "koi8-r", "cp866", "cp1252")
# XML's declaration, and the comment that Python and Ruby read.
_LABEL = re.compile(rb"""^(?:<\?xml.*|#.*)coding[:=] *["']?([\w-]+)""", re.MULTILINE)
# Colour codes, padding and long runs of ASCII say nothing of an encoding, so chardet gets blanks for them.
_SILENT = re.compile(rb"\x1b\[|(?<=\n)[\0\x1a]++\Z|[\t-\r -~]{20,}+")
_HEAD_BYTES, _SAMPLE_BYTES, _LONGEST_BLANK = 2**22, 4000, 200


@dataclass(frozen=True, slots=True)
class Text:
    """A file's text, decoded afresh at each reading, so that a big one is never whole in memory."""

    # Gives it in blocks of whole lines. Only a line that is longer than a block is parted.
    blocks: Callable[[], Iterator[str]]

    def changed(self, change: Callable[[Iterator[str]], Iterator[str]]) -> "Text":
        return Text(lambda: change(self.blocks()))

    def whole(self) -> str:
        return "".join(self.blocks())

    def head(self, chars: int) -> str:
        """Its first lines: more than `chars` characters, or else all of it."""
        head = ""
        for block in self.blocks():
            if len(head := head + block) > chars:
                break
        return head

    def lines(self) -> Iterator[str]:
        """A line of over LONGEST_LINE characters comes in pieces, of which the later are `Continued`."""
        unfinished = ""
        kind: type[str] = str
        for block in self.blocks():
            if len(unfinished) > LONGEST_LINE:
                yield kind(unfinished)
                unfinished, kind = "", Continued
            # Not splitlines(): editors do not count a form feed or U+2028 as a new line.
            *lines, unfinished = (unfinished + block).split("\n")
            if lines:
                lines[0], kind = kind(lines[0]), str
            yield from lines
        yield kind(unfinished)


def decode(data: bytes, declared: str | None = None) -> Text | None:
    """chardet chooses the encoding. None for binary data.

    `declared` is the encoding that the file's envelope names. UTF-8 overrules it, as files are often
    converted with the old label left in. Western labels are what programs write when they know no better.
    """
    import chardet
    from chardet.registry import lookup_encoding

    label = lookup_encoding(declared or b"".join(_LABEL.findall(data[:200])[:1]).decode())
    pages = _CODE_PAGES if label in (None, "ascii", "iso8859-1", "cp1252", *_UNICODE) else (label,)
    sample = _SILENT.sub(lambda run: b" " * min(run.end() - run.start(), _LONGEST_BLANK), data[:_HEAD_BYTES])
    allowed = (*_UNICODE, *pages)
    found = chardet.detect(sample[:_SAMPLE_BYTES], include_encodings=allowed, no_match_encoding="utf-8")
    return Text(partial(_blocks, data, found["encoding"])) if found["encoding"] else None


def decode_text(data: bytes, declared: str | None = None) -> str | None:
    return text.whole() if (text := decode(data, declared)) else None


def _blocks(data: bytes, encoding: str) -> Iterator[str]:
    """With "\\n" for every line end."""
    line_end = "\n" if b"\n" in data else "\r"
    stream = io.TextIOWrapper(io.BytesIO(data), encoding, "replace", newline=line_end)
    while block := stream.read(BLOCK_CHARS) + stream.readline(_LONGEST_WHOLE_LINE):
        # A long line is parted after a space or a comma, where no escape or colour code is in two halves.
        for _ in range(_LONGEST_WORD):
            if block[-1] in (line_end, " ", ",") or not (character := stream.read(1)):
                break
            block += character
        # \r\r\n is what Windows makes of a line that already ended in \r\n. DOS ends a file with ^Z.
        text = re.sub(r"\r(?:\r?\n)?", "\n", block.replace("\x00", ""))
        yield strip_colours(text).lstrip("\ufeff").removesuffix("\x1a")


@dataclass(frozen=True, slots=True)
class Reading:
    # Those of a big file wait on disk, so they are best read in order.
    chunks: Sequence[Chunk] = ()
    # What is missing from a partly read file, and how to get it.
    notes: tuple[str, ...] = ()
    # Why the file is not for indexing, in fixed words that reports count by, such as "binary" or "empty".
    skipped: str | None = None
    # What the file declares, for the map of the team's systems.
    facts: tuple[Fact, ...] = ()
    # The passwords and tokens that were masked in it, for old answers to lose. Never stored or logged.
    secrets: frozenset[str] = field(default=frozenset(), repr=False)
    # The locators of an export's direct and saved messages, which are indexed only when asked for.
    private_places: frozenset[str] = frozenset()


Reader = Callable[[str, bytes, Settings], Reading]


@dataclass(slots=True)
class Outermost:
    """A file and all those within it, which share its limits."""

    # The table of formats imports every reader, so it lends them its own function.
    read: Reader
    started: float = field(default_factory=time.monotonic)
    archive_depth: int = 0
    unpacked_bytes: int = 0


OUTERMOST: ContextVar[Outermost] = ContextVar("outermost")
# What a record of another shape raises when it is taken apart.
MALFORMED = (AttributeError, LookupError, TypeError, ValueError, OverflowError, OSError, RecursionError)


def read_inner(name: str, data: bytes, settings: Settings) -> Reading:
    """Reads a file of any format from within another: an attachment, a member, or a converted copy."""
    return OUTERMOST.get().read(name, data, settings)


def lacks_only_pictures(note: str) -> bool:
    """Such a file's own text is whole, so it is worth a warning and is no failure."""
    return all(UNREAD_PICTURES in part for part in note.split("; "))


def within(reading: Reading, kind: str, name: str, heading: str = "", at: str = "") -> Reading:
    """As an attachment or a member of another file, for whose own lines its line numbers must not pass.

    `heading` and `at` say where it stands in that file.
    """
    outer = "&".join(filter(None, (at, locator(**{kind: name}))))

    def place(inner: str) -> str:
        return f"{outer}&{inner}" if inner else outer

    chunks = (
        replace(
            chunk,
            places=tuple(map(place, chunk.places)),
            heading=" > ".join(filter(None, (heading, name, chunk.heading)))[-MAX_HEADING_CHARS:],
        )
        for chunk in reading.chunks
    )
    notes = tuple(f"{kind} {name}: {note}" for note in reading.notes)
    private = frozenset(map(place, reading.private_places))
    return replace(reading, chunks=spooled(chunks), notes=notes, private_places=private)


def combined(readings: Sequence[Reading]) -> Reading:
    return Reading(
        spooled(chunk for reading in readings for chunk in reading.chunks),
        tuple(note for reading in readings for note in reading.notes),
        secrets=frozenset(secret for reading in readings for secret in reading.secrets),
        private_places=frozenset(place for reading in readings for place in reading.private_places),
    )
