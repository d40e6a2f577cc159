"""The database tables that code creates or alters: in SQL strings, and through migration libraries."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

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
from istok.rag.systems.sql import tables_in

_STATEMENT = re.compile(rb"\b(?:create|alter)\s+(?:\w+\s+){0,2}table\b", re.IGNORECASE)


class _Operation(NamedTuple):
    """Matched against `receiver.name`. The table is the first argument, unless a keyword names it."""

    call: str
    alters: bool = False
    table: tuple[str, ...] = ("name",)
    # The keyword with the one column that it adds.
    column: str = ""


_OPERATIONS = {
    # Alembic and Django.
    "python": (
        _Operation(r"op\.create_table", table=("table_name",)),
        _Operation(r"op\.add_column", alters=True, table=("table_name",)),
        _Operation(r"op\.batch_alter_table", alters=True, table=("table_name",)),
        _Operation(r"migrations\.CreateModel"),
        _Operation(r"migrations\.AddField", alters=True, table=("model_name",), column="name"),
    ),
    # Knex, Sequelize and TypeORM.
    "javascript": (
        _Operation(r".*\.createTable(?:IfNotExists)?"),
        _Operation(r".*(?:\.alterTable|schema\.table|\.addColumns?)", alters=True),
    ),
    # Entity Framework Core.
    "c_sharp": (
        _Operation(r"\w+\.CreateTable"),
        _Operation(r"migrationBuilder\.AddColumn", alters=True, table=("table",), column="name"),
    ),
    # Laravel.
    "php": (_Operation(r"Schema\.create"), _Operation(r"Schema\.table", alters=True)),
}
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
# These undo a migration.
_UNDOING = words("down Down downgrade")


def tables(file: SourceFile) -> Iterator[Fact]:
    if _STATEMENT.search(file.root.source):
        for whole, _ in whole_strings(file):
            if _STATEMENT.search(whole.source, whole.start, whole.end) and not _undoes(file, whole):
                yield from _in_sql(file, whole)
    if operations := _OPERATIONS.get(file.language):
        pattern = re.compile("|".join(f"({operation.call})" for operation in operations))
        for call in file.calls:
            if (match := pattern.fullmatch(call.full_name)) and not _undoes(file, call.node):
                yield from _in_migration(file, call, operations[(match.lastindex or 1) - 1])


def _in_sql(file: SourceFile, node: Syntax) -> Iterator[Fact]:
    text = string(file, node) or ""
    first, last = node.lines
    # "Create table failed" is a message.
    found = [fact for fact in tables_in(text, first) if fact.members]
    if text.count("\n") == last - first:
        yield from found
        return
    # The string is joined from parts or has escapes, so its lines are not the file's.
    source = node.whole_text
    offset, line = 0, first
    for fact in found:
        start = max(offset, source.find(fact.name, offset))
        offset, line = start + 1, line + source.count("\n", offset, start)
        yield Fact("table", fact.name, line, node.lines, fact.value, members=fact.members)


def _in_migration(file: SourceFile, call: Call, operation: _Operation) -> Iterator[Fact]:
    # TypeORM describes the table in `new Table({...})`.
    described = as_call(call.argument(0))
    holder = described if described and described.constructs else call
    name = string(file, entries(call.keywords.get("options")).get("db_table"))
    if not (name := name or string(file, holder.argument(0, *operation.table))):
        return
    if operation.column:
        columns = [string(file, call.argument(None, operation.column))]
    elif call.name == "addColumn" and (added := string(file, call.argument(1))):
        columns = [added]
    elif call.name == "batch_alter_table":
        block = next((outer for outer in call.node.ancestors() if outer.type == "with_statement"), call.node)
        added_columns = (inner.argument(0) for inner in file.calls_in(block) if inner.name == "add_column")
        columns = [name for column in added_columns if column for name in _columns(file, column)]
    else:
        # Sequelize's options follow its columns.
        given_columns = call.arguments[1:2] if file.language == "javascript" else call.arguments[1:]
        listed = holder.argument(None, "columns", "fields")
        columns = [
            name for given in ([listed] if listed else given_columns) for name in _columns(file, given)
        ]
    members = unique(filter(None, columns))
    if members or not operation.alters:
        lines = call.line, call.node.lines[1]
        yield Fact("table", name, call.line, lines, "alter" * operation.alters, members=members)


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
