"""Code and commands in an answer: copied from a source, or composed only of what the sources hold."""

import keyword
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from urllib.parse import parse_qsl

from istok.rag.answers.check.literals import holds_token
from istok.rag.answers.citations import Span
from istok.rag.answers.passages import Passage
from istok.rag.routes import METHODS, fits, prefixes_in, routes_in
from istok.rag.text.terms import folded

_SHELLS = frozenset(["", "bash", "sh", "shell", "console", "zsh", "text", "powershell", "cmd", "http"])
_STAND_IN = re.compile(r"<[^<>]+>|\$\{?\w+\}?|\{\{?\w+\}\}?|\.\.\.|…")
_STAND_IN_HOST = re.compile(
    rf"(?:localhost|127\.0\.0\.1|(?:[\w-]+\.)*example(?:\.(?:com|org|net))?|(?:your|my)[\w-]*|host(?:name)?|server"
    rf"|[A-Z_]+|{_STAND_IN.pattern})(?::(?P<port>\d+)|:\D\S*)?"
)
_WORDS_OF_A_NAME = 3
_USUAL_PORTS = ("80", "443", "3000", "5000", "8000", "8080")
_URL = re.compile(r"(?:https?://)?(?P<host>[^/?]*)(?P<path>[^?#]*)\??(?P<query>[^#]*)")
_USUAL_HEADERS = ("content-type", "accept", "authorization")
_BODY_OPTIONS = ("-d", "--data", "--data-raw", "--data-binary", "--data-urlencode", "--json", "-F", "--form")
_OTHER_OPTIONS = ("-X", "--request", "-H", "--header", "-u", "--user", "-o", "--output", "--url")
_SWITCHES = re.compile(r"-[sSivLfGOg]+|--(?:silent|show-error|include|verbose|location|fail|get|compressed)")
_OTHER_KEYWORDS = "print true false null const let var new func function nil err self this result response"
_SYNTAX = frozenset([*keyword.kwlist, *_OTHER_KEYWORDS.split()])


class UnsupportedError(Exception):
    """The sources do not hold it. The message is the reason given in `removed`."""


@dataclass(frozen=True, slots=True)
class CodeSupport:
    spans: tuple[Span, ...]
    composed: bool


def check_code(code: str, language: str, passages: Sequence[Passage]) -> CodeSupport:
    """`passages` are in order of preference."""
    if span := _copied(code, passages):
        return CodeSupport((span,), composed=False)
    if code.lstrip().startswith(("{", "[")):
        return CodeSupport(tuple(_json_example(code, passages)), composed=True)
    spans, composed = [], False
    for line in _commands(code):
        if span := _copied(line, passages):
            spans.append(span)
        elif line.startswith("curl "):
            spans += _curl(line, passages)
            composed = True
        elif request := re.fullmatch(rf"({METHODS}) (/\S*)(?: HTTP/[\d.]+)?", line):
            spans.append(find_route(request[2], request[1], passages, with_values=True))
        elif language.lower() in _SHELLS and not re.match(r"[\w.]+(?:\(| = )", line):
            spans.append(_adapted(line, passages))
        else:
            spans += _from_known_names(line, passages)
            composed = True
    if not spans:
        raise UnsupportedError("the code is not in the sources")
    return CodeSupport(tuple(spans), composed)


def _commands(code: str) -> Iterator[str]:
    pending = ""
    for line in code.replace("\\\n", " ").split("\n"):
        pending = f"{pending} {line}".strip().removeprefix("$ ")
        # A request's body may run over several lines.
        if not (pending.startswith("curl ") and pending.count("'") % 2):
            if re.search(r"\w", pending) and not _is_harmless_comment(pending, code):
                yield pending
            pending = ""
    if pending:
        yield pending


def _is_harmless_comment(line: str, code: str) -> bool:
    """A short comment with no number, path or identifier but those of the code itself."""
    comment = re.fullmatch(r"(?:#|//) ?(?:\d\. )?(.{0,80})", line)
    rest = code.replace(line, "")
    return comment is not None and all(each in rest for each in re.findall(r"\w*[\d/_][\w/]*", comment[1]))


def _copied(code: str, passages: Sequence[Passage]) -> Span | None:
    words = code.replace("\\\n", " ").split()
    if not words:
        return None
    pattern = r"(?<![\w/.-])" + r"(?:\s|\\\n)+".join(map(re.escape, words)) + r"(?![\w/-]|\.\w)"
    pattern += "" if _only_names_a_command(words) else r"(?![^\n`|&#;]* --?[A-Za-z])"
    for passage in passages:
        text = passage.hit.chunk.text
        if all(word in text for word in words) and (match := re.search(pattern, text)):
            return Span(passage.n, *match.span())
    return None


def _adapted(command: str, passages: Sequence[Passage]) -> Span:
    """A source's command with `sudo` put in front or its placeholders filled in, or its first words alone."""
    words = [word.strip("\"'") for word in folded(command).partition(" # ")[0].removeprefix("sudo ").split()]
    for passage in passages:
        for line in re.finditer(r"(?:[^\n]*\\\n)*[^\n]+", passage.hit.chunk.text):
            for written in folded(line[0]).partition(" # ")[0].split("`"):
                known = [word.strip("\"'*,;()").rstrip(".") or word for word in written.split()]
                rest = known[known.index(words[0]) + 1 :] if words[0] in known else None
                if rest is not None and _follows(words[1:], rest) and not _drops_an_option(words, rest):
                    return Span(passage.n, *line.span())
    raise UnsupportedError(f"the command `{command[:200]}` is not in the sources")


def _drops_an_option(words: Sequence[str], known: Sequence[str]) -> bool:
    """Without `--dry-run` or `-n staging` it is another command."""
    own = list(takewhile(lambda word: word not in ("|", "&&"), known))
    dropped = (word for word in own if re.match(r"--?[A-Za-z]", word) and word not in words)
    return any(dropped) and not _only_names_a_command(words)


def _only_names_a_command(words: Sequence[str]) -> bool:
    """As `helm rollback` does."""
    return len(words) <= _WORDS_OF_A_NAME and all(re.fullmatch(r"[a-z][a-z-]*", word) for word in words)


def _follows(words: Sequence[str], known: Sequence[str]) -> bool:
    rest = iter(known)
    return all(
        any(
            word.rstrip(".") == other.rstrip(".")
            or _STAND_IN.fullmatch(word)
            or (_STAND_IN.fullmatch(other) and re.fullmatch(r"\w[\w.-]*", word))
            for other in rest
        )
        for word in words
    )


def find_route(path: str, method: str, passages: Sequence[Passage], *, with_values: bool = False) -> Span:
    """Where the route is declared. A router's prefix may be in another passage."""
    other_method = False
    for passage in passages:
        text = passage.hit.chunk.text
        own = [
            prefix
            for p in passages
            if p.hit.document == passage.hit.document
            for prefix in prefixes_in(p.text)
        ]
        outer = [prefix for p in passages if not routes_in(p.text) for prefix in prefixes_in(p.text)]
        prefixes = {*own, *outer, *(first + second for first in outer for second in own)}
        for route in routes_in(text):
            # `/{id}` alone would fit any path once its parameter is filled in.
            lacks_prefix = own and not route.is_grouped and fits(path, route.path, with_values=True)
            filled = with_values and not (lacks_prefix and not fits(path, route.path))
            if fits(path, route.path, outer if route.is_grouped else prefixes, with_values=filled):
                if not method or not route.methods or method in route.methods:
                    return _line_at(passage, route.start)
                other_method = True
    for passage in passages if not other_method else ():
        for written in re.finditer(r"/[\w./{}<>:$-]*[\w}>]", passage.hit.chunk.text):
            known = re.sub(r"^//[^/]*", "", written[0])
            declared_so = not method or method == "GET" or holds_token(passage.text, method)
            if declared_so and re.search(r"/\w", known) and fits(path, known, with_values=with_values):
                return _line_at(passage, written.start())
    raise UnsupportedError(f"`{f'{method} {path}'.strip()}` is not in the sources")


def _line_at(passage: Passage, offset: int) -> Span:
    text = passage.hit.chunk.text
    return Span(
        passage.n, text.rfind("\n", 0, offset + 1) + 1, offset + len(text[offset:].partition("\n")[0])
    )


def _curl(command: str, passages: Sequence[Passage]) -> list[Span]:
    try:
        words = iter(shlex.split(re.sub(r"\| *jq(?: +[^|;&`$]*)?$", "", command), comments=True)[1:])
    except ValueError as error:
        raise UnsupportedError("the curl command is malformed") from error
    if re.search(r"\$\((?!uuidgen\))|`", command):
        raise UnsupportedError("the curl command runs another command")
    method, has_body = "", False
    urls: list[str] = []
    fields: list[str] = []
    for word in words:
        option, value = (word[:2], word[2:]) if re.match(r"-[XHd].", word) else (word, "")
        if option in _BODY_OPTIONS or option in _OTHER_OPTIONS:
            value = value or next(words, "")
        if option in ("-X", "--request"):
            method = value.upper()
        elif option in _BODY_OPTIONS:
            has_body = True
            fields += (
                _json_keys(value) if value.lstrip()[:1] in ("{", "[") else re.findall(r"([\w-]+)=", value)
            )
        elif option in ("-H", "--header"):
            name = value.partition(":")[0].strip()
            fields += [] if name.lower() in _USUAL_HEADERS else [name]
        elif option in ("-G", "--get"):
            method = "GET"
        elif option == "--url" or not option.startswith("-"):
            urls.append(value or option)
        elif option not in _OTHER_OPTIONS and not _SWITCHES.fullmatch(option):
            fields.append(option)
    if len(urls) != 1 or not (url := _URL.match(urls[0])):
        raise UnsupportedError("the curl command does not name exactly one address")
    _check_host(url["host"], passages)
    route = find_route(url["path"], method or ("POST" if has_body else "GET"), passages, with_values=True)
    fields += [name for name, _ in parse_qsl(url["query"], keep_blank_values=True)]
    return [route, *_fields(fields, sorted(passages, key=lambda passage: passage.n != route.n))]


def _check_host(host: str, passages: Sequence[Passage]) -> None:
    stand_in = _STAND_IN_HOST.fullmatch(host)
    if not host or (stand_in and stand_in["port"] in (None, *_USUAL_PORTS)):
        return
    for part in [stand_in["port"]] if stand_in else host.split(":"):
        if not any(holds_token(passage.text, part) for passage in passages):
            raise UnsupportedError(f"the address `{host}` is not in the sources")


def _json_keys(body: str) -> list[str]:
    return re.findall(r"[\"']([^\"'\n]{1,80})[\"']\s*:", body)


def _json_example(body: str, passages: Sequence[Passage]) -> list[Span]:
    """A JSON example may make up a value, but not change one that a source gives."""
    for key, value in re.findall(r"\"([\w-]{1,80})\"\s*:\s*(-?\d[\d.]*|true|false)", body):
        given = {
            found.lower()
            for passage in passages
            for found in re.findall(rf"\"{key}\"\s*:\s*(-?\d[\d.]*|[Tt]rue|[Ff]alse)", passage.text)
        }
        if given and value not in given:
            raise UnsupportedError(f"the sources give `{key}` another value")
    if not _json_keys(body):
        raise UnsupportedError("the code is not in the sources")
    return _fields(_json_keys(body), passages)


def _fields(names: Sequence[str], passages: Sequence[Passage]) -> list[Span]:
    spans = []
    for name in dict.fromkeys(names):
        # A framework reads the header `X-Api-Key` into the parameter `x_api_key`.
        spellings = {name, name.replace("-", "_")} if name[0] != "-" else {name}
        holder = next((p for p in passages if any(holds_token(p.text, each) for each in spellings)), None)
        if holder is None:
            raise UnsupportedError(f"`{name}` is not in the sources")
        lines = [
            line for line in holder.statements if any(holds_token(line.reading, each) for each in spellings)
        ]
        spans.append(holder.span_of(lines[:1]))
    return spans


def _from_known_names(line: str, passages: Sequence[Passage]) -> list[Span]:
    """A line of a program that calls only what the sources define, with only their numbers."""
    for key, value in re.findall(r"(\w+) ?[=:] ?(\d[\d.]*)", line):
        given = {each for p in passages for each in re.findall(rf"\b{key} ?[=:] ?(\d[\d.]*)", p.text)}
        if given and value not in given:
            raise UnsupportedError(f"the sources give `{key}` another value")
    # The example's own variables, plain strings and arguments are its to choose.
    line = re.sub(r"^[a-z]\w* = (?=\w.*\()|([\"'])[\w -]*\1(?!:)|(?<=\w=)\d+\b", " ", line)
    line = re.sub(r"(?<=[(,]) ?\d[\d.]*(?=[,)])", " ", line)
    return _fields([name for name in re.findall(r"\d[\d.]*\d|\w+", line) if name not in _SYNTAX], passages)
