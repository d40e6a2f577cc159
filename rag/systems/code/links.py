"""Hosts, service names and gRPC clients that a file refers to. Not all of them are services."""

import re
from collections.abc import Iterator
from dataclasses import replace

from istok.rag.facts import Fact
from istok.rag.systems.code.addresses import MAX_ADDRESS_CHARS, hosts, is_remote_host, without_password
from istok.rag.systems.code.expressions import (
    PAIRS,
    Call,
    chained_after,
    enclosing_call,
    is_function,
    type_names,
)
from istok.rag.systems.code.routing import UNKNOWN
from istok.rag.systems.code.source import SourceFile
from istok.rag.systems.code.strings import FORMATTERS, string, whole_strings
from istok.rag.systems.code.syntax import Syntax
from istok.rag.systems.frameworks import FRAMEWORKS

HOST_NAME = re.compile(r"host_?(?:name)?['\"]?$", re.IGNORECASE)
_CLIENTS = FRAMEWORKS.clients
_BASE_URL = re.compile(r"base_?(?:url|address)|api|endpoint", re.IGNORECASE)
_PATH = re.compile(r"(?:\$\{[^{}]*\}|https?://localhost[:\d]*)?(/[a-z][^\s?#]*)\S*", re.IGNORECASE)


def links(file: SourceFile) -> Iterator[Fact]:
    for whole, literal in whole_strings(file):
        if whole.end - whole.start <= 2 * MAX_ADDRESS_CHARS and re.search("[:=/]", whole.whole_text):
            yield from _addresses(file, whole, literal)
    for variable in file.variables:
        if variable.value and HOST_NAME.search(variable.name):
            yield from _host(file, variable.value)
    for pair in file.nodes(*PAIRS):
        if (parts := pair.children) and HOST_NAME.search(parts[0].text):
            yield from _host(file, parts[-1])
    for call in file.calls:
        yield from _passed_hosts(file, call)
        if service := _stub(file, call):
            yield replace(_link(file, call.node, service, call.full_name, call.line), members=("gRPC",))
    for found in file.definitions if file.language == "java" else ():
        marks = [*found.annotations, *(mark for field in found.fields for mark in field.annotations)]
        for mark in marks:
            if mark.name in _CLIENTS.lookups:
                yield from _host(file, mark.argument(0, "name", "value"))


def _addresses(file: SourceFile, whole: Syntax, literal: Syntax) -> Iterator[Fact]:
    # A format string is read with its values.
    call = enclosing_call(whole) or next(chained_after(whole), None)
    is_template = call and call.name in FORMATTERS and whole in (call.receiver, call.argument(0))
    address = _with_defaults(string(file, call.node if call and is_template else whole) or "")
    node = call.node if call and is_template else whole
    user, holder = enclosing_call(node), file.variable_holding(node)
    key = node.parent.children[0].text if node.parent and node.parent.type in PAIRS else ""
    is_requested = bool(user and user.name in _CLIENTS.requests and not any(map(is_function, user.arguments)))
    name = holder.name if holder else key
    is_api = is_requested or _BASE_URL.search(name) or (name and "//api." in address)
    for host in hosts(address):
        link = _link(file, whole, host, without_password(address), literal.line)
        yield replace(link, members=("API",)) if is_api else link
    if (is_requested or key == "url") and (path := _PATH.fullmatch(address)):
        yield _link(file, whole, path[1], path[1], literal.line)


def _host(file: SourceFile, node: Syntax | None) -> Iterator[Fact]:
    name = _with_defaults(string(file, node) or "")
    if node and is_remote_host(name):
        yield _link(file, node, name, name, node.line)


def _passed_hosts(file: SourceFile, call: Call) -> Iterator[Fact]:
    if call.name in _CLIENTS.lookups:
        yield from _host(file, call.argument(0))
    elif call.arguments and (called := file.definition_named(call.name)) and called.kind == "function":
        for parameter, given in zip(file.parameters(called), call.arguments, strict=False):
            if HOST_NAME.search(parameter.name):
                yield from _host(file, given)


def _stub(file: SourceFile, call: Call) -> str | None:
    if call.name == "AddGrpcClient":
        return "".join(type_names(call.type_arguments)[-1:]).removesuffix("Client")
    if file.language == "javascript":
        # As in `new proto.CartService(address, grpc.credentials.createInsecure())`.
        has_credentials = call.constructs and any(
            "credentials" in given.text.lower() for given in call.arguments[1:2]
        )
        return call.name.removesuffix("Client") if has_credentials else None
    pattern = _CLIENTS.stubs.get(file.language)
    match = pattern.fullmatch(call.full_name) if pattern and len(call.arguments) == 1 else None
    return match[match.lastindex or 0] if match else None


def _with_defaults(text: str) -> str:
    """Spring's `${name:default}` as its default."""
    return UNKNOWN.sub(lambda unknown: unknown[1].partition(":")[2] or unknown[0], text)


def _link(file: SourceFile, node: Syntax, name: str, address: str, line: int) -> Fact:
    return Fact("link", name, line, node.lines, address, file.owner(node))
