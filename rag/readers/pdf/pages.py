"""What PDFium finds on a page: words with their boxes, ruled lines, and how much of it is pictures."""

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from ctypes import c_double, c_float, c_int, create_string_buffer
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from istok.rag.readers.inline import resolved, scripted, struck
from istok.rag.readers.pdf.annotations import Annotation, add_address
from istok.rag.readers.pdf.words import Rule, Word, script_of

# PDFium writes a hyphen at the end of a line as U+0002 or U+FFFE, and leaves the line break out.
_WORD = re.compile("[^ \t\r\n\xa0\u2002-\u200a\x02\ufffe]+[\x02\ufffe]?")
_BULLET_GLYPH = re.compile("[\ue000-\uf8ff•●▪■◦‣·\x7f\x95]")
_BOLD_FONT = re.compile(rb"(?i)bold|black|demi|[-,]medi\b|bx\d")
_LINE_PER_EM = 1.15
_MAX_RULE_WIDTH = 3
_LONGEST_UNDERSCORE = 10
# A page with more is a map or a chart.
_MAX_PATHS = 6000

Point = tuple[float, float]
# Left, top, right and bottom.
Box = tuple[float, float, float, float]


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

    def box(self, x0: float, y0: float, x1: float, y1: float) -> Box:
        (x0, y0), (x1, y1) = self.point(x0, y0), self.point(x1, y1)
        return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)


def read_page(page: pdfium.PdfPage, annotations: Sequence[Annotation]) -> Page:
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
    _add_graphics(found, page, upright)
    strokes = [upright.box(*note.box) for note in annotations if note.kind == "stroke"]
    _mark_struck(found, strokes, lambda index: _box(handle, index, upright))
    layer.close()
    _restore_underscores(found)
    _add_annotations(found, annotations, upright)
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
        baseline, own_size = _baseline(handle, opening, upright), size
        # Type changes its size or level only between a page's text objects.
        if may_split and font.size and _object(handle, opening) != _object(handle, closing - 1):
            text, baseline, own_size = _with_scripts(handle, text, opening, upright, size / font.size)
        text = "-" if _BULLET_GLYPH.fullmatch(text) else re.sub("[\x02\ufffe\xad]$", "-", text)
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        is_mapped = not raw.FPDFText_HasUnicodeMapError(handle, (opening + closing) // 2)
        left, right = min(first[0], last[0]), max(first[2], last[2])
        yield Word(
            text,
            left,
            first[1],
            right,
            first[3],
            opening,
            own_size,
            is_mapped,
            font.is_bold,
            baseline,
            closing - opening,
        )


def _pieces(boxes: list[Box], start: int) -> list[tuple[int, int]]:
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


def _with_scripts(
    handle: Any, text: str, start: int, upright: _Upright, scale: float
) -> tuple[str, float, float]:
    """Or 10⁶ would be 106. Also gives the baseline and the size of the word's largest letters."""
    runs = []
    for _, run in groupby(range(start, start + len(text)), lambda index: _object(handle, index)):
        first, *rest = run
        size = scale * _font(handle, first).size
        runs.append((text[first - start :][: 1 + len(rest)], _baseline(handle, first, upright), size))
    largest = max(size for *_, size in runs)
    line, line_size = next((baseline, size) for _, baseline, size in runs if size >= 0.9 * largest)
    parts = (
        scripted(part, script_of(part, baseline - line, size, line_size)) for part, baseline, size in runs
    )
    return resolved("".join(parts)), line, line_size


def _object(handle: Any, index: int) -> bytes:
    return bytes(raw.FPDFText_GetTextObject(handle, index))


def _baseline(handle: Any, index: int, upright: _Upright) -> float:
    x, y = c_double(), c_double()
    raw.FPDFText_GetCharOrigin(handle, index, x, y)
    return upright.point(x.value, y.value)[1]


def _box(handle: Any, index: int, upright: _Upright) -> Box:
    box = raw.FS_RECTF()
    raw.FPDFText_GetLooseCharBox(handle, index, box)
    return upright.box(box.left, box.top, box.right, box.bottom)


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


def _mark_struck(found: Page, strokes: Iterable[Box], box_of: Callable[[int], Box]) -> None:
    """Letters under a reviewer's stroke, or under a drawn line that begins and ends with them."""
    words = sorted((word for word in found.words if word.text.strip("_")), key=lambda word: word.middle)
    middles = [word.middle for word in words]
    lines = [(rule.start, rule.at, rule.end, rule.at) for rule in found.rules if rule.is_horizontal]
    letters: set[int] = set()
    for left, top, right, bottom in (*lines, *strokes):
        near = words[bisect_left(middles, top - 6) : bisect_left(middles, bottom + 6)]
        crossed = [
            word
            for word in near
            if top - 0.17 * word.size < word.middle < bottom + 0.17 * word.size
            and left < word.right
            and word.left < right
        ]
        boxes = {i: box_of(i) for word in crossed for i in range(word.order, word.order + word.length)}
        under = {i: box for i, box in boxes.items() if left < (box[0] + box[2]) / 2 < right}
        if under:
            spare = max(min(b[0] for b in under.values()) - left, right - max(b[2] for b in under.values()))
            letters.update(under if top < bottom or spare < crossed[0].size / 2 else ())
    for word in words if letters else ():
        marks = [word.order + offset in letters for offset in range(word.length)]
        # The signs of its scripts leave no way to tell a word's letters apart.
        if len(word.text) != word.length:
            marks = [2 * sum(marks) > len(marks)] * len(word.text)
        runs = groupby(zip(marks, word.text, strict=True), key=lambda pair: pair[0])
        parts = ((is_struck, "".join(letter for _, letter in run)) for is_struck, run in runs)
        word.text = "".join(struck(part) if is_struck else part for is_struck, part in parts)


def _add_annotations(found: Page, annotations: Iterable[Annotation], upright: _Upright) -> None:
    links: list[tuple[list[int], str]] = []
    for note in annotations:
        left, top, right, bottom = upright.box(*note.box)
        if note.kind == "comment":
            found.comments.append(note.text)
        elif note.kind == "link":
            row = ((index, word) for index, word in enumerate(found.words) if top < word.middle < bottom)
            if under := [index for index, word in row if word.left + 1 < right and left < word.right - 1]:
                links.append((under, note.text))
        elif note.kind == "field":
            # It takes its turn and its size from the nearest word, which is most likely its label.
            middle = (top + bottom) / 2
            near = min(
                found.words, key=lambda w: 9 * abs(w.middle - middle) + abs(w.left - right), default=None
            )
            order, size = (near.order, near.size) if near else (0, max(bottom - top, 1))
            # A gap, or it would be joined to a label that touches it.
            found.words.append(Word(note.text, left + 1, top, right - 1, bottom, order, size))
    # A link has an annotation for each of its lines, or even of its words.
    joint: list[tuple[list[int], str]] = []
    for under, address in sorted(links):
        if joint and joint[-1][1] == address and under[0] <= joint[-1][0][-1] + 1:
            under = sorted({*joint.pop()[0], *under})
        joint.append((under, address))
    for under, address in joint:
        add_address(found.words, [found.words[index] for index in under], address)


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
