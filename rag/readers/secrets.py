"""Masking passwords, tokens and private keys before a text is parsed or cut. Its lines keep their numbers."""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain, zip_longest
from pathlib import PurePath

from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
from detect_secrets.plugins.base import BasePlugin

from istok.rag.chunking.packing import Line, Section
from istok.rag.chunking.spool import in_batches, spooled
from istok.rag.readers.decoding import Text
from istok.rag.readers.secret_cues import Finder, Span
from istok.rag.readers.secret_values import ADDRESS, LEAKED, PIECE, Shape, shape_of
from istok.rag.readers.secret_words import shadows
from istok.rag.systems.config.tree import MAX_PARSED_CHARS, parse_yaml
from istok.rag.values import Chunk

MASK = "***"
_MAX_REMEMBERED = 10_000
_REPEAT = re.compile(r"""[^\s"'`=:;,@()<>]{7,}[^\s"'`=:;,@()<>.]""")
_DETECTORS: Mapping[str, type[BasePlugin]] = get_mapping_from_secret_type_to_class()
# The other detectors judge an address or a name's value, or take ordinary words and hashes.
_VENDORS = [
    re.compile(rf"(?:{pattern.pattern})[\w+/=.-]*(?<!\.)", pattern.flags)
    for detector in _DETECTORS.values()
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
_SECRET_KIND = re.compile(r"""kind"?: *["']?Secret\b""")
_SETTING = re.compile(r"\s*(?:([\w.-]+) ?(?::(?: |$)|= ?(?=[^=])))?(.*)")
_PLACEHOLDER = re.compile(r"\{\{|\$[{(]|<|.?$")
_HOST_KEY = re.compile(r"(?i)(?:host(?:name)?|server|port)s?$")


class Masker:
    """For one file. With `passwords` off, it masks only private keys."""

    def __init__(self, name: str, *, passwords: bool = True) -> None:
        # Each masked value, and whether it is no ordinary word, and so is masked wherever else it stands.
        self.found = found = dict[str, bool]()
        self._ending, self._passwords = PurePath(name.lower()).suffix, passwords
        self._without_repeats = partial(_REPEAT.sub, lambda word: MASK if found.get(word[0]) else word[0])
        self._finder, self.has_key, self._key_lines_left = Finder("plain"), False, 0

    def text(self, text: Text, syntax: str) -> Text:
        """A big text is masked afresh at each reading, block by block."""
        masked = text.changed(partial(self._blocks, syntax))
        is_big = len(text.head(MAX_PARSED_CHARS)) > MAX_PARSED_CHARS
        return masked if is_big else Text(partial(iter, list(masked.blocks())))

    def section(self, section: Section) -> Section:
        """For text that a reader has taken out of its file."""
        lines = chain.from_iterable(map(self._lines, in_batches(section.more)))
        return replace(section, more=lines, heading=self._label(section.heading))

    def chunks(self, chunks: Sequence[Chunk]) -> Sequence[Chunk]:
        """The last pass, for what a heading, a locator, a header or an earlier section repeats."""
        return spooled(map(self._chunk, chunks), "Masking") if self.found else chunks

    def _chunk(self, chunk: Chunk) -> Chunk:
        *header, rows = chunk.text.split("\n", chunk.header_lines)
        text = "\n".join([*map(self._label, header), self._without_repeats(rows)])
        labels = {at: self._label(at.replace("%20", " ")) for at in {*chunk.places} if "section=" in at}
        places = tuple(labels.get(at, at).replace(" ", "%20") for at in chunk.places)
        return replace(chunk, text=text, heading=self._without_repeats(chunk.heading), places=places)

    def _blocks(self, syntax: str, blocks: Iterable[str]) -> Iterator[str]:
        self._finder, self._key_lines_left = Finder(syntax), 0
        for block in filter(None, _in_whole_documents(blocks)):
            lines = self._masked(block.removesuffix("\n").split("\n"), syntax)
            yield "\n".join(lines) + "\n" * block.endswith("\n")

    def _lines(self, lines: Sequence[Line]) -> Iterator[Line]:
        headers = ("\n".join(above.text for above in line.header) for line in lines)
        texts = self._masked([line.text for line in lines], "plain", headers)
        for line, text in zip(lines, texts, strict=True):
            yield line if text == line.text else replace(line, text=text)

    def _label(self, text: str) -> str:
        spans = [*Finder("plain").spans(text), *_encoded(text)] if self._passwords else []
        return self._without_repeats(self._replaced(text, spans))

    def _masked(self, lines: list[str], syntax: str, headers: Iterable[str] = ()) -> list[str]:
        if self._key_lines_left or any("PRIVATE KEY" in line or "Private-Lines" in line for line in lines):
            lines = [self._replaced(line, self._key_spans(line), "[key]") for line in lines]
        if not self._passwords:
            return lines
        text, declared = "\n".join(lines), dict(_kubernetes_secrets(lines))
        parsed = cache(partial(shadows, self._ending, text, syntax))
        for index, (line, header) in enumerate(zip_longest(lines, headers, fillvalue="")):
            spans = self._finder.spans(line, lambda: parsed()[index], header)  # noqa: B023
            lines[index] = self._replaced(line, [*spans, *_encoded(line), *declared.get(index, ())])
        return list(map(self._without_repeats, lines)) if any(self.found.values()) else lines

    def _replaced(self, line: str, spans: Iterable[Span], mask: str = MASK) -> str:
        pieces, done = [], 0
        for start, end in sorted(spans):
            pieces += [line[done:start], mask] if start >= done else []
            done, value = max(done, end), line[start:end]
            if len(self.found) < _MAX_REMEMBERED:
                self.found[value] = shape_of(value) >= Shape.ODD and value.lower() not in LEAKED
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


def _encoded(line: str) -> Iterator[Span]:
    """Vendors' tokens, and base64 that holds a credential. Neither needs a cue."""
    # Logs are full of ids, and trying every vendor's pattern on them would slow an ingest.
    runs = [run for run in _LONG_RUN.finditer(line) if run[0].strip("0123456789abcdefABCDEF-")]
    yield from (token.span() for pattern in (_VENDORS if runs else ()) for token in pattern.finditer(line))
    for run in runs:
        with suppress(ValueError):
            text = base64.b64decode(run[0], validate=True).decode()
            if any(map(Finder("script", above="login").spans, text.split("\n"))):
                yield run.span()


def _in_whole_documents(blocks: Iterable[str]) -> Iterator[str]:
    """The same text, parted between YAML's documents or items, so that no Secret is in two halves."""
    held = ""
    for block in blocks:
        borders = (held.rfind(border) + 1 for border in ("\n---", "\n- ", "\n```", "\n#", "\n\n"))
        end = next(filter(None, borders), len(held) if len(held) > MAX_PARSED_CHARS else 0)
        yield held[:end]
        held = held[end:] + block
    yield held


def _kubernetes_secrets(lines: Sequence[str]) -> Iterator[tuple[int, list[Span]]]:
    """Each line of a Secret's values. A manifest may also stand in a Markdown fence, or in a list."""
    text, offset = "\n".join(lines), -1
    for part in re.split(r"(?m)^ *```.*$|^kind: List$", text) if _SECRET_KIND.search(text) else ():
        found = (node for root in parse_yaml(part) for node in root.walk() if node["kind"].text == "Secret")
        for value in (each for node in found for each in node["data"].children + node["stringData"].children):
            for index in range(offset + value.first, min(offset + value.last + 1, len(lines))):
                key, own = value.key, value.text
                if index > offset + value.first and (setting := _SETTING.fullmatch(lines[index])):
                    key, own = setting[1] or key, setting[2]
                if (start := lines[index].rfind(own)) > 0 and not _is_public(key, own):
                    yield index, [(start, start + len(own))]
        offset += part.count("\n")


def _is_public(key: str, value: str) -> bool:
    """A host, an address that holds no credential, or a placeholder."""
    with suppress(ValueError):
        value = base64.b64decode(value, validate=True).decode().strip()
    has_key = any(shape_of(each) >= Shape.STRONG for each in re.split("[/?&=]", value))
    is_address = re.fullmatch(f"(?x){ADDRESS}", value) and not re.search("(?i)@|pass|pwd", key + value)
    return bool((is_address and not has_key) or _HOST_KEY.search(key) or _PLACEHOLDER.match(value))
