"""The routes of an nginx configuration."""

import re
from collections.abc import Iterator

from istok.rag.facts import Fact
from istok.rag.systems.code.addresses import without_password

_PASSES = ("proxy_pass", "grpc_pass", "uwsgi_pass", "fastcgi_pass")
# A comment, a sign, or a word, which may hold a template's `${HOST}`.
_TOKEN = re.compile(r"#.*|[;{}]|(?:\$\{\w+\}|[^\s;{}])+")
_AROUND_HOST = re.compile(r"^(?:\w+://)?(?:[^/@]*@)?|[:/].*")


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
            hosts = (
                _AROUND_HOST.sub("", each) for each in aliases.get(_AROUND_HOST.sub("", target), [target])
            )
            facts += (Fact("link", host, line, (line, line), target, "nginx.routes") for host in hosts)
    return facts


def _directives(text: str) -> Iterator[tuple[list[str], list[str], int]]:
    """Each one's words, the words that open its block, and its line."""
    blocks: list[list[str]] = [[]]
    words: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        for token in _TOKEN.findall(line):
            if token == "{":
                blocks.append(words)
            elif token == "}" and blocks[1:]:
                blocks.pop()
            elif token == ";" and words:
                yield words, blocks[-1], number
            if token in (";", "{", "}"):
                words = []
            elif not token.startswith("#"):
                words.append(token.strip("\"'"))
