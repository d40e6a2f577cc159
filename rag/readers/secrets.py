"""Masking passwords, tokens and private keys before a text is parsed or cut. Its lines keep their numbers."""

import base64
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain, zip_longest

from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
from detect_secrets.plugins.base import BasePlugin

from istok.rag.chunking.packing import Line, Section
from istok.rag.chunking.spool import in_batches, spooled
from istok.rag.readers import secret_values as values
from istok.rag.readers.decoding import Text
from istok.rag.readers.secret_cues import Finder, Span, Syntax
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


class Masker:
    """For one file. With `passwords` off, it masks only private keys."""

    def __init__(self, *, passwords: bool = True) -> None:
        # Each masked value, and whether it is no ordinary word, and so is masked wherever else it stands.
        self.found = found = dict[str, bool]()
        self._passwords, self._finder = passwords, Finder("prose")
        self._without_repeats = partial(_REPEAT.sub, lambda word: MASK if found.get(word[0]) else word[0])
        self.has_key, self._key_lines_left = False, 0

    def text(self, text: Text, syntax: Syntax) -> Text:
        """A big text is masked afresh at each reading, block by block."""
        if len(head := text.head(MAX_PARSED_CHARS)) > MAX_PARSED_CHARS:
            return text.changed(partial(self._blocks, syntax))
        return Text(partial(iter, list(self._blocks(syntax, [head]))))

    def section(self, section: Section) -> Section:
        """For text that a reader has taken out of its file."""
        lines = chain.from_iterable(map(self._lines, in_batches(section.more)))
        return replace(section, more=lines, heading=self._label(section.heading))

    def chunks(self, chunks: Sequence[Chunk]) -> Sequence[Chunk]:
        """The last pass: a section or a block may repeat a password that only a later one gives away."""
        return spooled(map(self._chunk, chunks), "Masking") if any(self.found.values()) else chunks

    def _chunk(self, chunk: Chunk) -> Chunk:
        masked = self._without_repeats
        places = tuple(_place(masked, place) for place in chunk.places)
        return replace(chunk, text=masked(chunk.text), heading=masked(chunk.heading), places=places)

    def _blocks(self, syntax: Syntax, blocks: Iterable[str]) -> Iterator[str]:
        self._finder, self._key_lines_left = Finder(syntax), 0
        for block in blocks:
            yield "\n".join(self._masked(block.removesuffix("\n").split("\n"))) + "\n" * block.endswith("\n")

    def _lines(self, lines: Sequence[Line]) -> Iterator[Line]:
        headers = ["\n".join(above.text for above in line.header) for line in lines]
        texts = self._masked([line.text for line in lines], headers)
        return map(partial(_rewritten, cache(self._label)), lines, texts)

    def _label(self, text: str) -> str:
        """A heading, a locator or a header, which repeats a line of the text."""
        spans = [*Finder("prose").spans(text), *_encoded(text)] if self._passwords else []
        return self._without_repeats(self._replaced(text, spans))

    def _masked(self, lines: list[str], headers: Iterable[str] = ()) -> list[str]:
        if self._key_lines_left or any("PRIVATE KEY" in line or "Private-Lines" in line for line in lines):
            lines = [self._replaced(line, self._key_spans(line), "[key]") for line in lines]
        if not self._passwords:
            return lines
        declared = dict(_kubernetes_secrets(lines))
        for index, (line, header) in enumerate(zip_longest(lines, headers, fillvalue="")):
            spans = [*self._finder.spans(line, header), *_encoded(line), *declared.get(index, ())]
            lines[index] = self._replaced(line, spans) if spans else line
        return list(map(self._without_repeats, lines)) if any(self.found.values()) else lines

    def _replaced(self, line: str, spans: Iterable[Span], mask: str = MASK) -> str:
        pieces, done = [], 0
        for start, end in sorted(spans):
            if start >= done:
                pieces += [line[done:start], mask]
            done, value = max(done, end), line[start:end]
            if len(self.found) < _MAX_REMEMBERED:
                self.found[value] = values.is_password(value) and value.lower() not in values.LEAKED
        return "".join([*pieces, line[done:]])

    def _key_spans(self, line: str) -> Iterator[Span]:
        """The base64 below a private key's opening line. A placeholder or a mention has none."""
        goes_on = self.has_key and self._key_lines_left == _LINES_WITHIN_KEY
        self._key_lines_left -= bool(self._key_lines_left and line.strip())
        for part in _KEY_PART.finditer(line):
            piece, turns = part["piece"] or "", len(values.PIECE.findall(part["piece"] or ""))
            if part["opening"] or part["closing"]:
                self._key_lines_left, goes_on = (_LINES_WITHIN_KEY - 1 if part["opening"] else 0), False
            elif self._key_lines_left and turns > 1 and "EXAMPLE" not in piece:
                if 32 <= len(piece) < 4 * turns:
                    self._key_lines_left, self.has_key, goes_on = _LINES_WITHIN_KEY, True, True
                yield from [part.span()] if goes_on else ()


def _rewritten(label: Callable[[str], str], line: Line, text: str) -> Line:
    header = tuple(_rewritten(label, above, label(above.text)) for above in line.header)
    return Line(text, _place(label, line.place), line.cost_before, line.cost_within, header)


def _place(label: Callable[[str], str], place: str) -> str:
    """A locator may quote its section's heading."""
    return label(place.replace("%20", " ")).replace(" ", "%20") if "section=" in place else place


def _encoded(line: str) -> Iterator[Span]:
    """Vendors' tokens, and base64 that holds a credential. Neither needs a cue."""
    # Logs are full of ids, and trying every vendor's pattern on them would slow an ingest.
    runs = [run for run in _LONG_RUN.finditer(line) if not values.HASH.fullmatch(run[0])]
    yield from (token.span() for pattern in (_VENDORS if runs else ()) for token in pattern.finditer(line))
    for run in runs:
        with suppress(ValueError):
            text = base64.b64decode(run[0], validate=True).decode()
            login = re.fullmatch(r"[\w.@-]+:(\S+)\n?", text)
            if (login and values.is_password(login[1])) or any(map(Finder("config").spans, text.split("\n"))):
                yield run.span()


def _kubernetes_secrets(lines: Sequence[str]) -> Iterator[tuple[int, list[Span]]]:
    """Each line of a Secret's values. A manifest may also stand in a Markdown fence."""
    text, offset = "\n".join(lines), -1
    for part in re.split(r"(?m)^ *```.*$", text) if re.search(r"""kind"?: *["']?Secret\b""", text) else ():
        found = (node for root in parse_yaml(part) for node in root.walk() if node["kind"].text == "Secret")
        for value in (each for node in found for each in node["data"].children + node["stringData"].children):
            for index in range(offset + value.first, min(offset + value.last + 1, len(lines))):
                own = value.text if index == offset + value.first else lines[index].strip()
                if (start := lines[index].rfind(own)) > 0 and not values.PLACEHOLDER.fullmatch(own):
                    yield index, [(start, start + len(own))]
        offset += part.count("\n")
