"""The routes of an nginx configuration."""

import re
import shlex
from collections.abc import Iterator

from istok.rag.facts import Fact
from istok.rag.systems.code.addresses import without_password

_PASSES = ("proxy_pass", "grpc_pass", "uwsgi_pass", "fastcgi_pass")
_HOST = re.compile(r"(?:\w+://)?(?:[^/@]*@)?([^:/]*)")


def nginx_facts(name: str, text: str) -> list[Fact]:
    directives = list(_directives(text)) if "_pass" in text else []
    # An upstream or a variable stands for the hosts that it is given.
    aliases: dict[str, list[str]] = {}
    for (verb, *given), block, _ in directives:
        if verb == "server" and given and block[:1] == ["upstream"]:
            aliases.setdefault(block[-1], []).append(given[0])
        elif verb == "set" and given[1:]:
            aliases.setdefault(given[0], []).append(given[1])
    facts = []
    for (verb, *given), block, line in directives:
        if verb in _PASSES and given and block[:1] == ["location"]:
            target = without_password(given[0])
            facts.append(Fact("endpoint", f"ANY {block[-1]}", line, (line, line), target, "gateway"))
            for address in aliases.get(_host(target), [target]):
                facts.append(Fact("link", _host(address), line, (line, line), target, "nginx.routes"))
    return facts


def _host(address: str) -> str:
    return next(_HOST.finditer(address))[1]


def _directives(text: str) -> Iterator[tuple[list[str], list[str], int]]:
    """Each one's words, the words that open its block, and its line."""
    blocks: list[list[str]] = [[]]
    words: list[str] = []
    for number, line in enumerate(text.replace("${", "$").split("\n"), 1):
        lexer = shlex.shlex(line, punctuation_chars=";{}")
        lexer.whitespace_split, lexer.quotes = True, ""
        for token in (each for word in lexer for each in (word if word[0] in ";{}" else [word.strip("\"'")])):
            if token == "{":
                blocks.append(words)
            elif token == "}" and words:
                # It closes a variable, as in `${HOST}`.
                continue
            elif token == "}":
                blocks = blocks[:-1] or [[]]
            elif token != ";":
                words.append(token)
                continue
            elif words:
                yield words, blocks[-1], number
            words = []
