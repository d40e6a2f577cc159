"""Bytes into text, whatever encoding and line ends they were saved with."""

import codecs
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

from istok.rag.chunking.packing import LONGEST_LINE, Continued

BLOCK_CHARS = 2**18
_LONGEST_WHOLE_LINE = 2**18
_LONGEST_WORD = 2000
_SAMPLE_BYTES = 65536
# UTF-32 comes first: one of its marks begins with UTF-16's.
_MARKED = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
# Bell, backspace, escape and the like are left out: terminal logs have them.
_CONTROL = re.compile("[\x00-\x06\x0e-\x19]")
_UTF16_TEXT = re.compile("[\t\n\r -~\xa0-\xff\u0400-\u045f\u2010-\u2122]")
_FAMILIAR = re.compile("[\xa0-\u017f\u0400-\u045f\u2010-\u27bf\U0001f300-\U0001faff]")
_CODE_PAGES = ("cp1251", "koi8-r", "cp866", "cp1252")
_CODE_PAGE_WORD = re.compile(rb"[A-Za-z\x80-\xff]+")
# In cp1251, KOI8-R and cp1252 one bit tells a capital from its small letter.
_OTHER_CASE = bytes(byte ^ 0x20 if byte >= 0xC0 else byte for byte in range(256))
# chardet weighs the first 16 KB, and gets the words twice.
_WEIGHED_BYTES = 8000
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_STRAYS = re.compile("[\udc80-\udcff]+")
# XML's declaration, and the comment that Python and Ruby read.
_LABEL = re.compile(r"""^(?:<\?xml.*|#.*)coding[:=] *["']?([\w-]+)""", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Text:
    """A file's text, decoded afresh at each reading, so that a big one is never whole in memory."""

    # Gives it in blocks of whole lines. Only a line that is longer than a block is parted.
    blocks: Callable[[], Iterator[str]]

    def changed(self, change: Callable[[Iterator[str]], Iterator[str]]) -> "Text":
        return Text(lambda: change(self.blocks()))

    def whole(self) -> str:
        return "".join(self.blocks())

    def head(self, chars: int) -> str:
        """Its first lines: more than `chars` characters, or else all of it."""
        head = ""
        for block in self.blocks():
            if len(head := head + block) > chars:
                break
        return head

    def lines(self) -> Iterator[str]:
        """A line of over LONGEST_LINE characters comes in pieces, of which the later are `Continued`."""
        unfinished = ""
        kind: type[str] = str
        for block in self.blocks():
            if len(unfinished) > LONGEST_LINE:
                yield kind(unfinished)
                unfinished, kind = "", Continued
            # Not splitlines(): editors do not count a form feed or U+2028 as a new line.
            *lines, unfinished = (unfinished + block).split("\n")
            if lines:
                lines[0], kind = kind(lines[0]), str
            yield from lines
        yield kind(unfinished)


def decode(data: bytes, declared: str | None = None) -> Text | None:
    """The text, with "\\n" for every line end, or None for binary data.

    `declared` is the encoding that the file or its envelope names. Valid UTF-8 overrules it, as files are
    often converted with the old label left in.
    """
    wide = _wide_encoding(data[:_SAMPLE_BYTES])
    sample = data[:_SAMPLE_BYTES].decode(wide or "utf-8-sig", "replace")
    if _is_binary(sample) or (sample[:1] == "\ufeff" and sample.count("\ufffd") > 1 + len(sample) // 200):
        return None
    if wide or _fits(data, "utf-8"):
        return Text(partial(_blocks, data, wide or "utf-8", "replace")).changed(_cleaned)
    escaped = Text(partial(_blocks, data, "utf-8", "surrogateescape"))
    if _is_mostly_utf8(escaped.blocks()):
        foreign = (line.encode("utf-8", "surrogateescape") for line in escaped.lines() if _is_foreign(line))
        code_page = _code_page(b"\n".join(line[:_SAMPLE_BYTES] for line in islice(foreign, 200)))
        return escaped.changed(partial(map, partial(_mended, code_page))).changed(_cleaned)
    label = _LABEL.search(sample[:200])
    data = data.removeprefix(codecs.BOM_UTF8)
    encoding = _believed(data, declared or (label[1] if label else "ascii")) or _code_page(data)
    return Text(partial(_blocks, data, encoding, "replace")).changed(_cleaned) if encoding else None


def decode_text(data: bytes, declared: str | None = None) -> str | None:
    return text.whole() if (text := decode(data, declared)) else None


def strip_colours(text: str) -> str:
    """A terminal's colour code would glue itself to the word after it, and hide that from search."""
    return _COLOUR.sub("", text)


def _blocks(data: bytes, encoding: str, errors: str) -> Iterator[str]:
    line_end = "\n" if b"\n" in data else "\r"
    stream = io.TextIOWrapper(io.BytesIO(data), encoding, errors, newline=line_end)
    while block := stream.read(BLOCK_CHARS) + stream.readline(_LONGEST_WHOLE_LINE):
        # A long line is parted after a space or a comma, where no escape or colour code is in two halves.
        for _ in range(_LONGEST_WORD):
            if block[-1] in (line_end, " ", ",") or not (character := stream.read(1)):
                break
            block += character
        yield block


def _cleaned(blocks: Iterable[str]) -> Iterator[str]:
    for index, block in enumerate(blocks):
        # \r\r\n is what Windows makes of a line that already ended in \r\n. DOS ends a file with ^Z.
        text = block.replace("\x00", "").replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        yield strip_colours(text).lstrip("" if index else "\ufeff").removesuffix("\x1a")


def _fits(data: bytes, encoding: str) -> bool:
    with suppress(LookupError, ValueError):
        return all(_blocks(data, encoding, "strict"))
    return False


def _wide_encoding(sample: bytes) -> str | None:
    marked = (encoding for encoding in _MARKED if sample.startswith("\ufeff".encode(encoding)))
    # The high byte of a Latin letter is 0 and of a Cyrillic one 4; other text has neither.
    is_wide = 4 * (sample.count(0) + sample.count(4)) >= len(sample)
    texts = {encoding: sample.decode(encoding, "ignore") for encoding in _MARKED[2:] if is_wide}
    unmarked = (name for name, text in texts.items() if len(_UTF16_TEXT.findall(text)) >= 0.6 * len(text) > 0)
    return next(chain(marked, unmarked), None)


def _code_page(data: bytes) -> str | None:
    """chardet's choice, or None if it knows the bytes for those of a binary format."""
    import chardet

    # A long file may have its first letter that is not ASCII far down.
    start = max(0, letter.start() - 100) if (letter := re.search(rb"[^\0-\x7f]", data)) else 0
    words = _CODE_PAGE_WORD.findall(data, start, start + _SAMPLE_BYTES)
    sample = b" ".join(word for word in words if not word.isascii())[:_WEIGHED_BYTES]
    # Its models know small letters, and take cp1251 in capitals for KOI8-R. So it gets both cases.
    both_cases = sample + b" " + sample.translate(_OTHER_CASE)
    return chardet.detect(both_cases, include_encodings=_CODE_PAGES)["encoding"]


def _is_binary(text: str) -> bool:
    # Zeros at either end are padding, as after a crash or a log's rotation.
    sample = text.strip("\x00")
    if not sample:
        return bool(text)
    # A stray control character does not make a file binary. A header of them does, whatever follows it.
    allowed = len(sample) // 100 + (1 if len(sample) >= 16 else 0)
    return len(_CONTROL.findall(sample)) > allowed or len(_CONTROL.findall(sample[:64])) > 6


def _is_mostly_utf8(escaped: Iterable[str]) -> bool:
    """Text in a code page forms valid UTF-8 only by chance, and then of unfamiliar letters."""
    strays = valid = familiar = 0
    for block in escaped:
        sound = block.encode("utf-8", "ignore").decode().lstrip("\ufeff")
        strays += len(block.lstrip("\ufeff")) - len(sound)
        valid += len(sound) - len(sound.encode("ascii", "ignore"))
        familiar += len(_FAMILIAR.findall(sound))
    return valid > 4 * strays or 4 * familiar >= max(strays, 3 * valid)


def _is_foreign(line: str) -> bool:
    """Whole lines of stray bytes were added to UTF-8 by a program that writes in a code page."""
    return bool(_STRAYS.search(line)) and not _is_mostly_utf8([line])


def _mended(code_page: str | None, escaped: str) -> str:
    lines = (
        line.encode("utf-8", "surrogateescape").decode(code_page, "replace")
        if code_page and _is_foreign(line)
        else line
        for line in escaped.split("\n")
    )
    return _STRAYS.sub("\ufffd", "\n".join(lines))


def _believed(data: bytes, label: str) -> str | None:
    # Western labels are what programs write when they know no better, and UTF-16 has been ruled out.
    is_telling = _fits(data, label) and not re.match("ascii|iso8859-1$|cp1252|utf", codecs.lookup(label).name)
    return label if is_telling else None
