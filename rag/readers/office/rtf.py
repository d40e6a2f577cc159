"""Rich Text Format, cited by section.

striprtf gives the text. It drops notes and text boxes, keeps deleted text, and forgets headings and cells, so
the source is first rewritten to carry these through as marks.
"""

import re
from collections.abc import Callable
from itertools import count

from striprtf.striprtf import rtf_to_text

from istok.config.environment import Settings
from istok.rag.readers.blocks import Block, Cell, Heading, Paragraph, one_line, read_blocks, table_blocks
from istok.rag.readers.decoding import decode_text
from istok.rag.readers.office.word_styles import level_of_style
from istok.rag.readers.reading import Reading
from istok.rag.readers.signatures import reads

# Unicode's non-characters, which no text holds. _LEVEL is followed by a digit.
_PLAIN, _LEVEL, _IN_TABLE, _END, _CELL, _ROW, _ASIDE, _ASIDE_END, _ITEM = map(chr, range(0xFDD0, 0xFDD9))
_MARKS = re.compile(f"{_LEVEL}.|[{_PLAIN}-{_ITEM}]")
_REPLACEMENTS = {
    **{"pard": _PLAIN, "intbl": _IN_TABLE, "cell": _CELL, "row": _ROW, "nestcell": ", "},
    **dict.fromkeys(("par", "sect", "\n", "\r"), _END),
    **dict.fromkeys(("listtext", "pntext"), _ITEM),
}
_CONTROL = re.compile(r"\\(?:([a-z]+)(-?\d+)? ?|([\\\n\r]))")
_HIDDEN = re.compile(r"(?s)(?<!\\)\\(deleted|v|strike)\b(?:\\.|[^{}\\])*?(?=\\\1[0]|\\plain|[{}])")
_BRACE = re.compile(r"\\bin(\d+) ?|\\[\\{}]|([{}])")
_STYLE = re.compile(r"\{\\s(\d+)\b((?:[^{};]|\{[^{}]*\})*);")


@reads("rtf")
def read(_kind: str, data: bytes, _settings: Settings) -> Reading:
    source = data.decode("latin-1")
    is_whole = _group_end(source, 0) is not None
    source = _rewritten(source, r"\{(?:\\\*)?\\(?:pict|objdata|fldinst|themedata|datastore)\b", lambda _: "")
    source = re.sub("[\x80-\xff]", lambda byte: f"\\'{ord(byte[0]):x}", source)
    text = _stripped(_marked(source))
    # A character beyond the first plane comes as two surrogates.
    blocks = _blocks(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
    return read_blocks(blocks, [] if is_whole else ["the file is cut short: its end is missing"])


def _stripped(source: str) -> str:
    # The code page is a guess, for a file that names none.
    sample = bytes.fromhex("".join(re.findall(r"\\'([0-9a-fA-F]{2})", source[:100_000])))
    is_cyrillic = re.search(r"(?:\\'[c-fC-F]\w){4}", source) and re.search("[а-я]", decode_text(sample) or "")
    text: str = rtf_to_text(source, "cp1251" if is_cyrillic else "cp1252", "replace")  # type: ignore[no-untyped-call]
    return text


def _group_end(source: str, start: int) -> int | None:
    depth = 0
    while token := _BRACE.search(source, start):
        start = token.end() + int(token[1] or 0)
        depth += {"{": 1, "}": -1}.get(token[2], 0)
        if token[2] and not depth:
            return start
    return None


def _rewritten(source: str, opening: str, rewrite: Callable[[str], str]) -> str:
    """Each group that begins with `opening`, replaced by what `rewrite` makes of the rest of it."""
    pattern, pieces, position = re.compile(opening), [], 0
    while found := pattern.search(source, position):
        end = _group_end(source, found.start()) or len(source)
        pieces += [source[position : found.start()], "{", rewrite(source[found.end() : end - 1]), "}"]
        position = end
    return "".join([*pieces, source[position:]])


def _marked(source: str) -> str:
    numbers = count(1)

    def note(content: str) -> str:
        mark = f"[^{next(numbers)}]"
        return f"{mark}{_ASIDE}{mark}: {content}{_ASIDE_END}"

    def text_boxes(shape: str) -> str:
        starts = (found.start() for found in re.finditer(r"\{\\shptxt\b", shape))
        boxes = (shape[start : _group_end(shape, start)].replace("\\shptxt", "") for start in starts)
        return "".join(f"{_ASIDE}{box}{_ASIDE_END}" for box in boxes)

    names = {number: _stripped(f"{{{style}}}") for number, style in _STYLE.findall(source)}
    levels = {number: level_of_style(name.strip()) for number, name in names.items()}

    def mark(control: re.Match[str]) -> str:
        word, number = control[1] or control[3], control[2]
        level = (
            levels.get(number) if word == "s" else int(number or 9) + 1 if word == "outlinelevel" else None
        )
        if level is not None and 0 <= level <= 9:
            return f"{{}}{_LEVEL}{level}"
        # The braces end the control word before, and any stand-in characters that are due.
        return f"{{}}{_REPLACEMENTS[word]}" if word in _REPLACEMENTS else control[0]

    source = _rewritten(source, r"\{(?:\\\*)?\\footnote\b", note)
    source = _rewritten(source, r"\{\\shp(?:grp)?\b", text_boxes)
    return _CONTROL.sub(mark, _HIDDEN.sub("{}", source))


def _blocks(text: str) -> list[Block]:
    asides = iter(re.findall(f"{_ASIDE}([^{_ASIDE_END}]*)", text))
    text = re.sub(f"{_ASIDE}[^{_ASIDE_END}]*", _ASIDE, text)
    blocks: list[Block] = []
    rows: list[list[Cell]] = [[]]
    cell: list[Block] = []
    level, in_table = None, False
    for written, ending in re.findall(f"([^{_END}{_CELL}{_ROW}]*)(.|$)", text):
        # A paragraph's settings carry over to the next until they are reset.
        for mark in _MARKS.findall(written):
            level = int(mark[1]) if mark[0] == _LEVEL else None if mark == _PLAIN else level
            in_table = mark == _IN_TABLE or (in_table and mark != _PLAIN)
        words = re.sub(r"^\s*[•·§\uf000-\uf0ff]\s", "- ", _MARKS.sub("", written))
        if words.strip():
            cell.append(Paragraph(words, _ITEM in written) if level is None else Heading(words, level))
        cell += [Paragraph(one_line(_MARKS.sub(" ", next(asides)))) for _ in range(written.count(_ASIDE))]
        if ending == _CELL:
            rows[-1].append(Cell(cell))
            cell = []
        elif ending == _ROW:
            rows.append([])
        elif not ending or not (in_table or rows[-1]):
            blocks += [*table_blocks(rows), *cell]
            rows, cell = [[]], []
    return blocks
