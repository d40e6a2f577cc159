"""The tests that no verdict overrules: identifiers, paths, links and commands stand in the chunks, whole."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from istok.rag.answers.check.context import Passage, numbers_of, parts_of, words_of
from istok.rag.answers.check.draft import Claim
from istok.rag.answers.markup import inline_parts
from istok.rag.text.terms import folded

_SHELLS = ("bash", "sh", "shell", "zsh", "console", "powershell", "cmd")
_METHOD = "GET|POST|PUT|PATCH|DELETE"
_URL = r"\b[a-z][a-z0-9+]{1,20}://[^\s\"'`)»]*[^\s\"'`)».,;:*]"
_PATH = r"(?<![^\s(\[«\"'=*])(?:~|\.{1,2})?/[\w{<:$.][\w{}<>:$@./?&=%*-]*(?<![.:?*])"
_NAME = r"(?<![\w.$])\.?[^\W\d]\w*(?:[./@-]\w+)*"
_LITERAL = re.compile(rf"(?:\b(?:{_METHOD}) )?(?:{_URL}|{_PATH})|(?<![^\s(])--?[a-z][\w-]*|{_NAME}")
# In prose a name counts only if it is spelt as no word is: `a_b`, `aBc`, `AbcDef`, `ab.cd`, `AB-12`.
_IDENTIFIER = re.compile(r"[^\W_]_+[^\W_]|[a-z]{2}[A-Z][a-z]{2}|\w\w\.[A-Za-z]{2}|^[A-Z]{2,}-?\d{3}")
_COMMAND = re.compile(r"(?:\w+=\S* )*[A-Za-z./~][\w./~-]* +(?:--?\w|[\w./~$<\"'])")
_PLACEHOLDER = r"\$\{?\w+\}?|\{[^{}/]*\}|<[^<>]*>|(?<=/):\w+"
_EXAMPLE_HOST = re.compile(rf"{_PLACEHOLDER}|localhost|127\.0\.0\.1|([\w-]+\.)*example\.(com|org|net)")
# A route, or the prefix that a router or a controller gives its routes.
_ROUTE_PART = re.compile(r"(?:(?<![\w/.}>])|://[^/\s]+)(/[\w{}<>:$./*-]*)|\(\s*[\"']([\w{}<>:/*-]+)[\"']")
_PLAIN_OPTIONS = re.compile(r"-[sSivLGf]+|--(silent|show-error|include|verbose|location|get|fail)")
_BODY_OPTIONS = re.compile(r"-[dFb]|--(data(-raw|-binary|-urlencode)?|json|form|cookie)")
_USUAL_HEADERS = ("authorization", "content-type", "accept")


@dataclass(slots=True)
class Literals:
    # Each name, path, link or command of a claim, and the chunks that hold it: none, if it is made up.
    holders: dict[str, list[int]] = field(default_factory=dict)
    numbers: frozenset[str] = frozenset()
    # An example that no chunk has as it stands.
    composed: bool = False
    # The names and routes that no chunk has whole, and whose parts all stand in the cited chunks.
    derived: list[str] = field(default_factory=list)

    @property
    def missing(self) -> list[str]:
        return [literal for literal, holders in self.holders.items() if not holders]


def find_literals(claim: Claim, passages: Sequence[Passage]) -> Literals:
    finder = _Finder(passages)
    if claim.form == "code":
        finder.block(folded(claim.text), claim.language.lower())
    else:
        for kind, part in inline_parts(claim.text):
            (finder.code if kind == "code" else finder.prose)(folded(part))
    cited = frozenset().union(*(each.parts for each in passages if each.n in claim.cited + claim.nearby))
    for literal in finder.found.missing:
        if len(parts := finder.parts.get(literal, frozenset())) > 1 and parts <= cited:
            finder.found.derived.append(literal)
    return finder.found


def holds(text: str, token: str) -> bool:
    """Whether `token` stands in `text` whole: `ERR_401` is not in `ERR_4017`, nor `/d/4` in `/d/4/edit`."""
    before = r"(?<![\w/.-])" if token.startswith(("/", "-")) else r"(?<!\w)"
    is_address = token.startswith(("/", "-")) or "://" in token
    after = r"(?![\w-]|[./]\w)" if is_address else r"(?!\w|\.\d|-\w)" if "-" in token else r"(?!\w|\.\d)"
    return re.search(before + re.escape(token.rstrip("/") or "/") + after, text, re.IGNORECASE) is not None


class _Finder:
    def __init__(self, passages: Sequence[Passage]) -> None:
        self._passages = passages
        self.found = Literals()
        # Of each name and route. A command, a host or a file's name is never made from parts.
        self.parts: dict[str, frozenset[str]] = {}

    def prose(self, text: str) -> None:
        # "Step 2" and "passage 3" point into the answer or its context, and state no quantity.
        pointers = r"(?i)\b(?:step|passage|chunk|шаг|фрагмент)\w{0,2} \d\d?\b(?:(?:,|,? and| и) \d\b)*"
        self._literals(re.sub(pointers, " ", text), every_name=False)

    def block(self, code: str, language: str) -> None:
        if self._note_if_copied(code):
            return
        self.found.composed = True
        if _is_json(code):
            self._fields(code)
            return
        # A quoted argument may run over several lines, and so may a line that ends with a backslash.
        for line in re.findall(r"(?:\s'[^']*'|\\\n|[^\n])+" if "curl " in code else r"(?:\\\n|.)+", code):
            line, *comment = re.split(r"(?:^|\s)(?:#|//) ", line.replace("\\\n", " ").strip(), maxsplit=1)
            self.prose("".join(comment))
            self.code(line, is_command=language in _SHELLS)

    def code(self, code: str, *, is_command: bool = False) -> None:
        code = code.strip().removeprefix("$ ")
        if not re.search(r"\w", code) or ((is_command or " " in code) and self._note_if_copied(code)):
            return
        if code.startswith("curl "):
            self.found.composed = True
            self._curl(code)
        elif " && " in code:
            for command in code.split(" && "):
                self.code(command, is_command=is_command or bool(_COMMAND.match(code)))
        elif is_command or (_COMMAND.match(code) and not re.match(rf"({_METHOD}) ", code)):
            self.found.holders[code] = []
        else:
            self._literals(code, every_name=True)

    def _note_if_copied(self, code: str) -> bool:
        """Word for word, apart from spacing, quotes, and placeholders of the source that are filled in."""
        wanted = _command_words(code)
        # Backticks are markup in a source, but a shell runs what stands between them.
        passages = [p for p in self._passages if all(run in p.searched for run in re.findall("`.*?`", code))]
        holders = [p.n for p in passages if wanted and _holds_run(_command_words(p.searched), wanted)]
        if holders:
            self.found.holders[code] = holders
        return bool(holders)

    def _literals(self, text: str, *, every_name: bool) -> None:
        text = re.sub(r"(?<![\w/])<[^<>]*>", " ", text)
        for literal in _LITERAL.findall(text):
            method, _, address = literal.rpartition(" ")
            if "://" in address or address.startswith("/"):
                self._address(address, method)
            elif (every_name and literal.isascii()) or literal[0] == "-" or _IDENTIFIER.search(literal):
                # In prose a slash also stands for "or", unless a file's name follows it.
                for name in [literal] if every_name or "." in literal else literal.split("/"):
                    self._name(name)
            else:
                continue
            text = text.replace(literal, " ", 1)
        self.found.numbers |= numbers_of(text)

    def _name(self, name: str) -> None:
        self.found.holders[name] = [p.n for p in self._passages if _holds_name(p, name)]
        if "." not in name and "/" not in name:
            self._note_parts(name, name)

    def _address(self, address: str, method: str, *, in_curl: bool = False) -> None:
        literal = f"{method} {address}".strip()
        holders = [p.n for p in self._passages if holds(p.searched, address)]
        if holders and not method:
            self.found.holders[literal] = holders
            return
        url = re.fullmatch(r"(?:https?://)?([^/?]*?)(?::(\d+|\$\w+|<\w+>))?(/[^?]*)?(?:\?(.*))?", address)
        host, port, path, query = url.groups("") if url else (address, "", "", "")
        is_known = in_curl and any(holds(p.searched, host) for p in self._passages)
        if host and not (holders or is_known or _EXAMPLE_HOST.fullmatch(host)):
            self.found.holders[literal] = []
            return
        if port.isdigit():
            self.found.holders[port] = [p.n for p in self._passages if port in p.numbers]
        self._fields(query)
        if host and not _segments(path):
            return
        parts = list(_route_parts(self._passages))
        self.found.holders[literal] = _route_holders(_segments(path), method, parts, in_curl=in_curl)
        self._note_parts(literal, "/".join(_segments(path)))

    def _note_parts(self, literal: str, spelt: str) -> None:
        # What stands inside a longer name is a piece of that one, and is not made of parts.
        if not any(spelt in each.searched for each in self._passages):
            self.parts[literal] = parts_of(spelt)

    def _fields(self, body: str) -> None:
        """The values of an example are free, and its keys are not."""
        for quoted, bare in re.findall(r'"([^"]+)"\s*:|(?:^|[&;] ?)([\w.-]+)=', body):
            self._name(quoted or bare)

    def _curl(self, command: str) -> None:
        lexer = shlex.shlex(re.sub(r"<\w[\w -]*(?<! )>", "{x}", command), posix=True, punctuation_chars=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        try:
            words = list(lexer)[1:]
        except ValueError:
            words = []
        if "|" in words and re.fullmatch(r"\| jq( \.[\w.\[\]]*)?", " ".join(words[words.index("|") :])):
            words = words[: words.index("|")]
        method, implied, addresses, rest = "", "GET", [], iter(words)
        for word in rest:
            if word.startswith("-X") or word == "--request":
                method = word.removeprefix("-X").removeprefix("--request") or next(rest, "")
            elif word in ("-H", "--header"):
                if (header := next(rest, "").partition(":")[0]).lower() not in _USUAL_HEADERS:
                    self._name(header)
            elif _BODY_OPTIONS.fullmatch(word):
                self._fields(next(rest, ""))
                implied = implied if word in ("-b", "--cookie") or "-G" in words else "POST"
            elif word in ("-u", "--user"):
                next(rest, "")
            elif not _PLAIN_OPTIONS.fullmatch(word):
                addresses.append(word)
        # Anything else that a shell would run or read, and any other option, makes it a command of its own.
        if len(addresses) != 1 or re.search(r"\$\(|`|[ ='\"]@[/~.]", command):
            self.found.holders[command] = []
        else:
            self._address(addresses[0], method or implied, in_curl=True)


def _is_json(code: str) -> bool:
    try:
        return isinstance(json.loads(code), dict | list)
    except (ValueError, RecursionError):
        return False


def _holds_name(passage: Passage, name: str) -> bool:
    if holds(passage.searched, name):
        return True
    if name.isalpha() and not _IDENTIFIER.search(name):
        return bool(words_of(name)) and words_of(name) <= passage.words
    # `Invoice.total` and a nested setting are declared a part at a time. A file's extension is no such part.
    *owners, last = name.split(".")
    is_declared = re.search(rf"(?<![\w.]){re.escape(last)}(?!\w)", passage.text)
    return bool(owners and is_declared) and all(holds(passage.searched, owner) for owner in owners if owner)


def _command_words(text: str) -> list[str]:
    words = re.findall(r"<[\w -]+>|\$?\{+[\w .-]+\}+|\$\(|[|&;>]+|[^\s\"'`,()\[\]\\=|&;>«»*]+|\*(?!\*)", text)
    return [word.rstrip(".:") or word for word in words if word != "$"]


def _holds_run(source: Sequence[str], wanted: Sequence[str]) -> bool:
    def fits(word: str, known: str) -> bool:
        return word == known or (known[0] in "<{" and known[-1] in ">}" and word[0] not in "-|&;>$")

    starts = (at for at in range(len(source) - len(wanted) + 1) if source[at] == wanted[0])
    return any(all(map(fits, wanted, source[at : at + len(wanted)])) for at in starts)


def _segments(path: str) -> list[str]:
    return [segment for segment in re.sub(_PLACEHOLDER, "*", path).split("/") if segment]


def _route_parts(passages: Sequence[Passage]) -> Iterator[tuple[int, list[str], set[str]]]:
    """Each path in the chunks: its chunk, its segments, and the HTTP methods named on its line."""
    for passage in passages:
        for line in passage.searched.split("\n"):
            methods = set(re.findall(rf"(?<![A-Z])(?:{_METHOD})", line.upper()))
            for path, bare in _ROUTE_PART.findall(line):
                yield passage.n, _segments(path.rstrip(".:").removesuffix("**") or f"/{bare}"), methods


def _route_holders(
    route: list[str], method: str, parts: Sequence[tuple[int, list[str], set[str]]], *, in_curl: bool
) -> list[int]:
    """The chunks with the route's last part, if the route is paths of the chunks put end to end."""

    def fits(at: int, part: list[str]) -> bool:
        # A bare `/{id}` must not vouch for any word at all, so only a value or a placeholder fills it.
        is_free = in_curl and part[:1] != ["*"]
        return len(route) - at >= len(part) and all(
            segment == known
            or (known == "*" and (is_free or segment.isupper() or re.search(r"[\d@]", segment)))
            for segment, known in zip(route[at:], part, strict=False)
        )

    reached = {0}
    for at in range(len(route)):
        if at in reached:
            reached |= {at + len(part) for _, part, _ in parts if fits(at, part)}
    last = [
        (n, methods)
        for n, part, methods in parts
        if (part or not route) and (at := len(route) - len(part)) in reached and fits(at, part)
    ]
    return list(dict.fromkeys(n for n, methods in last if not method or not methods or method in methods))
