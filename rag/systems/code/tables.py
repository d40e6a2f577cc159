"""The database tables that code creates or alters: in SQL strings, and through migration libraries."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from istok.rag.facts import Fact
from istok.rag.systems.code.expressions import (
    Call,
    as_call,
    dotted,
    enclosing_call,
    entries,
    is_function,
    items,
)
from istok.rag.systems.code.routing import unique
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.strings import string, whole_strings
from istok.rag.systems.code.syntax import Syntax, words
from istok.rag.systems.frameworks import FRAMEWORKS, Migration
from istok.rag.systems.schemas.sql import tables_in

_STATEMENT = re.compile(rb"\b(?:create|alter|drop)\s+(?:\w+\s+){0,2}table\b", re.IGNORECASE)


# A table builder's calls that name no new column, and those that bring their own names.
_NOT_COLUMNS = re.compile(
    r"drop|rename|index|unique|primary|foreign$|comment|check|engine|charset|collat|fullText"
)
_IMPLIED = {
    "id": ("id",),
    "increments": ("id",),
    "timestamps": ("created_at", "updated_at"),
    "softDeletes": ("deleted_at",),
    "rememberToken": ("remember_token",),
}
_REMOVAL = re.compile(r"(?:drop|remove)_?(?:column|field)s?", re.IGNORECASE)
_RENAMING = re.compile(r"rename_?(?:column|field)|alter_column", re.IGNORECASE)
# These undo a migration.
_UNDOING = words("down Down downgrade")
_REVISIONS = ("revision", "down_revision")


def tables(file: SourceFile) -> Iterator[Fact]:
    found: list[Fact] = []
    if _STATEMENT.search(file.root.source):
        for whole, _ in whole_strings(file):
            if _STATEMENT.search(whole.source, whole.start, whole.end) and not _undoes(file, whole):
                found += _in_sql(file, whole)
    rows = [row for row in FRAMEWORKS.migrations if row.language in ("", file.language)]
    pattern = re.compile("|".join(row.call.pattern for row in rows))
    for call in file.calls:
        if pattern.fullmatch(call.full_name) and not _undoes(file, call.node):
            found += _in_migration(
                file, call, next(row for row in rows if row.call.fullmatch(call.full_name))
            )
    # Alembic orders its files by these, and not by their names.
    revisions = (string(file, each.value) or "" for each in file.variables if each.name in _REVISIONS)
    labels = tuple(revisions) if found else ()
    yield from (replace(fact, labels=labels) for fact in found)


def _in_sql(file: SourceFile, node: Syntax) -> Iterator[Fact]:
    text = string(file, node) or ""
    first, last = node.lines
    # "Create table failed" is a message.
    found = [
        fact
        for fact in tables_in(text, first)
        if fact.members or fact.takes or fact.value in ("drop", "rename")
    ]
    if text.count("\n") == last - first:
        yield from found
        return
    # The string is joined from parts or has escapes, so its lines are not the file's.
    source = node.whole_text
    offset, line = 0, first
    for fact in found:
        start = max(offset, source.find(fact.name, offset))
        offset, line = start + 1, line + source.count("\n", offset, start)
        yield replace(fact, line=line, lines=node.lines)


def _in_migration(file: SourceFile, call: Call, row: Migration) -> Iterator[Fact]:
    # TypeORM describes the table in `new Table({...})`.
    described = as_call(call.argument(0))
    holder = described if described and described.constructs else call
    if not (model := string(file, holder.argument(0, *row.table))):
        return
    name = string(file, entries(call.keywords.get("options")).get("db_table")) or model
    changes, columns = [(call, 1)], []
    if call.name == "batch_alter_table":
        block = next((outer for outer in call.node.ancestors() if outer.type == "with_statement"), call.node)
        changes = [(inner, 0) for inner in file.calls_in(block)]
        added = (inner.argument(0) for inner, _ in changes if inner.name == "add_column")
        columns = [name for column in added if column for name in _columns(file, column)]
    elif call.name.lower() in ("addcolumn", "addfield") and (one := string(file, call.argument(1, "name"))):
        columns = [one]
    else:
        changes += (
            (inner, 0) for given in call.arguments if is_function(given) for inner in file.calls_in(given)
        )
        # Sequelize's options follow its columns.
        given_columns = call.arguments[1:2] if file.language == "javascript" else call.arguments[1:]
        listed = holder.argument(None, "columns", "fields")
        columns = [
            name for given in ([listed] if listed else given_columns) for name in _columns(file, given)
        ]
    gone = [pair for inner, position in changes for pair in _gone(file, inner, position)]
    members = unique(filter(None, columns))
    new_name = string(file, call.argument(1, "new_name", "newName")) if row.change == "rename" else None
    if members or gone or row.change != "alter":
        fact = Fact(
            "table", name, call.line, (call.line, call.node.lines[1]), row.change, model, members=members
        )
        yield replace(fact, takes=(*gone,), returns=(new_name,) if new_name else ())


def _gone(file: SourceFile, call: Call, position: int) -> Iterator[str]:
    """The columns that a call drops, and as `old>new` the one that it renames."""
    given = call.argument(position, "name", "column_name", "old_name")
    if _REMOVAL.fullmatch(call.name):
        listed = items(given) if position else [item for each in call.arguments for item in items(each)]
        yield from filter(None, (string(file, item) for item in listed))
    elif _RENAMING.fullmatch(call.name):
        new = string(file, call.argument(position + 1, "new_name", "newName", "new_column_name"))
        yield from [f"{string(file, given)}>{new}"] if new else ()


def _columns(file: SourceFile, node: Syntax) -> Iterator[str | None]:
    if is_function(node):
        yield from _built_columns(file, node)
    elif node.type == "object":
        yield from entries(node)
    else:
        for item in items(node):
            if not (call := as_call(item)):
                yield string(file, item.first if item.type == "tuple" else entries(item).get("name"))
            elif call.name.endswith("Column"):
                yield string(file, call.argument(0, "name"))


def _built_columns(file: SourceFile, builder: Syntax) -> Iterator[str | None]:
    """From `table.string("title")`, or from `Title = table.Column<string>()`."""
    body = builder.field("body")
    if body and body.type == "anonymous_object_creation_expression":
        for name_node, value in pairwise(body.children):
            if column := as_call(value):
                yield string(file, column.keywords.get("name")) or name_node.text
        return
    for call in file.calls_in(builder):
        if not dotted(call.receiver) or enclosing_call(call.node) or _NOT_COLUMNS.match(call.name):
            continue
        if name := string(file, call.argument(0)):
            yield name
        else:
            yield from _IMPLIED.get(call.name, ())


def _undoes(file: SourceFile, node: Syntax) -> bool:
    return not _UNDOING.isdisjoint(file.owner(node).split("."))
