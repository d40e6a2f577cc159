"""The services, methods and messages of a Protocol Buffers file."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

from antlr4 import CommonTokenStream, InputStream, ParserRuleContext, PredictionMode
from antlr4.ListTokenSource import ListTokenSource
from proto_schema_parser.antlr.ProtobufLexer import ProtobufLexer
from proto_schema_parser.antlr.ProtobufParser import ProtobufParser

from istok.rag.chunking.blocks import Block
from istok.rag.facts import Fact

# The parser is slow, and a longer file is read as plain lines.
MAX_PARSED_CHARS = 300_000

_COMMENTS = (ProtobufLexer.LINE_COMMENT, ProtobufLexer.BLOCK_COMMENT)
_HTTP_METHODS = ("get", "put", "post", "delete", "patch")


def read_proto(text: str) -> tuple[list[Block], list[Fact]]:
    """Of a file with a syntax error, the parts that parse."""
    lexer = ProtobufLexer(InputStream(text if len(text) <= MAX_PARSED_CHARS else ""))
    lexer.removeErrorListeners()
    # The grammar allows comments only between declarations.
    tokens = [token for token in lexer.getAllTokens() if token.type not in _COMMENTS and not token.channel]
    if not tokens:
        return [], []
    parser: Any = ProtobufParser(CommonTokenStream(ListTokenSource(tokens)))
    parser.removeErrorListeners()
    parser._interp.predictionMode = PredictionMode.SLL
    facts: list[Fact] = []
    try:
        return _blocks(parser.file_(), (), facts), facts
    except RecursionError:
        return [], []


def _blocks(outer: Any, path: tuple[str, ...], facts: list[Fact]) -> list[Block]:
    """The declarations within `outer`. Their facts are added to `facts`."""
    blocks = []
    for node in _within(outer, "serviceDecl", "methodDecl", "messageDecl", "enumDecl"):
        name = _first(node, "serviceName", "methodName", "messageName", "enumName")
        if not name.isidentifier():
            continue
        lines = (node.start.line, max(node.start.line, (node.stop or node.start).line))
        if _rule(node) == "methodDecl":
            facts += _endpoints(node, name, path[-1], lines, outer.start.line)
        else:
            facts.append(Fact("definition", name, lines[0], lines, "type", ".".join(path)))
        inner = _blocks(node, (*path, name), facts)
        blocks.append(Block((*path, name), lines, inner, stands_alone=_rule(node) == "serviceDecl"))
    return blocks


def _endpoints(method: Any, name: str, service: str, lines: tuple[int, int], above: int) -> Iterator[Fact]:
    """The gRPC method, and the HTTP paths that a `google.api.http` option gives it."""
    takes, returns = (
        tuple(_first(side, "methodDeclTypeName").rpartition(".")[2] for side in _within(method, rule))
        for rule in ("inputType", "outputType")
    )
    fact = Fact("endpoint", f"{service}/{name}", lines[0], lines, name, service, takes=takes, returns=returns)
    yield (fact := replace(fact, context_lines=(above,)))
    for option in _within(method, "optionDecl"):
        if "google.api.http" in _first(option, "optionName"):
            written = option.parser.getTokenStream().getTokens(*option.getSourceInterval())
            for key, value in pairwise(token for token in written if token.text not in (":", "=")):
                if key.text in _HTTP_METHODS:
                    yield replace(fact, name=f"{key.text.upper()} {value.text[1:-1]}", line=value.line)


def _within(node: Any, *rules: str) -> Iterator[Any]:
    """The outermost nodes of these rules below `node`."""
    for child in node.getChildren(lambda each: isinstance(each, ParserRuleContext)):
        if _rule(child) in rules:
            yield child
        else:
            yield from _within(child, *rules)


def _first(node: Any, *rules: str) -> str:
    return next((str(found.getText()) for found in _within(node, *rules)), "")


def _rule(node: Any) -> str:
    return str(ProtobufParser.ruleNames[node.getRuleIndex()])
