"""Rich Text Format as a tree of groups, with its text decoded. The tables are striprtf's."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from striprtf.striprtf import charset_map, specialchars

from istok.rag.readers.decoding import decode_text

_TOKEN = re.compile(
    r"\\(?P<word>[a-zA-Z]+)(?P<number>-?\d{1,10})? ?|(?P<text>(?:[^\\{}]++|\\'[0-9a-fA-F]{2})++)|\\?.",
    re.DOTALL,
)
_BYTE = re.compile(r"\\'([0-9a-fA-F]{2})|[\r\n]")
_FONT = re.compile(r"\\f(\d+)[^;{}]{0,100}?\\fcharset(\d+)")
_STRUCTURE = ("par", "sect", "cell", "nestcell", "row")


class Control(NamedTuple):
    word: str
    number: int | None = None


@dataclass(slots=True)
class Group:
    items: list["Group | Control | str"] = field(default_factory=list)
    # Marked with \*: a reader that does not know it must pass over it.
    is_optional: bool = False

    @property
    def name(self) -> str:
        return self.items[0].word if self.items and isinstance(self.items[0], Control) else ""

    def groups(self) -> list["Group"]:
        return [item for item in self.items if isinstance(item, Group)]

    def text(self) -> str:
        parts = (item for item in self.items if not isinstance(item, Control))
        return "".join(p if isinstance(p, str) else "" if p.is_optional else p.text() for p in parts)

    def controls(self) -> dict[str, int | None]:
        """Those of the groups within it too."""
        inner = {word: number for group in self.groups() for word, number in group.controls().items()}
        return inner | dict(item for item in self.items if isinstance(item, Control))


def parse(data: bytes) -> tuple[Group, bool]:
    """The document, and whether its end was reached."""
    source = data.decode("latin-1")
    # A program that fills in a template writes UTF-8 into it as it is.
    with suppress(UnicodeDecodeError):
        source = re.sub(r"[^\x00-\x7f]+", _escaped, data.decode())
    fonts = {int(font): charset_map.get(int(charset)) for font, charset in _FONT.findall(source)}
    default = _code_page(source)
    root = group = Group()
    # The code page in force, how many stand-ins follow a Unicode character, and how many are still due.
    page, stand_ins, due = default, 1, 0
    outer: list[tuple[Group, str, int]] = []
    position = source.index("{") + 1
    while token := _TOKEN.match(source, position):
        position, word = token.end(), token["word"] or token[0].removeprefix("\\")
        number = int(token["number"]) if token["number"] else None
        if token["text"]:
            raw = _bytes(token[0])
            if raw[due:]:
                group.items.append(raw[due:].decode(page, "replace"))
            due = max(0, due - len(raw))
            continue
        due = 0
        if token[0] == "{":
            outer.append((group, page, stand_ins))
            group.items.append(group := Group())
        elif token[0] == "}" and outer:
            group, page, stand_ins = outer.pop()
        elif token[0] == "}":
            return root, True
        elif word == "u" and number is not None:
            group.items.append(chr(number % (0x10000 if number < 0 else 0x110000)))
            due = stand_ins
        elif word == "uc":
            stand_ins = max(0, number or 0)
        elif word == "bin":
            position += max(0, number or 0)
        elif word == "*":
            group.is_optional = True
        elif word in ("\n", "\r"):
            group.items.append(Control("par"))
        elif word in specialchars and word not in _STRUCTURE:
            group.items.append(specialchars[word])
        else:
            if word == "f":
                page = _known(fonts.get(number or 0)) or default
            group.items.append(Control(word, number))
    return root, False


def _escaped(text: re.Match[str]) -> str:
    return "{\\uc0" + "".join(f"\\u{ord(letter)}" for letter in text[0]) + "}"


def _bytes(text: str) -> bytes:
    return _BYTE.sub(lambda byte: chr(int(byte[1], 16)) if byte[1] else "", text).encode("latin-1")


def _code_page(source: str) -> str:
    if (named := re.search(r"\\ansicpg(\d+)", source[:1000])) and (page := _known(f"cp{named[1]}")):
        return page
    words = b" ".join(re.findall(rb"[\xc0-\xff]{4,}", _bytes(source[:100_000])))
    return "cp1251" if words and re.search("(?i)[а-я]", decode_text(words) or "") else "cp1252"


def _known(page: str | None) -> str | None:
    with suppress(LookupError):
        return codecs.lookup(page or "").name
    return None
