"""Masking passwords, tokens and private keys before a text is parsed or cut. Its lines keep their numbers."""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain, zip_longest

from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

from istok.rag.chunking.packing import Line, Section
from istok.rag.chunking.spool import in_batches
from istok.rag.readers.reading import Text
from istok.rag.readers.secret_cues import MASK, Finder, Span
from istok.rag.readers.secret_values import LEAKED, MADE_UP, PIECE, PUBLIC, kind_of
from istok.rag.readers.secret_words import shadows
from istok.rag.systems.config.tree import MAX_PARSED_CHARS, parse_yaml
from istok.rag.values import Chunk

_MAX_REMEMBERED = 10_000
_REPEAT = re.compile(r"""[^\s"'`=:;,@()<>]{7,}[^\s"'`=:;,@()<>.]""")
# The other detectors judge an address or a name's value, or take ordinary words and hashes.
_VENDORS = [
    re.compile(rf"(?:{pattern.pattern})[\w+/=.-]*(?<!\.)", pattern.flags)
    for detector in dict[str, type](get_mapping_from_secret_type_to_class()).values()
    if not re.search("basic|ip_public|private_key|artifactory|twilio|ibm|cloudant|layer", detector.__module__)
    for pattern in vars(detector).get("denylist", ())
]
_LONG_RUN = re.compile(r"(?<![\w+/-])(?=[\w+/-]{16})[A-Za-z_+/-]*+\d[\w+/-]*=*", re.ASCII)
# detect-secrets finds only the opening line of a key, and not that of an encrypted one.
_KEY_PART = re.compile(
    r"(?P<opening>BEGIN [A-Z\d ]{0,30}PRIVATE KEY|Private-Lines)|(?P<closing>-- ?END |Private-MAC)"
    r"|\\+[rn]|(?P<piece>(?:[A-Za-z\d+/=]|\\+/){6,})"
)
# A key's lines may have others among them: armour fields, a page's footer, somebody's message.
_LINES_WITHIN_KEY = 6
_SETTING = re.compile(r"\s*(?:([\w.-]+) ?(?::(?: |$)|= ?(?=[^=])))?(.*)")
# A key that holds words of a language. A file with little else is a translation, and its "password" a label.
_CAPTION = re.compile(r"""\s*"?([\w.-]+)"? *[:=] *["']?(?![a-zа-я]|[A-Z_]{5})(?=\\u|\w)(\\u....|\D)++$""")
_IN_ADDRESS = re.compile(
    r"""(?x) ://[^\s:/@"'<>]{0,100}:(?!\d+[/?])([^\s"'<>]{3,200})@(?=[\w\[${]) | ://(\w{20,})@
    | (?:://|\w[:/])([^\s"'<>:;/@{}]{3,100})@(?:[a-z][\w-]*+(?![.!]\w)|\d+\.)"""
)


class Masker:
    """For one file. With `passwords` off, it masks only private keys."""

    def __init__(self, name: str, *, passwords: bool = True) -> None:
        # Each masked value, and whether it is no ordinary word, and so is masked wherever else it stands.
        self.found = found = dict[str, bool]()
        self._ending, self._passwords = "." + name.lower().rpartition(".")[2], passwords
        self._without_repeats = partial(_REPEAT.sub, lambda word: MASK if found.get(word[0]) else word[0])
        self._finder, self.has_key, self._key_lines_left = Finder("plain"), False, 0

    def text(self, text: Text, syntax: str) -> Text:
        """A big text is masked afresh at each reading, block by block."""
        masked = text.changed(partial(self._blocks, syntax))
        is_big = len(text.head(MAX_PARSED_CHARS)) > MAX_PARSED_CHARS
        return masked if is_big else Text(partial(iter, list(masked.blocks())))

    def section(self, section: Section) -> Section:
        return replace(section, more=self._lines(section.more), heading=self._label(section.heading))

    def chunk(self, chunk: Chunk) -> Chunk:
        """The last pass, for what a heading, a locator, a header or an earlier section repeats."""
        *header, rows = chunk.text.split("\n", chunk.header_lines)
        text = "\n".join([*map(self._label, header), self._without_repeats(rows)])
        labels = {at: self._label(at.replace("%20", " ")) for at in {*chunk.places} if "section=" in at}
        places = tuple(labels.get(at, at).replace(" ", "%20") for at in chunk.places)
        return replace(chunk, text=text, heading=self._without_repeats(chunk.heading), places=places)

    def _blocks(self, syntax: str, blocks: Iterable[str]) -> Iterator[str]:
        """They are parted anew between YAML's documents or items, so that no Secret is in two halves."""
        self._finder, self._key_lines_left, held = Finder(syntax), 0, ""
        for block in chain(blocks, [None]):
            borders = (held.rfind(border) + 1 for border in ("\n---", "\n- ", "\n```", "\n#", "\n\n"))
            end = next(filter(None, borders), len(held) * (len(held) > MAX_PARSED_CHARS))
            whole, held = (held, "") if block is None else (held[:end], held[end:] + block)
            if whole:
                lines = self._masked(whole.removesuffix("\n").split("\n"), syntax)
                yield "\n".join(lines) + "\n" * whole.endswith("\n")

    def _lines(self, source: Iterable[Line]) -> Iterator[Line]:
        for lines in in_batches(source):
            headers = ["\n".join(above.text for above in line.header) for line in lines]
            texts = self._masked([line.text for line in lines], "plain", headers)
            yield from map(lambda old, new: old if new == old.text else replace(old, text=new), lines, texts)

    def _label(self, text: str) -> str:
        spans = [*Finder("plain").spans(text), *_evident(text)] if self._passwords else []
        return self._without_repeats(self._replaced(text, spans))

    def _masked(self, lines: list[str], syntax: str, headers: Iterable[str] = ()) -> list[str]:
        if self._key_lines_left or any("PRIVATE KEY" in line or "Private-Lines" in line for line in lines):
            lines = [self._replaced(line, self._key_spans(line), "[key]") for line in lines]
        if not self._passwords:
            return lines
        declared, parsed = _kubernetes_secrets(lines), cache(partial(shadows, self._ending, lines[:], syntax))
        keys = {m[0]: m[1] for m in map(_CAPTION.match, lines) if m and syntax in ("json", "yaml", "data")}
        labels = keys if len({*keys.values()}) > max(9, sum(map(bool, lines)) / 2) else {}
        for index, (line, header) in enumerate(zip_longest(lines, headers, fillvalue="")):
            spans = [] if line in labels else self._finder.spans(line, lambda: parsed()[index], header)  # noqa: B023
            spans = declared[index] and declared[index] + spans if index in declared else spans
            lines[index] = self._replaced(line, [*spans, *_evident(line)])
        return list(map(self._without_repeats, lines)) if any(self.found.values()) else lines

    def _replaced(self, line: str, spans: Iterable[Span], mask: str = MASK) -> str:
        pieces, done = [], 0
        for start, end in sorted(spans):
            pieces += [line[done:start], mask] if start >= done else []
            done, value = max(done, end), line[start:end]
            if len(self.found) < _MAX_REMEMBERED:
                self.found[value] = kind_of(value) in MADE_UP and value.lower() not in LEAKED
        return "".join([*pieces, line[done:]])

    def _key_spans(self, line: str) -> Iterator[Span]:
        """The base64 below a private key's opening line. A placeholder or a mention has none."""
        goes_on = self.has_key and self._key_lines_left == _LINES_WITHIN_KEY
        self._key_lines_left -= bool(self._key_lines_left and line.strip())
        for part in _KEY_PART.finditer(line):
            piece, turns = part["piece"] or "", len(PIECE.findall(part["piece"] or ""))
            if part["opening"] or part["closing"]:
                self._key_lines_left, goes_on = (_LINES_WITHIN_KEY - 1 if part["opening"] else 0), False
            elif self._key_lines_left and turns > 1 and "EXAMPLE" not in piece:
                if 32 <= len(piece) < 4 * turns:
                    self._key_lines_left, self.has_key, goes_on = _LINES_WITHIN_KEY, True, True
                yield from [part.span()] if goes_on else ()


def _evident(line: str) -> Iterator[Span]:
    """What needs no cue: an address's password, a vendor's token, and base64 that holds a credential."""
    for found in _IN_ADDRESS.finditer(line) if "@" in line else ():
        kind = kind_of(found[group := found.lastindex or 0])
        yield from [found.span(group)] if kind in MADE_UP or (kind and not found[3]) else ()
    # Logs are full of ids, and trying every vendor's pattern on them would slow an ingest.
    runs = [run for run in _LONG_RUN.finditer(line) if run[0].strip("0123456789abcdefABCDEF-")]
    yield from (token.span() for pattern in (_VENDORS if runs else ()) for token in pattern.finditer(line))
    for run in runs:
        with suppress(ValueError):
            text = base64.b64decode(run[0], validate=True).decode()
            if any(map(Finder("script", above="user").spans, text.split("\n"))) or any(_evident(text)):
                yield run.span()


def _kubernetes_secrets(lines: Sequence[str]) -> dict[int, list[Span]]:
    """The lines of a Secret's values. A manifest may also stand in a Markdown fence, or in a list."""
    text, offset, spans = "\n".join(lines), -1, dict[int, list[Span]]()
    for part in re.split(r"(?m)^ *```.*$|^kind: List$", text) if re.search(r"kind\W+Secret\b", text) else ():
        found = (node for root in parse_yaml(part) for node in root.walk() if node["kind"].text == "Secret")
        for value in (each for node in found for each in node["data"].children + node["stringData"].children):
            for index in range(offset + value.first, min(offset + value.last + 1, len(lines))):
                # A value of several lines is a file of settings.
                setting = index > offset + value.first and _SETTING.fullmatch(lines[index])
                key, own = (setting[1] or value.key, setting[2]) if setting else (value.key, value.text)
                if (start := lines[index].rfind(own)) > 0:
                    spans.setdefault(index, []).extend([(start, start + len(own))] * _is_closed(key, own))
        offset += part.count("\n")
    return spans


def _is_closed(key: str, value: str) -> bool:
    """Any value but a host, a placeholder, and an address that holds no credential."""
    with suppress(ValueError):
        value = base64.b64decode(value, validate=True).decode().strip()
    has_key = re.search(r"(?i)://.*(?:@|pass|pwd|[/=](?=[a-z_-]*\d[\w-]*\d)[\w-]{12})", value)
    return bool(has_key) or not (PUBLIC.fullmatch(value) or re.search("(?i)(host(name)?|server|port)$", key))
