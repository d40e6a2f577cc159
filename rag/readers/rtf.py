"""Rich Text Format, cited by section.

Parsed here because the libraries that strip RTF drop footnotes and text boxes, keep deleted text, and lose
the bounds of headings and cells.
"""

import codecs
import re
from dataclasses import dataclass, field, replace

from istok.rag.readers.blocks import Block, Cell, Heading, Paragraph, plain_text, read_blocks, table_blocks
from istok.rag.readers.decoding import decode_text
from istok.rag.readers.list_numbers import BULLET
from istok.rag.readers.reading import Reading
from istok.rag.readers.signatures import reads
from istok.rag.readers.word_styles import is_contents_style, level_of_style

_TOKEN = re.compile(
    rb"\\(?P<word>[a-zA-Z]{1,32})(?P<number>-?\d{1,10})? ?|(?P<text>(?:\\'[0-9a-fA-F]{2}|[^\\{}]+)++)"
    rb"|\\(?P<symbol>.)|(?P<brace>[{}])",
    re.DOTALL,
)
_ESCAPED_BYTE = re.compile(rb"\\'([0-9a-fA-F]{2})")
_CHARACTERS = {
    **{"line": "\n", "tab": " ", "emdash": "—", "endash": "–", "emspace": " ", "enspace": " ", "bullet": "•"},
    **{"lquote": "‘", "rquote": "’", "ldblquote": "“", "rdblquote": "”", "nestcell": ", ", "nestrow": "; "},
    **{"~": " ", "_": "-", "\\": "\\", "{": "{", "}": "}"},
}
_UNSEEN_WORDS = """
    colortbl info pict objdata fldinst header headerl headerr headerf footer footerl footerr footerf listtable
    listoverridetable nonshppict shprslt sp nonesttables xe tc pntxta pntxtb
"""
_UNSEEN = frozenset(_UNSEEN_WORDS.split())
# Marked as "skip if unknown", yet they hold or lead to text that people see.
_OPTIONAL_BUT_SEEN = ("footnote", "shpinst", "do", "nesttableprops")
_CODE_PAGES = {128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 177: 1255, 178: 1256, 186: 1257}
_CODE_PAGES |= {163: 1258, 204: 1251, 222: 874, 238: 1250}


@dataclass(slots=True)
class _Story:
    """A flow of text: the body, a footnote or a text box."""

    mark: str = ""
    blocks: list[Block] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)
    attached: list[Block] = field(default_factory=list)
    cell: list[Block] = field(default_factory=list)
    row: list[Cell] = field(default_factory=list)
    rows: list[list[Cell]] = field(default_factory=list)
    # For each column of this row, and one more: whether its cell continues the one above.
    merged_up: list[bool] = field(default_factory=lambda: [False])

    def end_table(self) -> None:
        self.blocks += [*table_blocks([*self.rows, self.row]), *self.cell]
        self.cell, self.row, self.rows = [], [], []


@dataclass(slots=True)
class _Group:
    """The state that a closing brace restores."""

    story: _Story
    # "text", "unseen", "fonttbl", "stylesheet" or "listtext".
    destination: str = "text"
    font: int = 0
    style: int = 0
    heading_level: int | None = None
    in_table: bool = False
    is_hidden: bool = False
    # How many characters follow \u as its stand-in for old programs.
    stand_ins: int = 1


@reads("rtf")
def read(_kind: str, data: bytes) -> Reading:
    parser = _Parser()
    is_whole = parser.parse(data)
    return read_blocks(parser.finish(), [] if is_whole else ["the file is cut short: its end is missing"])


class _Parser:
    def __init__(self) -> None:
        self._group = _Group(_Story())
        self._outer: list[_Group] = []
        self._code_page: int | None = None
        self._font_pages: dict[int, int] = {}
        self._style_names: dict[int, str] = {}
        self._to_skip = self._footnotes = self._default_font = 0
        self._is_optional = self._is_item = False

    def parse(self, data: bytes) -> bool:
        position = data.index(b"{")
        while token := _TOKEN.search(data, position):
            position = token.end()
            if token["word"] == b"bin":
                position += max(0, int(token["number"] or 0))
            elif token["brace"] == b"{":
                self._outer.append(self._group)
                self._group, self._to_skip = replace(self._group), 0
            elif token["brace"]:
                self._close_group()
                if not self._outer:
                    return True
            elif self._group.destination == "unseen":
                continue
            elif token["text"]:
                self._add_bytes(token["text"])
            else:
                word = (token["word"] or token["symbol"]).decode("latin-1")
                self._control(word, int(token["number"]) if token["number"] else None)
        return False

    def finish(self) -> list[Block]:
        while self._outer:
            self._close_group()
        self._group.story.end_table()
        return self._group.story.blocks

    def _close_group(self) -> None:
        story, outer = self._group.story, self._outer[-1]
        if story is not outer.story or len(self._outer) == 1:
            self._end_paragraph()
        if story is not outer.story:
            story.end_table()
            note = Paragraph(f"{story.mark}: {plain_text(story.blocks)}")
            outer.story.attached += [note] if story.mark else story.blocks
        self._group, self._to_skip = self._outer.pop(), 0

    def _control(self, word: str, number: int | None) -> None:
        group = self._group
        is_optional, self._is_optional = self._is_optional, word == "*"
        if word in _UNSEEN or (is_optional and word not in _OPTIONAL_BUT_SEEN):
            group.destination = "unseen"
        elif word in ("fonttbl", "stylesheet"):
            group.destination = word
        elif word in _CHARACTERS:
            self._add(_CHARACTERS[word])
        elif word == "u" and number is not None:
            self._add(chr(number % 0x10000))
            self._to_skip = group.stand_ins
        elif group.destination == "text" and word in ("par", "sect", "page", "\n", "\r", "cell", "row"):
            self._end_part(word)
        elif word in ("listtext", "pntext"):
            group.destination, self._is_item = "listtext", True
        elif word in ("footnote", "shptxt", "dptxbxtext"):
            self._footnotes += word == "footnote"
            mark = f"[^{self._footnotes}]" if word == "footnote" else ""
            self._add(mark)
            group.story, group.in_table = _Story(mark), False
        else:
            self._set_property(word, number)

    def _set_property(self, word: str, number: int | None) -> None:
        group, value = self._group, number or 0
        match word:
            case "ansicpg":
                self._code_page = value
            case "fcharset" if value in _CODE_PAGES:
                self._font_pages[group.font] = _CODE_PAGES[value]
            case "deff":
                group.font = self._default_font = value
            case "f":
                group.font = value
            case "s":
                group.style = value
            case "uc":
                group.stand_ins = value
            case "outlinelevel":
                group.heading_level = value + 1 if value < 9 else None
            case "trowd":
                group.story.merged_up = [False]
            case "clvmrg":
                group.story.merged_up[-1] = True
            case "cellx":
                group.story.merged_up.append(False)
            case "intbl":
                group.in_table = True
            case "deleted" | "v":
                group.is_hidden = number != 0
            case "plain":
                group.is_hidden, group.font = False, self._default_font
            case "pard":
                group.style, group.heading_level, group.in_table = 0, None, False

    def _add_bytes(self, written: bytes) -> None:
        raw = _ESCAPED_BYTE.sub(lambda match: bytes([int(match[1], 16)]), written.translate(None, b"\r\n"))
        raw, self._to_skip = raw[self._to_skip :], max(0, self._to_skip - len(raw))
        if raw:
            self._add(raw.decode() if raw.isascii() else self._decoded(raw))

    def _decoded(self, raw: bytes) -> str:
        page = self._font_pages.get(self._group.font, self._code_page)
        # Generators often leave the Western default over Cyrillic bytes; no Western word is all accents.
        if page in (None, 0, 1252) and re.search(rb"[\xc0-\xff]{4}", raw):
            return decode_text(raw) or ""
        try:
            return codecs.decode(raw, f"cp{page or 1252}", "replace")
        except LookupError:
            return decode_text(raw) or ""

    def _add(self, text: str) -> None:
        group = self._group
        if group.destination == "stylesheet":
            self._style_names[group.style] = self._style_names.get(group.style, "") + text
        elif group.destination == "listtext":
            group.story.pieces.append(re.sub("[•·§\uf000-\uf0ff]", BULLET, text))
        elif group.destination == "text" and not group.is_hidden:
            group.story.pieces.append(text)

    def _end_part(self, word: str) -> None:
        story = self._group.story
        self._end_paragraph(in_cell=word in ("cell", "row"))
        if word == "cell":
            story.row.append(Cell(story.cell))
            story.cell = []
        elif word == "row":
            above = story.rows[-1] if story.rows else []
            for column, is_merged in enumerate(story.merged_up[: min(len(above), len(story.row))]):
                story.row[column] = above[column] if is_merged else story.row[column]
            story.rows.append(story.row)
            story.row = []

    def _end_paragraph(self, *, in_cell: bool = False) -> None:
        group, story = self._group, self._group.story
        # \u gives a character beyond the first plane as two surrogates.
        text = "".join(story.pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        style = self._style_names.get(group.style, "").partition(";")[0].strip()
        level = group.heading_level or level_of_style(style)
        block = Paragraph(text, self._is_item) if level is None else Heading(text, level)
        blocks = [*([block] if text.strip() and not is_contents_style(style) else []), *story.attached]
        story.pieces, story.attached, self._is_item = [], [], False
        if in_cell or group.in_table or story.row:
            story.cell += blocks
        else:
            story.end_table()
            story.blocks += blocks
