"""What a file reaches out to: hosts, paths, gRPC services, topics, queues, tasks and database tables."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from tree_sitter import Node

from istok.rag.facts import ROLES, Fact
from istok.rag.systems.code import addresses, syntax
from istok.rag.systems.code.addresses import HOST_NAME, MAX_ADDRESS_CHARS, hosts, local_port
from istok.rag.systems.code.declarations import parameters
from istok.rag.systems.code.queries import Match
from istok.rag.systems.code.resolver import FORMATTERS, NOTHING, Resolver, string, texts, whole_strings
from istok.rag.systems.code.routing import Role, mount, unique
from istok.rag.systems.code.source import SourceFile, within
from istok.rag.systems.code.syntax import as_call, entries, keyed, text
from istok.rag.systems.schemas.sql import read_sql

_BASE_URL = re.compile(r"base_?(?:ur[il]|address|path)|api|endpoint|target|proxy", re.IGNORECASE)
_PATH = re.compile(r"(?:https?://)?(?:\$\{[^{}]*\}|localhost|:\d*+)*(/[a-z][^\s?#]*)\S*", re.IGNORECASE)
_ADDRESS_REFERENCE = re.compile(r"\$\{[^{}]*(?:ur[il]|address|endpoint|service)\}", re.IGNORECASE)
# Spring's `#{'${a.b}'.split(',')}` and `#{@settings.topic}`.
_EXPRESSION = re.compile(r"^#\{[@']?(?:\$\{)?([\w.:-]+).*")
_STATEMENT = re.compile(rb"\b(?:create|alter|drop)\s+(?:\w+\s+){0,2}table\b", re.IGNORECASE)
# These undo a migration.
_UNDOING = syntax.words("down Down downgrade")
_REVISIONS = ("revision", "down_revision")


def links(file: SourceFile) -> Iterator[Fact]:
    requested: set[str] = set()
    for match in file.matches("request").values():
        if (node := match.node("url")) and not any(map(syntax.is_function, match.call.arguments)):
            address = string(file, node) or ""
            requested.update(hosts(address), [local_port(address)])
            # A client with a base address may be given `api/orders`.
            is_relative = "relative" in match and address[:1].isalpha() and ":" not in address
            if path := _PATH.fullmatch("/" * is_relative + address):
                yield _link(file, node, path[1], Resolver(file).text(node))
            elif elsewhere := _ADDRESS_REFERENCE.match(whole := Resolver(file).text(node)):
                yield _link(file, node, elsewhere[0], whole, "API")
    for node in whole_strings(file):
        if node.end_byte - node.start_byte <= 2 * MAX_ADDRESS_CHARS and re.search(b"[:=/]", node.text or b""):
            yield from _addresses(file, node, requested)
    # It makes requests, though this file does not tell where to.
    for node in () if any(requested) else [*file.matches("requester")][:1]:
        yield _link(file, node, NOTHING, "", "API")
    labelled = {match.node("name"): match.node("url") for match in file.matches("host").values()}
    for node in filter(None, (*labelled, *_hosts(file))):
        if addresses.is_remote_host(name := string(file, node) or ""):
            yield _link(file, node, name, Resolver(file).text(url) if (url := labelled.get(node)) else name)
    for node, match in file.matches("client", "server").items():
        written = string(file, match.node("name")) or text(match.node("label")) or match.call.full_name
        if found := re.fullmatch(match["service"] or r"(?:.*\.)?(\w+?)(?:Client)?", written):
            link = _link(file, node, found[found.lastindex or 0], match.call.full_name, "gRPC")
            made = link.owner.partition(".")[0] if "class" in match else ""
            yield link if match.kind == "client" else mount(Role.SERVES, link.name, link.line, made)


def messages(file: SourceFile) -> Iterator[Fact]:
    for role, node, match in ((each, *site) for each in ROLES for site in file.matches(each).items()):
        around, kind = file.subject(node), match["kind"] or "topic"
        lines, owner = (around.lines, around.symbol) if around else (syntax.lines(node), "")
        names, exchanges, queues = (texts(file, match.nodes(part)) for part in ("name", "exchange", "queue"))
        own = around.name if around and "function" in match else _message_type(file, match)
        for name in names or ([own] if own else [""] * len(exchanges)):
            name = _EXPRESSION.sub(r"${\1}", name)
            # With no key, or one that takes everything, the exchange is what a message is known by.
            name = name if name.strip("#") else next(iter(exchanges), NOTHING)
            fact = Fact(role, name, match.call.line, lines, kind, owner, members=exchanges, takes=queues)
            yield replace(fact, returns=(match["format"],)) if match["format"] else fact


def _message_type(file: SourceFile, match: Match) -> str:
    """A `@label`, or the type in `Publish<T>(…)`, `Publish(new T())` or `Publish(mapper.Map<T>(…))`."""
    if "type" not in match:
        return text(match.node("label")).rpartition(".")[2]
    variable = file.variable(given := match.node("type"))
    maker = as_call(variable.value if variable else given)
    listed = match.call.type_arguments or (maker.type_arguments if maker and not maker.constructs else None)
    # A parameter that is no request's body is of a base type, and the message is known where it is made.
    is_parameter = variable and variable.is_parameter and not variable.annotations
    return syntax.last_name(syntax.first(listed)) or ("" if is_parameter else file.type_of(given))


def _addresses(file: SourceFile, node: Node, requested: set[str]) -> Iterator[Fact]:
    user = as_call(syntax.calling(node)) or next(syntax.chained_after(node), None)
    # A format string is read with its values.
    if user and user.name in FORMATTERS and node in (user.receiver, user.argument(0)):
        node, user = user.node, as_call(syntax.calling(user.node))
    # A browser is sent there, and the service does not call it.
    if user and "redirect" in user.name.lower():
        return
    address, holder = string(file, node) or "", file.holders.get(node)
    name = holder.name if holder else keyed(node.parent or node)[0]
    for host in filter(None, (*hosts(address), "" if " " in address else local_port(address))):
        if (
            host in requested
            or _BASE_URL.search(name or (user.name if user else ""))
            or (name and "//api." in address)
        ):
            yield _link(file, node, host, address, "API")
        elif not host.startswith(":"):
            yield _link(file, node, host, address)


def _hosts(file: SourceFile) -> Iterator[Node | None]:
    """What is given to a variable, a key or a parameter that is called a host."""
    named = [each for each in file.variables if HOST_NAME.search(each.name)]
    yield from (each.value for each in named)
    yield from (value for key, value in map(keyed, file.nodes(syntax.PAIRS)) if HOST_NAME.search(key))
    for call in file.calls if named else ():
        if called := file.definition_named(call.name):
            given = zip(parameters(file.function_of(called)), call.arguments, strict=False)
            yield from (node for parameter, node in given if HOST_NAME.search(parameter.name))


def _link(file: SourceFile, node: Node, name: str, address: str, *marks: str) -> Fact:
    shown = addresses.without_password(address)
    return Fact("link", name, syntax.line(node), syntax.lines(node), shown, file.owner(node), members=marks)


def tables(file: SourceFile) -> Iterator[Fact]:
    """Those that it creates or alters, in SQL strings and in migrations."""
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
    for fact in read_sql(statements, line)[1]:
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
