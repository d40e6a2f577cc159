"""Where a file publishes or consumes topics, queues and tasks, by the rows of frameworks.toml."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from istok.rag.facts import Fact
from istok.rag.systems.code.declarations import Definition
from istok.rag.systems.code.endpoints.handlers import type_of
from istok.rag.systems.code.expressions import (
    Call,
    annotations_in,
    as_call,
    chained_before,
    entries,
    is_function,
    last_name,
    type_names,
)
from istok.rag.systems.code.flow import Flow, own_arguments
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.syntax import Syntax
from istok.rag.systems.frameworks import FRAMEWORKS, Messaging

_ROWS: defaultdict[str, list[Messaging]] = defaultdict(list)
for _row in FRAMEWORKS.messages:
    for _name in _row.calls:
        _ROWS[_name].append(_row)


def messages(file: SourceFile) -> Iterator[Fact]:
    @cache
    def mentions(library: str) -> bool:
        return re.search(library.encode(), file.root.source, re.IGNORECASE) is not None

    for call, marked in _sites(file):
        for row in _ROWS.get(call.name, ()):
            fits = row.language in ("", file.language) and mentions(row.library) and _fits(file, call, row)
            if fits and (facts := list(_facts(file, call, marked, row))):
                yield from facts
                break
    # Celery's beat keeps its schedule in a dictionary.
    for entry in map(entries, file.nodes("dictionary")):
        if "task" in entry and "schedule" in entry:
            task = entry["task"]
            lines = min(each.line for each in entry.values()), max(each.lines[1] for each in entry.values())
            yield Fact("publishes", Flow(file).part(task), task.line, lines, "periodic task")


def _sites(file: SourceFile) -> Iterator[tuple[Call, Definition | None]]:
    """Calls, and the annotations and base types of definitions."""
    sites: dict[Syntax, tuple[Call, Definition | None]] = {call.node: (call, None) for call in file.calls}
    for found in file.definitions:
        sites |= {mark.node: (mark, found) for mark in found.annotations}
        bases = found.node.child("base_list")
        for base in bases.children if bases else ():
            sites[base] = Call(base, last_name(base), base.line), found
    # One annotation may lie within another.
    for node in file.nodes("annotation"):
        sites |= {mark.node: (mark, file.definition_at(node)) for mark in annotations_in(node)}
    yield from sites.values()


def _fits(file: SourceFile, call: Call, row: Messaging) -> bool:
    receiver = call.receiver
    held = receiver and (file.variable(receiver) or file.field_named(last_name(receiver)))
    about = " ".join(node.text for node in (receiver, held and held.type) if node)
    has_arguments = len(own_arguments(call)) + len(call.keywords) >= row.least
    has_arguments &= not row.first or last_name(call.argument(0)) == row.first
    return has_arguments and re.search(row.receiver, about, re.IGNORECASE) is not None


def _facts(file: SourceFile, call: Call, marked: Definition | None, row: Messaging) -> Iterator[Fact]:
    names, exchanges, queues = (_texts(file, call, marked, at) for at in (row.name, row.exchange, row.queue))
    around = marked or file.definition_at(call.node)
    lines, owner = (around.lines, around.symbol) if around else (call.node.lines, "")
    for name in names or [""] * len(exchanges):
        # With no key, or one that takes everything, the exchange is what a message is known by.
        name = name if name.strip("#") else next(iter(exchanges), "${}")
        yield Fact(row.role, name, call.line, lines, row.kind, owner, members=(*exchanges,), takes=(*queues,))


def _texts(file: SourceFile, call: Call, marked: Definition | None, places: tuple[str, ...]) -> list[str]:
    """From the first of the places that the call has."""
    given = [node for node in own_arguments(call) if not is_function(node) and node.type != "object"]
    for place in places:
        nodes: list[Syntax | None] = []
        name = ""
        if place.isdigit():
            nodes += given[int(place) : int(place) + 1]
        elif place == "all":
            nodes += given
        elif place == "receiver":
            nodes.append(call.receiver)
        elif place == "chain":
            nodes.append([call, *chained_before(call.receiver)][-1].argument(0))
        elif place == "callee":
            name = last_name(call.receiver)
        elif place == "function":
            name = marked.name if marked else ""
        elif place == "type":
            name = _message_type(file, call)
        else:
            nodes.append(call.argument(None, place))
        if texts := [name] if name else [text for node in nodes for text in Flow(file).texts(node)]:
            return texts
    return []


def _message_type(file: SourceFile, call: Call) -> str:
    """From `Publish<T>(…)`, `Publish(new T())`, `Publish(mapper.Map<T>(…))` or `onEvent(T.class, …)`."""
    given = call.argument(0)
    variable = file.variable(given) if given else None
    maker = as_call(variable.value if variable else given)
    if listed := call.type_arguments or (maker and not maker.constructs and maker.type_arguments):
        return listed.first.text.rpartition(".")[2] if listed.first else ""
    if given and given.type == "class_literal":
        return "".join(type_names(given.first)[-1:])
    return type_of(file, given) if file.language == "c_sharp" and call.name.startswith("Publish") else ""
