"""Bytes into text, whatever encoding and line ends they were saved with."""

import codecs
import re
from contextlib import suppress

_SAMPLE_BYTES = 65536
# UTF-32's marks come first: one of them begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# Bell, backspace, escape and the like are left out: terminal logs have them.
_CONTROL = re.compile("[\x00-\x06\x0e-\x19]")
_UTF16_TEXT = re.compile("[\t\n\r -~\xa0-\xff\u0400-\u045f\u2010-\u2122]")
_FAMILIAR = re.compile("[\xa0-\u017f\u0400-\u045f\u2010-\u27bf\U0001f300-\U0001faff]")
_CODE_PAGES = ("cp1251", "koi8-r", "cp866", "cp1252")
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_STRAY = re.compile("[\udc80-\udcff]")
_STRAY_RUN = re.compile("[\udc80-\udcff]+")
# XML's declaration, and the comment that Python and Ruby read.
_LABEL = re.compile(rb"""^(?:<\?xml.*|#.*)coding[:=] *["']?([\w-]+)""", re.MULTILINE)
_NON_ASCII = re.compile("[^\x00-\x7f]")


def decode_text(data: bytes, declared: str | None = None) -> str | None:
    """The text, with "\\n" for every line end, or None for binary data.

    `declared` is the encoding that the file or its envelope names. Valid UTF-8 overrules it, as files are
    often converted with the old label left in.
    """
    text = _decode(data, declared)
    if text is None or _is_binary(text):
        return None
    # \r\r\n is what a Windows program makes of a line that already ended in \r\n. DOS ends a file with ^Z.
    text = text.replace("\x00", "").replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return strip_colours(text).lstrip("\ufeff").removesuffix("\x1a")


def strip_colours(text: str) -> str:
    """A terminal's colour code would glue itself to the word after it, and hide that from search."""
    return _COLOUR.sub("", text)


def _decode(data: bytes, declared: str | None) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            text = data.decode(encoding, "replace")
            return text if text.count("\ufffd") <= 1 + len(text) // 200 else None
    if wide := _unmarked_utf16(data[:_SAMPLE_BYTES]):
        return data.decode(wide, "replace")
    data = data.removeprefix(codecs.BOM_UTF8)
    with suppress(UnicodeDecodeError):
        return data.decode()
    if _is_binary(data[:_SAMPLE_BYTES].decode("latin-1")):
        return None
    escaped = data.decode("utf-8", "surrogateescape")
    if _is_mostly_utf8(escaped):
        return _mended(escaped)
    return _as_declared(data, declared or _own_label(data)) or data.decode(_code_page(data), "replace")


def _unmarked_utf16(sample: bytes) -> str | None:
    # The high byte of a Latin letter is 0 and of a Cyrillic one 4; other text has neither.
    if 4 * (sample.count(0) + sample.count(4)) < len(sample) or len(sample) < 2:
        return None
    for encoding in ("utf-16-le", "utf-16-be"):
        text = sample.decode(encoding, "ignore")
        if len(_UTF16_TEXT.findall(text)) >= 0.6 * len(text) > 0:
            return encoding
    return None


def _code_page(data: bytes) -> str:
    import chardet

    # A long file may have its first letter that is not ASCII far down.
    start = max(0, len(data) - len(data.lstrip(bytes(range(128)))) - 100)
    sample = data[start : start + _SAMPLE_BYTES]
    found = codecs.lookup(chardet.detect(sample, include_encodings=_CODE_PAGES)["encoding"] or "cp1251").name
    if found not in _CODE_PAGES[:2] or re.search("[А-Я]", sample.decode(found, "replace")):
        return found
    # cp1251 and KOI8-R read each other's capitals as small letters, and chardet is misled by «ФИО;ИНН».
    return max(
        (found, *_CODE_PAGES[:2]),
        key=lambda page: len(re.findall("(?i)[оеаин]", sample.decode(page, "replace"))),
    )


def _is_binary(text: str) -> bool:
    # Zeros at either end are padding, as after a crash or a log's rotation.
    sample = text[:_SAMPLE_BYTES].strip("\x00")
    if not sample:
        return bool(text)
    # A stray control character does not make a file binary. A header of them does, whatever follows it.
    allowed = len(sample) // 100 + (1 if len(sample) >= 16 else 0)
    return len(_CONTROL.findall(sample)) > allowed or len(_CONTROL.findall(sample[:64])) > 6


def _is_mostly_utf8(escaped: str) -> bool:
    """Text in a code page forms valid UTF-8 only by chance, and then of unfamiliar letters."""
    strays = len(_STRAY.findall(escaped))
    valid = len(_NON_ASCII.findall(escaped)) - strays
    return valid > 4 * strays or 4 * len(_FAMILIAR.findall(escaped)) >= max(strays, 3 * valid)


def _mended(escaped: str) -> str:
    """UTF-8 with stray bytes. Whole lines of them were added by a program that writes in a code page."""
    lines = escaped.split("\n")
    foreign = {
        index: line.encode("utf-8", "surrogateescape")
        for index, line in enumerate(lines)
        if _STRAY.search(line) and not _is_mostly_utf8(line)
    }
    code_page = _code_page(b"\n".join(foreign.values())) if foreign else ""
    for index, raw in foreign.items():
        lines[index] = raw.decode(code_page, "replace")
    return _STRAY_RUN.sub("\ufffd", "\n".join(lines))


def _own_label(data: bytes) -> str | None:
    label = _LABEL.search(data[:200])
    return label[1].decode() if label else None


def _as_declared(data: bytes, declared: str | None) -> str | None:
    with suppress(LookupError, ValueError):
        encoding = codecs.lookup(declared or "ascii").name
        # Western labels are what programs write when they know no better, and UTF-16 was ruled out above.
        if encoding not in ("ascii", "iso8859-1", "cp1252") and not encoding.startswith("utf"):
            return data.decode(encoding)
    return None
