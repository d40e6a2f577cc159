"""What a file defines, and what it calls."""

from collections.abc import Iterator

from istok.rag.facts import Fact
from istok.rag.systems.code.expressions import Call
from istok.rag.systems.code.flow import passed_names
from istok.rag.systems.code.routing import unique
from istok.rag.systems.code.source import SourceFile

_MAX_CALLS = 30


def definitions(file: SourceFile) -> Iterator[Fact]:
    for found in file.definitions:
        if found.kind != "group":
            names = dict.fromkeys(field.name.rpartition(".")[2].lstrip("$") for field in found.fields)
            yield Fact(
                "definition", found.name, found.line, found.lines, found.kind, found.owner, members=(*names,)
            )


def calls(file: SourceFile) -> Iterator[Fact]:
    """A function's calls to one thing are one fact, with the names that all of them pass."""
    alike: dict[tuple[str, str, str], list[Call]] = {}
    for call in sorted(file.calls, key=lambda call: call.line):
        alike.setdefault((call.name, call.qualifier, file.owner(call.node)), []).append(call)
    for (name, receiver, owner), (first, *others) in alike.items():
        passed = unique(text for call in (first, *others[:_MAX_CALLS]) for text in passed_names(file, call))
        yield Fact(
            "call", name, first.line, (first.line, first.node.lines[1]), receiver, owner, members=passed
        )
