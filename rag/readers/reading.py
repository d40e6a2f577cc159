"""What a reader gives back. A reader is `read(name, data) -> Reading`, and raises ReadError."""

from dataclasses import dataclass

from istok.rag.systems.facts import Fact
from istok.rag.values import Chunk


@dataclass(frozen=True, slots=True)
class Reading:
    chunks: tuple[Chunk, ...] = ()
    # What is missing from a partly read file, and how to get it.
    notes: tuple[str, ...] = ()
    # Why the file is not for indexing, in fixed words that reports count by, such as "binary" or "empty".
    skipped: str | None = None
    # What the file declares, for the map of the team's systems.
    facts: tuple[Fact, ...] = ()
    # Whether a password or a token was masked in it.
    had_secrets: bool = False
