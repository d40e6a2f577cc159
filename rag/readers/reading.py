"""What a reader gives back. A reader is `read(name, data) -> Reading`, and raises ReadError."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from istok.config.environment import Settings
from istok.rag.chunking.packing import MAX_HEADING_CHARS
from istok.rag.chunking.spool import spooled
from istok.rag.facts import Fact
from istok.rag.uris import locator
from istok.rag.values import Chunk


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
# The table of formats imports every reader, so it lends them its own function here, with the time at which
# that was given the outermost file.
OUTERMOST: ContextVar[tuple[Reader, float]] = ContextVar("outermost")
# What a record of another shape raises when it is taken apart.
MALFORMED = (AttributeError, LookupError, TypeError, ValueError, OverflowError, OSError, RecursionError)


def read_inner(name: str, data: bytes, settings: Settings) -> Reading:
    """Reads a file of any format from within another: an attachment, a member, or a converted copy."""
    read, _ = OUTERMOST.get()
    return read(name, data, settings)


def elapsed() -> float:
    """The seconds spent on the outermost file, whose time limit all the files within it share."""
    _, started = OUTERMOST.get((None, time.monotonic()))
    return time.monotonic() - started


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


def combined(parts: Iterable[Reading]) -> Reading:
    readings = list(parts)
    return Reading(
        spooled(chunk for reading in readings for chunk in reading.chunks),
        tuple(note for reading in readings for note in reading.notes),
        secrets=frozenset(secret for reading in readings for secret in reading.secrets),
        private_places=frozenset(place for reading in readings for place in reading.private_places),
    )
