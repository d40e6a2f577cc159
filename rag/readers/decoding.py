"""Bytes into text, whatever encoding and line ends they were saved with."""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from istok.rag.chunking.packing import LONGEST_LINE, Continued

BLOCK_CHARS = 2**18
_LONGEST_WHOLE_LINE = 2**18
_LONGEST_WORD = 2000
_SAMPLE_BYTES = 8000
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = ("cp1251", "koi8-r", "cp866", "cp1252")
# In cp1251, KOI8-R and cp1252 one bit tells a capital from its small letter.
_OTHER_CASE = bytes(byte ^ 0x20 if byte >= 0xC0 else byte for byte in range(256))
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
# XML's declaration, and the comment that Python and Ruby read.
_LABEL = re.compile(rb"""^(?:<\?xml.*|#.*)coding[:=] *["']?([\w-]+)""", re.MULTILINE)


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

    `declared` is the encoding that the file's envelope names. UTF-8 overrules it, as files are often
    converted with the old label left in. Western labels are what programs write when they know no better.
    """
    import chardet
    from chardet.registry import lookup_encoding

    label = lookup_encoding(declared or b"".join(_LABEL.findall(data[:200])[:1]).decode())
    pages = _CODE_PAGES if label in (None, "iso8859-1", "cp1252", *_UNICODE) else (label,)
    found = chardet.detect(_sample(data), include_encodings=(*_UNICODE, *pages), no_match_encoding=pages[0])
    encoding = "utf-8" if found["encoding"] == "ascii" else found["encoding"]
    return Text(partial(_blocks, data, encoding)) if encoding else None


def decode_text(data: bytes, declared: str | None = None) -> str | None:
    return text.whole() if (text := decode(data, declared)) else None


def strip_colours(text: str) -> str:
    """A terminal's colour code would glue itself to the word after it, and hide that from search."""
    return _COLOUR.sub("", text)


def _blocks(data: bytes, encoding: str) -> Iterator[str]:
    line_end = "\n" if b"\n" in data else "\r"
    stream = io.TextIOWrapper(io.BytesIO(data), encoding, "replace", newline=line_end)
    while block := stream.read(BLOCK_CHARS) + stream.readline(_LONGEST_WHOLE_LINE):
        # A long line is parted after a space or a comma, where no escape or colour code is in two halves.
        for _ in range(_LONGEST_WORD):
            if block[-1] in (line_end, " ", ",") or not (character := stream.read(1)):
                break
            block += character
        # \r\r\n is what Windows makes of a line that already ended in \r\n. DOS ends a file with ^Z.
        text = re.sub(r"\r(?:\r?\n)?", "\n", block.replace("\x00", ""))
        yield strip_colours(text).lstrip("\ufeff").removesuffix("\x1a")


def _sample(data: bytes) -> bytes:
    """What chardet is shown, as none of its options covers these cases.

    It takes code with a few Russian comments for Western text, and cp1251 in capitals for KOI8-R.
    """
    letter = re.search(rb"[^\0-\x7f]", data)
    start = max(letter.start() // 4 * 4 - _SAMPLE_BYTES // 4, 0) if letter else 0
    # A log's colours and padding would make it a binary file, and one stray byte would rule out UTF-8.
    sample = re.sub(rb"\x1b\[|\0{16,}+\Z|\x1a\Z", b"", data[start : start + _SAMPLE_BYTES]) or data[:16]
    sound = sample.decode("utf-8", "ignore").encode()
    if 4 * (len(sample) - len(sound)) < len(re.findall(rb"[^\0-\x7f]", sample)):
        return sound
    if sample.isascii() or re.search(rb"[\0-\6]", sample):
        return sample
    words = b" ".join(word for word in re.findall(rb"[A-Za-z\x80-\xff]+", sample) if not word.isascii())
    return words + b" " + words.translate(_OTHER_CASE)
