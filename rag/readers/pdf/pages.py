"""What PDFium finds on a page: words with their boxes, ruled lines, and how much of it is pictures."""

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from ctypes import c_float, c_int, c_ushort, create_string_buffer
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from istok.rag.readers.inline import linked
from istok.rag.readers.pdf.words import EXPONENT, Rule, Word

# PDFium writes a hyphen at the end of a line as U+0002 or U+FFFE, and leaves the line break out.
_WORD = re.compile("[^ \t\r\n\xa0\u2002-\u200a\x02\ufffe]+[\x02\ufffe]?")
_BULLET_GLYPH = re.compile("[\ue000-\uf8ff•●▪■◦‣·\x7f\x95]")
_BOLD_FONT = re.compile(rb"(?i)bold|black|demi|[-,]medi\b|bx\d")
_LINE_PER_EM = 1.15
_MAX_RULE_WIDTH = 3
_LONGEST_UNDERSCORE = 10
# A page with more is a map or a chart.
_MAX_PATHS = 6000
_MAX_ANNOTATION_BYTES = 20_000

Point = tuple[float, float]


@dataclass(slots=True)
class Page:
    height: float
    words: list[Word] = field(default_factory=list)
    # Words that run another way than the rest: a stamp in the margin, a turned column title.
    turned: list[Word] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    # The share of the page under pictures.
    pictured: float = 0
    paths: int = 0
    # Text that is not drawn, which is how a scan carries its own recognised words.
    has_hidden_text: bool = False
    # Words that were taken out as garbled.
    doubted: list[Word] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)


@dataclass(slots=True)
class _Font:
    # Quarter turns clockwise, or None for slanting text such as a watermark.
    direction: int | None
    size: float
    is_bold: bool


class _Upright:
    """Turns page coordinates so that most of the text runs left to right, and y grows downwards."""

    def __init__(self, page: pdfium.PdfPage, quarter_turns: int) -> None:
        self.turns = quarter_turns
        self._left, self._bottom, self._right, self._top = page.get_bbox()
        width, height = self._right - self._left, self._top - self._bottom
        self.area = max(width * height, 1)
        self.height: float = width if quarter_turns % 2 else height

    def point(self, x: float, y: float) -> Point:
        match self.turns:
            case 0:
                return x - self._left, self._top - y
            case 1:
                return self._top - y, self._right - x
            case 2:
                return self._right - x, y - self._bottom
            case _:
                return y - self._bottom, x - self._left


def read_page(page: pdfium.PdfPage) -> Page:
    layer = page.get_textpage()
    handle = layer.raw
    codes = (raw.FPDFText_GetUnicode(handle, index) for index in range(layer.count_chars()))
    text = "".join(chr(code) if 0 < code <= 0x10FFFF else "\ufffd" for code in codes)
    spans = [(match, _font(handle, match.start())) for match in _WORD.finditer(text)]
    directions = Counter(font.direction for _, font in spans if font.direction is not None)
    upright = _Upright(page, max(directions, key=directions.__getitem__, default=0))
    found = Page(upright.height)
    for match, font in spans:
        is_upright = font.direction == upright.turns or not directions
        words = _words(handle, match, font, upright, may_split=is_upright)
        (found.words if is_upright else found.turned).extend(words)
    if spans:
        middle = raw.FPDFText_GetTextObject(handle, spans[len(spans) // 2][0].start())
        found.has_hidden_text = raw.FPDFTextObj_GetTextRenderMode(middle) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
    layer.close()
    _add_graphics(found, page, upright)
    _mark_struck(found.words, found.rules)
    _add_annotations(found, page, upright)
    return found


def _font(handle: Any, index: int) -> _Font:
    matrix, name = raw.FS_MATRIX(), create_string_buffer(128)
    raw.FPDFText_GetFontInfo(handle, index, name, len(name), None)
    raw.FPDFText_GetMatrix(handle, index, matrix)
    turns = -math.atan2(matrix.b, matrix.a) / (math.pi / 2)
    return _Font(
        round(turns) % 4 if abs(turns - round(turns)) < 0.15 else None,
        _LINE_PER_EM * abs(raw.FPDFText_GetFontSize(handle, index)) * math.hypot(matrix.c, matrix.d),
        bool(_BOLD_FONT.search(name.value)),
    )


def _words(
    handle: Any, match: re.Match[str], font: _Font, upright: _Upright, *, may_split: bool
) -> Iterator[Word]:
    start, end = match.span()
    first, last = _box(handle, start, upright), _box(handle, end - 1, upright)
    height = max(first[3] - first[1], 1)
    # A font drawn from pictures may give any size.
    size = font.size if 0.3 * height < font.size < 3 * height else height
    # Asking for two boxes a word is what makes long documents fast; they tell when that is not enough.
    is_plain = abs(first[3] - last[3]) < 0.2 * size and 0 <= last[0] - first[0] < size * (end - start)
    pieces = [(start, end)]
    if may_split and not is_plain and end - start > 1:
        pieces = _pieces([_box(handle, index, upright) for index in range(start, end)], start)
    for opening, closing in pieces:
        if len(pieces) > 1:
            first, last = _box(handle, opening, upright), _box(handle, closing - 1, upright)
        text = match.string[opening:closing]
        if not is_plain and text[-1].isdigit() and last[3] < first[3] - 0.2 * size:
            text = _with_superscript(
                text, [_box(handle, i, upright)[3] for i in range(opening, closing)], size
            )
        text = "-" if _BULLET_GLYPH.fullmatch(text) else re.sub("[\x02\ufffe\xad]$", "-", text)
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        is_mapped = not raw.FPDFText_HasUnicodeMapError(handle, (opening + closing) // 2)
        left, right = min(first[0], last[0]), max(first[2], last[2])
        yield Word(text, left, first[1], right, first[3], opening, size, is_mapped, font.is_bold)


def _pieces(boxes: list[tuple[float, float, float, float]], start: int) -> list[tuple[int, int]]:
    """Where letters with no space between them lie on different lines or far apart."""
    numbers, number = [0], 0
    for before, after in pairwise(boxes):
        size = max(before[3] - before[1], after[3] - after[1])
        number += abs(after[3] - before[3]) > 0.7 * size or abs(after[0] - before[2]) > 1.5 * size
        numbers.append(number)
    pieces = []
    for _, run in groupby(numbers):
        pieces.append((start, start := start + len(list(run))))
    return pieces


def _with_superscript(text: str, bottoms: list[float], size: float) -> str:
    """Or a footnote's mark would become the last digit of the number before it."""
    raised = next(index for index, bottom in enumerate(bottoms) if bottom < bottoms[0] - 0.2 * size)
    return f"{text[:raised]}^{text[raised:]}" if EXPONENT.fullmatch(text[raised:]) else text


def _box(handle: Any, index: int, upright: _Upright) -> tuple[float, float, float, float]:
    box = raw.FS_RECTF()
    raw.FPDFText_GetLooseCharBox(handle, index, box)
    (x0, y0), (x1, y1) = upright.point(box.left, box.top), upright.point(box.right, box.bottom)
    return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)


def _add_graphics(found: Page, page: pdfium.PdfPage, upright: _Upright) -> None:
    count = raw.FPDFPage_CountObjects(page)
    objects = [(raw.FPDFPage_GetObject(page, index), pdfium.PdfMatrix()) for index in range(count)]
    paths = []
    # The objects inside a form join the list while it is walked.
    for item, outer in objects:
        kind = raw.FPDFPageObj_GetType(item)
        if kind not in (raw.FPDF_PAGEOBJ_FORM, raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH):
            continue
        own = raw.FS_MATRIX()
        raw.FPDFPageObj_GetMatrix(item, own)
        matrix = pdfium.PdfMatrix.from_raw(own).multiply(outer)
        if kind == raw.FPDF_PAGEOBJ_FORM:
            inner = range(raw.FPDFFormObj_CountObjects(item))
            objects += [(raw.FPDFFormObj_GetObject(item, index), matrix) for index in inner]
        elif kind == raw.FPDF_PAGEOBJ_IMAGE:
            found.pictured += abs(matrix.a * matrix.d - matrix.b * matrix.c) / upright.area
        else:
            paths.append((item, matrix))
    found.paths = len(paths)
    if found.words and len(paths) <= _MAX_PATHS:
        found.rules = [rule for path, matrix in paths for rule in _rules(path, matrix, upright)]
        _restore_underscores(found)


def _mark_struck(words: Sequence[Word], rules: Iterable[Rule]) -> None:
    """Words with a line through them that begins and ends with them. That is a guess, so they stay."""
    by_height = sorted(words, key=lambda word: word.middle)
    middles = [word.middle for word in by_height]
    struck: dict[int, Word] = {}
    for rule in (rule for rule in rules if rule.is_horizontal):
        crossed = [
            word
            for word in by_height[bisect_left(middles, rule.at - 6) : bisect_left(middles, rule.at + 6)]
            if abs(word.middle - rule.at) < 0.17 * word.size
            and rule.start < (word.left + word.right) / 2 < rule.end
        ]
        left, right = min((w.left for w in crossed), default=0), max((w.right for w in crossed), default=0)
        if crossed and max(abs(rule.start - left), abs(rule.end - right)) < crossed[0].size / 2:
            struck |= {id(word): word for word in crossed if word.text.strip("_")}
    for word in struck.values():
        word.text = f"~~{word.text}~~"


def _add_annotations(found: Page, page: pdfium.PdfPage, upright: _Upright) -> None:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note, box = raw.FPDFPage_GetAnnot(page, index), raw.FS_RECTF()
        kind = raw.FPDFAnnot_GetSubtype(note)
        raw.FPDFAnnot_GetRect(note, box)
        (x0, y0), (x1, y1) = upright.point(box.left, box.top), upright.point(box.right, box.bottom)
        left, right, top, bottom = *sorted((x0, x1)), *sorted((y0, y1))
        if kind in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_STRIKEOUT):
            under = [
                w
                for w in found.words
                if top < w.middle < bottom and w.left + 1 < right and left < w.right - 1
            ]
            if kind == raw.FPDF_ANNOT_STRIKEOUT:
                for word in under:
                    word.text = f"~~{word.text}~~"
            elif under and (action := raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(note))):
                buffer = create_string_buffer(_MAX_ANNOTATION_BYTES)
                raw.FPDFAction_GetURIPath(page.pdf, action, buffer, len(buffer))
                address = buffer.value.decode(errors="replace")
                # An address that is printed in full may be broken over lines.
                if "".join(word.text for word in under).strip(".,()") not in address:
                    _add_address(found.words, under, address)
        if kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP, raw.FPDF_ANNOT_WIDGET):
            wide = (c_ushort * _MAX_ANNOTATION_BYTES)()
            raw.FPDFAnnot_GetStringValue(note, b"Contents", wide, 2 * len(wide))
            if text := bytes(wide).decode("utf-16-le", "replace").rstrip("\0").strip():
                found.comments.append(f"(comment: {text})")
        raw.FPDFPage_CloseAnnot(note)


def _add_address(words: list[Word], link: Sequence[Word], address: str) -> None:
    """Where the sentence goes on after the link, the address waits for its end and names the link's text."""
    label = " ".join(word.text for word in link)
    if linked(label, address) == label:
        return
    last = link[-1]
    for word in words[words.index(last) + 1 :]:
        is_beside = abs(word.middle - last.middle) < last.size / 2 and word.left - last.right < last.size
        is_wrapped = word.left < last.left and 0 < word.middle - last.middle < 1.5 * last.size
        if last.text.endswith((".", "!", "?", ";", ":")) or not (
            is_beside or (is_wrapped and word.text[0].islower())
        ):
            break
        last = word
    text = last.text.rstrip(".!?;:")
    note = address if last is link[-1] else f"{label}: {address}"
    last.text = f"{text} ({note}){last.text[len(text) :]}"


def _restore_underscores(found: Page) -> None:
    """TeX draws the underscore of max_connections as a line, and leaves a gap in the text."""
    strokes = [r for r in found.rules if r.is_horizontal and r.end - r.start < _LONGEST_UNDERSCORE]
    for word, following in pairwise(found.words) if 0 < len(strokes) < 500 else ():
        if 0 < following.left - word.right < 0.7 * word.size and any(
            word.right - 0.5 < r.start < r.end < following.left + 0.5 and word.middle < r.at < word.bottom + 1
            for r in strokes
        ):
            word.text, word.right = word.text + "_", following.left


def _rules(path: Any, matrix: pdfium.PdfMatrix, upright: _Upright) -> Iterator[Rule]:
    fill, stroke = c_int(), c_int()
    raw.FPDFPath_GetDrawMode(path, fill, stroke)
    for points in _outlines(path, matrix, upright):
        xs, ys = [x for x, _ in points], [y for _, y in points]
        # Word processors draw a line as a thin filled rectangle.
        ends = [(min(xs), min(ys)), (max(xs), max(ys))] if not stroke.value else points
        for (x0, y0), (x1, y1) in pairwise(ends):
            width, height = abs(x1 - x0), abs(y1 - y0)
            if height <= _MAX_RULE_WIDTH and width > 1 + 1.5 * height:
                yield Rule(True, (y0 + y1) / 2, min(x0, x1), max(x0, x1))
            elif width <= _MAX_RULE_WIDTH < height:
                yield Rule(False, (x0 + x1) / 2, min(y0, y1), max(y0, y1))


def _outlines(path: Any, matrix: pdfium.PdfMatrix, upright: _Upright) -> list[list[Point]]:
    outlines: list[list[Point]] = []
    x, y = c_float(), c_float()
    for index in range(raw.FPDFPath_CountSegments(path)):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        kind = raw.FPDFPathSegment_GetType(segment)
        if kind == raw.FPDF_SEGMENT_BEZIERTO:
            return []
        if kind == raw.FPDF_SEGMENT_MOVETO or not outlines:
            outlines.append([])
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        outlines[-1].append(upright.point(*matrix.on_point(x.value, y.value)))
    return outlines
