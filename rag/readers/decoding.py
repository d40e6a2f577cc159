"""Bytes into text. chardet chooses the encoding."""

import re
from functools import partial

from istok.rag.readers.reading import Text, text_blocks

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = ("cp1251", "koi8-r", "cp866", "cp1252")
# XML's declaration, and the comment that Python and Ruby read.
_LABEL = re.compile(rb"""^(?:<\?xml.*|#.*)coding[:=] *["']?([\w-]+)""", re.MULTILINE)
# Colour codes, padding and long runs of ASCII say nothing of an encoding, so chardet gets blanks for them.
_SILENT = re.compile(rb"\x1b\[|(?<=\n)[\0\x1a]++\Z|[\t-\r -~]{20,}+")
_HEAD_BYTES, _SAMPLE_BYTES, _LONGEST_BLANK = 2**22, 4000, 200


def decode(data: bytes, declared: str | None = None) -> Text | None:
    """None for binary data.

    `declared` is the encoding that the file's envelope names. UTF-8 overrules it, as files are often
    converted with the old label left in. Western labels are what programs write when they know no better.
    """
    import chardet
    from chardet.registry import lookup_encoding

    label = lookup_encoding(declared or b"".join(_LABEL.findall(data[:200])[:1]).decode())
    pages = _CODE_PAGES if label in (None, "ascii", "iso8859-1", "cp1252", *_UNICODE) else (label,)
    sample = _SILENT.sub(lambda run: b" " * min(run.end() - run.start(), _LONGEST_BLANK), data[:_HEAD_BYTES])
    allowed = (*_UNICODE, *pages)
    found = chardet.detect(sample[:_SAMPLE_BYTES], include_encodings=allowed, no_match_encoding="utf-8")
    return Text(partial(text_blocks, data, found["encoding"])) if found["encoding"] else None


def decode_text(data: bytes, declared: str | None = None) -> str | None:
    return text.whole() if (text := decode(data, declared)) else None
