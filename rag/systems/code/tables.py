"""The database tables that code creates or alters, in SQL strings and in migrations (`@table`)."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from tree_sitter import Node

from istok.rag.facts import Fact
from istok.rag.systems.code import syntax
from istok.rag.systems.code.queries import Match
from istok.rag.systems.code.resolver import string, whole_strings
from istok.rag.systems.code.routing import unique
from istok.rag.systems.code.source import SourceFile, within
from istok.rag.systems.code.syntax import as_call, entries
from istok.rag.systems.schemas.sql import tables_in

_STATEMENT = re.compile(rb"\b(?:create|alter|drop)\s+(?:\w+\s+){0,2}table\b", re.IGNORECASE)
# These undo a migration.
_UNDOING = syntax.words("down Down downgrade")
_REVISIONS = ("revision", "down_revision")


def tables(file: SourceFile) -> Iterator[Fact]:
    found: list[Fact] = []
    for node in whole_strings(file) if _STATEMENT.search(file.source) else ():
        if _STATEMENT.search(file.source, *node.byte_range) and not _undoes(file, node):
            found += _in_sql(file, node)
    sites = file.matches("table")
    columns = file.matches("column") if sites else {}
    for node, match in sites.items():
        inner = (call.node for body in match.nodes("body") for call in within(file.calls, body))
        if not _undoes(file, node):
            found += _in_migration(file, match, [match, *filter(None, map(columns.get, inner))])
    # Alembic orders its files by these, and not by their names.
    revisions = (string(file, each.value) or "" for each in file.variables if each.name in _REVISIONS)
    labels = tuple(revisions) if found else ()
    return (replace(fact, labels=labels) for fact in found)


def _in_sql(file: SourceFile, node: Node) -> Iterator[Fact]:
    statements, source = string(file, node) or "", syntax.whole_text(node)
    offset, line = 0, syntax.line(node)
    for fact in tables_in(statements, line):
        # "Create table failed" is a message.
        if not (fact.members or fact.takes or fact.value in ("drop", "rename")):
            continue
        # A string that is joined from parts or has escapes has other lines than the file.
        start = max(offset, source.find(fact.name, offset))
        offset, line = start + 1, line + source.count("\n", offset, start)
        is_verbatim = statements.count("\n") == source.count("\n")
        yield fact if is_verbatim else replace(fact, line=line, lines=syntax.lines(node))


def _in_migration(file: SourceFile, match: Match, changes: list[Match]) -> Iterator[Fact]:
    """`changes` are the call itself and the `@column` sites in its body."""

    def names(change: Match, part: str) -> list[str]:
        return [name for node in change.nodes(part) for name in _columns(file, node) if name]

    if not (model := "".join(names(match, "name")[:1])):
        return
    name = string(file, entries(match.node("options")).get("db_table")) or model
    added = unique(name for each in changes for name in names(each, "added") or each["implied"].split())
    dropped = (name for each in changes for name in names(each, "dropped"))
    renamed = ((string(file, each.node("old")), string(file, each.node("new"))) for each in changes)
    gone = (*dropped, *(f"{old}>{new}" for old, new in renamed if old and new))
    new_name = string(file, match.node("new")) if match["change"] == "rename" else None
    if added or gone or match["change"] != "alter":
        lines = match.call.line, syntax.lines(match.call.node)[1]
        fact = Fact("table", name, lines[0], lines, match["change"], model, members=added, takes=gone)
        yield replace(fact, returns=(new_name,) if new_name else ())


def _columns(file: SourceFile, node: Node) -> Iterator[str | None]:
    """From `"a"`, `Column("a")`, `("a", field)`, `{name: "a"}`, `{a: type}`, `t => new {a = …}` or a list."""
    if node.type == "object":
        yield from entries(node)
    elif syntax.is_function(node):
        for name, value in pairwise(syntax.children(syntax.part(node, "body"))):
            if column := as_call(value):
                yield string(file, column.keywords.get("name")) or syntax.text(name)
    else:
        for item in syntax.items(node):
            if not (call := as_call(item)):
                named = syntax.first(item) if item.type == "tuple" else entries(item).get("name", item)
                yield string(file, named)
            elif call.name.endswith(("Column", "Table")):
                yield string(file, call.argument(0, "name"))


def _undoes(file: SourceFile, node: Node) -> bool:
    return not _UNDOING.isdisjoint(file.owner(node).split("."))
