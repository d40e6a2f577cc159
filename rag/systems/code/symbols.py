"""What a file defines, and what it calls."""

from collections.abc import Iterator

from istok.rag.facts import Fact
from istok.rag.systems.code.source import SourceFile


def definitions(file: SourceFile) -> Iterator[Fact]:
    for found in file.definitions:
        if found.kind != "group":
            names = dict.fromkeys(field.name.rpartition(".")[2].lstrip("$") for field in found.fields)
            yield Fact(
                "definition", found.name, found.line, found.lines, found.kind, found.owner, members=(*names,)
            )


def calls(file: SourceFile) -> Iterator[Fact]:
    """Only the first of a function's calls to the same thing."""
    seen = set()
    for call in sorted(file.calls, key=lambda call: call.line):
        key = (call.name, call.qualifier, file.owner(call.node))
        if key not in seen:
            seen.add(key)
            yield Fact("call", call.name, call.line, (call.line, call.node.lines[1]), *key[1:])
