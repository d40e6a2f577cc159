"""What a tool gives: its best few chunks, and pointers to the rest."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

from istok.rag.facts import StoredFact
from istok.rag.store.browsing.contents import lines_of
from istok.rag.values import Evidence, Hit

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
    def to(cls, hit: Hit) -> Self:
        lines = lines_of(hit.chunk.places[hit.chunk.header_lines :], hit.position)
        return cls(hit.document.full_path, lines, hit.chunk.heading, hit.uri_at())

    @classmethod
    def to_definition(cls, stated: StoredFact, verb: str = "") -> Self:
        name = f"{stated.fact.owner}.{stated.fact.name}".removeprefix(".")
        return cls(stated.document.full_path, stated.fact.lines, f"{verb} {name}".strip(), stated.uri)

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
    # The chunks of the first pointers, which take the places of any `hits` that a model already holds.
    spare: tuple[Hit, ...] = ()

    @classmethod
    def of(cls, result: Self | Evidence | dict[str, Any]) -> Self:
        """A search's passages, or a call's error, as any other tool's result."""
        if isinstance(result, dict):
            return cls(f"Error: {result.get('error')}"[:500])
        if not isinstance(result, Evidence):
            return result
        best, spare = result.hits[:MAX_BROUGHT], result.hits[MAX_BROUGHT:]
        return cls("The best passages." if best else "No match.", best, (*map(Pointer.to, spare),), 0, spare)

    def beside(self, held: Collection[str]) -> Self:
        """For a model that holds the chunks with these ids, and has asked in order to see something new."""
        room = MAX_BROUGHT - sum(hit.chunk_id not in held for hit in self.hits)
        taken = [at for at, hit in enumerate(self.spare) if hit.chunk_id not in held][:room]
        pointers = (pointer for at, pointer in enumerate(self.pointers) if at not in taken)
        hits = (*self.hits, *(self.spare[at] for at in taken))
        return replace(self, hits=hits, pointers=tuple(pointers), spare=())
