"""What a tool gives: its best few chunks, and pointers to the rest."""

from dataclasses import dataclass
from typing import Self

from istok.rag.store.contents import lines_of
from istok.rag.values import Hit

# How many chunks one call brings at most.
MAX_BROUGHT = 4


@dataclass(frozen=True, slots=True)
class Pointer:
    """A place that `read` or `outline` can open. It holds no source text."""

    path: str
    lines: tuple[int, int] | None = None
    # A symbol, a heading or a count.
    label: str = ""
    # Empty for a folder.
    uri: str = ""

    @classmethod
    def to(cls, hit: Hit, label: str = "") -> Self:
        lines = lines_of(hit.chunk.places[hit.chunk.header_lines :], hit.position)
        return cls(hit.document.full_path, lines, label or hit.chunk.heading, hit.uri_at())

    @property
    def place(self) -> str:
        return self.path + (":" + "-".join(map(str, dict.fromkeys(self.lines))) if self.lines else "")

    def __str__(self) -> str:
        return f"{self.place} {self.label}".strip()


@dataclass(frozen=True, slots=True)
class Findings:
    # What was found, or why nothing was, in a sentence for a model.
    note: str
    hits: tuple[Hit, ...] = ()
    # The best first.
    pointers: tuple[Pointer, ...] = ()
    # How many places there are beyond the pointers.
    more: int = 0
