"""Hosts, service names, paths and gRPC clients that a file refers to: `@request`, `@host` and `@client`."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from istok.rag.facts import Fact
from istok.rag.systems.code import syntax
from istok.rag.systems.code.addresses import MAX_ADDRESS_CHARS, hosts, is_remote_host, without_password
from istok.rag.systems.code.declarations import parameters
from istok.rag.systems.code.resolver import FORMATTERS, Resolver, string, whole_strings
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.syntax import as_call, keyed

HOST_NAME = re.compile(r"host_?(?:name)?$", re.IGNORECASE)
_BASE_URL = re.compile(r"base_?(?:url|address)|api|endpoint", re.IGNORECASE)
_PATH = re.compile(r"(?:(?:https?://)?(?:\$\{[^{}]*\}|localhost|:\d*))*(/[a-z][^\s?#]*)\S*", re.IGNORECASE)


def links(file: SourceFile) -> Iterator[Fact]:
    requested: set[str] = set()
    for match in file.matches("request").values():
        node = match.node("url")
        if node and not any(map(syntax.is_function, match.call.arguments)):
            address = string(file, node) or ""
            requested.update(hosts(address))
            # A client with a base address may be given `api/orders`.
            is_relative = "relative" in match and address[:1].isalpha() and ":" not in address
            if path := _PATH.fullmatch("/" * is_relative + address):
                yield _link(file, node, path[1], without_password(Resolver(file).text(node)))
    for node in whole_strings(file):
        if node.end_byte - node.start_byte <= 2 * MAX_ADDRESS_CHARS and re.search(
            rb"[:=/]", node.text or b""
        ):
            yield from _addresses(file, node, requested)
    for node in _hosts(file):
        if node and is_remote_host(name := string(file, node) or ""):
            yield _link(file, node, name, name)
    for node, match in file.matches("client").items():
        written = string(file, match.node("name")) or syntax.text(match.node("label")) or match.call.full_name
        if found := re.fullmatch(match["service"] or r"(?:.*\.)?(\w+?)(?:Client)?", written):
            yield _link(file, node, found[found.lastindex or 0], match.call.full_name, "gRPC")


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
    for host in hosts(address):
        is_api = host in requested or _BASE_URL.search(name) or (name and "//api." in address)
        yield _link(file, node, host, without_password(address), "API" if is_api else "")


def _hosts(file: SourceFile) -> Iterator[Node | None]:
    """What is looked up as a service, or given to a variable, a key or a parameter that is called a host."""
    yield from (match.node("name") for match in file.matches("host").values())
    yield from (each.value for each in file.variables if HOST_NAME.search(each.name))
    yield from (value for key, value in map(keyed, file.nodes(syntax.PAIRS)) if HOST_NAME.search(key))
    takers = {
        file.owner(each.node).rpartition(".")[2] for each in file.variables if HOST_NAME.search(each.name)
    }
    for call in file.calls:
        if call.name in takers and (called := file.definition_named(call.name)):
            given = zip(parameters(file.function_of(called)), call.arguments, strict=False)
            yield from (node for parameter, node in given if HOST_NAME.search(parameter.name))


def _link(file: SourceFile, node: Node, name: str, address: str, mark: str = "") -> Fact:
    members = (mark,) if mark else ()
    return Fact(
        "link", name, syntax.line(node), syntax.lines(node), address, file.owner(node), members=members
    )
