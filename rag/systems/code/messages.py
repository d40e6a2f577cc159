"""Where a file publishes or consumes topics, queues and tasks: `@publishes` and `@consumes`."""

from collections.abc import Iterator

from istok.rag.facts import Fact, FactKind
from istok.rag.systems.code import syntax
from istok.rag.systems.code.handlers import type_of
from istok.rag.systems.code.queries import Match
from istok.rag.systems.code.resolver import NOTHING, texts
from istok.rag.systems.code.source import SourceFile


def messages(file: SourceFile) -> Iterator[Fact]:
    for node, match in (*file.matches("publishes").items(), *file.matches("consumes").items()):
        role: FactKind = "publishes" if match.kind == "publishes" else "consumes"
        around = file.marked.get(node) or file.definition_at(node)
        lines, owner = (around.lines, around.symbol) if around else (syntax.lines(node), "")
        names, exchanges, queues = (texts(file, match.nodes(part)) for part in ("name", "exchange", "queue"))
        if "format" in match:
            names = [name if "${" in name else match["format"].replace("{}", name) for name in names]
        own = around.name if around and "function" in match else _written_name(file, match)
        for name in names or ([own] if own else [""] * len(exchanges)):
            # With no key, or one that takes everything, the exchange is what a message is known by.
            known = name if name.strip("#") else next(iter(exchanges), NOTHING)
            kind = match["kind"] or "topic"
            yield Fact(
                role, known, match.call.line, lines, kind, owner, members=(*exchanges,), takes=(*queues,)
            )


def _written_name(file: SourceFile, match: Match) -> str:
    """A `@label`, or the type in `Publish<T>(…)`, `Publish(new T())` or `Publish(mapper.Map<T>(…))`."""
    if label := match.node("label"):
        return syntax.text(label).rpartition(".")[2]
    given = match.node("type")
    variable = file.variable(given)
    maker = syntax.as_call(variable.value if variable else given)
    listed = match.call.type_arguments or (maker.type_arguments if maker and not maker.constructs else None)
    return (syntax.last_name(syntax.first(listed)) or type_of(file, given)) if "type" in match else ""
