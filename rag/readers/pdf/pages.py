"""What PDFium finds on a page: words with their boxes, ruled lines, pictures and annotations."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from ctypes import c_double, c_float, c_int, c_ushort, create_string_buffer
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from istok.rag.readers.inline import checkbox, comment, resolved, scripted
from istok.rag.readers.pdf.marks import Annotation, apply_marks
from istok.rag.readers.pdf.words import Box, Page, Rule, Word, script_of

# PDFium writes a hyphen at the end of a line as U+0002 or U+FFFE, and leaves the line break out.
_WORD = re.compile("[^ \t\r\n\xa0\u2002-\u200a\x02\ufffe]+[\x02\ufffe]?")
_BULLET_GLYPH = re.compile("[\ue000-\uf8ff•●▪■◦‣·\x7f\x95]")
_BOLD_FONT = re.compile(rb"(?i)bold|black|demi|[-,]medi\b|bx\d")
_LINE_PER_EM = 1.15
_MAX_RULE_WIDTH = 3
# A page with more is a map or a chart.
_MAX_PATHS = 6000
_MAX_TEXT_BYTES = 20_000
# For text that is turned by so many quarters clockwise: what sets it upright, with y growing downwards.
_UPRIGHT = ((1, 0, 0, -1), (0, -1, -1, 0), (-1, 0, 0, 1), (0, 1, 1, 0))
# In points. A picture that is drawn no longer than this is an icon.
_LONGEST_ICON = 72
# A picture with more words over it is their background, or their original.
_MAX_LABEL_WORDS = 20


class _Font(NamedTuple):
    # Quarter turns clockwise, or None for slanting text such as a watermark.
    direction: int | None
    size: float
    is_bold: bool


@contextmanager
def open_page(document: pdfium.PdfDocument, number: int) -> Iterator[tuple[Page, list[pdfium.PdfImage]]]:
    """The page, and those of its pictures that may have text of their own."""
    page = document[number - 1]
    annotations = list(_take_annotations(page))
    if document.get_formtype() != raw.FORMTYPE_NONE:
        # What was typed into a form becomes text only when it is merged into the page.
        with closing(page):
            raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
        page = document[number - 1]
    with closing(page):
        layer = _TextLayer(page.get_textpage())
        found = layer.read(number)
        pictures = _add_graphics(found, page, layer.upright)
        placed = [note._replace(box=layer.upright.on_rect(*note.box)) for note in annotations]
        apply_marks(found, placed, layer.box)
        yield found, pictures


class _TextLayer:
    def __init__(self, layer: pdfium.PdfTextPage) -> None:
        self._layer, self._raw = layer, layer.raw
        codes = (raw.FPDFText_GetUnicode(layer.raw, index) for index in range(layer.count_chars()))
        self._text = "".join(chr(code) if 0 < code <= 0x10FFFF else "\ufffd" for code in codes)
        self._spans = [(*match.span(), self._font(match.start())) for match in _WORD.finditer(self._text)]
        directions = Counter(font.direction for *_, font in self._spans if font.direction is not None)
        self._direction = max(directions, key=directions.__getitem__, default=None)
        turn = pdfium.PdfMatrix(*_UPRIGHT[self._direction or 0])
        left, top, _, bottom = turn.on_rect(*layer.page.get_bbox())
        self.upright, self._height = turn.translate(-left, -top), bottom - top

    def read(self, number: int) -> Page:
        page = Page(number, self._height)
        for start, end, font in self._spans:
            group = page.words if font.direction == self._direction else page.turned
            group += self._words(start, end, font)
        if self._spans:
            middle = raw.FPDFText_GetTextObject(self._raw, self._spans[len(self._spans) // 2][0])
            mode = raw.FPDFTextObj_GetTextRenderMode(middle)
            page.has_hidden_text = mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE
        return page

    def box(self, index: int) -> Box:
        raw.FPDFText_GetLooseCharBox(self._raw, index, box := raw.FS_RECTF())
        x0, y0 = self.upright.on_point(box.left, box.top)
        x1, y1 = self.upright.on_point(box.right, box.bottom)
        return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)

    def _font(self, index: int) -> _Font:
        raw.FPDFText_GetFontInfo(self._raw, index, name := create_string_buffer(128), len(name), None)
        raw.FPDFText_GetMatrix(self._raw, index, matrix := raw.FS_MATRIX())
        turns = -math.atan2(matrix.b, matrix.a) / (math.pi / 2)
        direction = round(turns) % 4 if abs(turns - round(turns)) < 0.15 else None
        size = abs(raw.FPDFText_GetFontSize(self._raw, index)) * math.hypot(matrix.c, matrix.d)
        return _Font(direction, _LINE_PER_EM * size, bool(_BOLD_FONT.search(name.value)))

    def _words(self, start: int, end: int, font: _Font) -> Iterator[Word]:
        first, last = self.box(start), self.box(end - 1)
        height, is_upright = max(first[3] - first[1], 1), font.direction == self._direction
        # A font drawn from pictures may give any size.
        size = font.size if 0.3 * height < font.size < 3 * height else height
        # Asking for two boxes a word is what makes long documents fast; they tell when that is not enough.
        is_plain = abs(first[3] - last[3]) < 0.2 * size and 0 <= last[0] - first[0] < size * (end - start)
        cuts = list(self._cuts(start, end)) if is_upright and not is_plain else []
        for opening, stop in pairwise([start, *cuts, end]):
            first, last = (self.box(opening), self.box(stop - 1)) if cuts else (first, last)
            left, right = min(first[0], last[0]), max(first[2], last[2])
            word = Word(self._text[opening:stop], left, first[1], right, first[3], opening, size)
            word.is_mapped = not raw.FPDFText_HasUnicodeMapError(self._raw, (opening + stop) // 2)
            word.is_bold, word.baseline, word.length = font.is_bold, self._baseline(opening), stop - opening
            # Type changes its size or level only between a page's text objects.
            if is_upright and font.size and self._object(opening) != self._object(stop - 1):
                self._mark_scripts(word, size / font.size)
            text = "-" if _BULLET_GLYPH.fullmatch(word.text) else re.sub("[\x02\ufffe\xad]$", "-", word.text)
            word.text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            yield word

    def _cuts(self, start: int, end: int) -> Iterator[int]:
        """Where letters with no space between them lie on different lines or far apart."""
        for index, (before, after) in enumerate(pairwise(map(self.box, range(start, end))), start + 1):
            size = max(before[3] - before[1], after[3] - after[1])
            if abs(after[3] - before[3]) > 0.7 * size or abs(after[0] - before[2]) > 1.5 * size:
                yield index

    def _mark_scripts(self, word: Word, scale: float) -> None:
        """Or 10⁶ would be 106. The word takes the baseline and the size of its largest letters."""
        runs = []
        for _, (first, *rest) in groupby(range(word.order, word.order + word.length), self._object):
            text = self._text[first : first + 1 + len(rest)]
            runs.append((text, self._baseline(first), scale * self._font(first).size))
        largest = max(size for *_, size in runs)
        _, line, line_size = next(run for run in runs if run[2] >= 0.9 * largest)
        parts = (scripted(text, script_of(text, at - line, size, line_size)) for text, at, size in runs)
        word.text, word.baseline, word.size = resolved("".join(parts)), line, line_size

    def _object(self, index: int) -> bytes:
        return bytes(raw.FPDFText_GetTextObject(self._raw, index))

    def _baseline(self, index: int) -> float:
        raw.FPDFText_GetCharOrigin(self._raw, index, x := c_double(), y := c_double())
        return float(self.upright.on_point(x.value, y.value)[1])


def _add_graphics(found: Page, page: pdfium.PdfPage, upright: pdfium.PdfMatrix) -> list[pdfium.PdfImage]:
    forms, paths, pictures = {None: upright}, [], []
    area = max(math.prod(page.get_size()), 1)
    for item in page.get_objects((raw.FPDF_PAGEOBJ_FORM, raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH)):
        matrix = item.get_matrix().multiply(forms[item.container])
        if item.type == raw.FPDF_PAGEOBJ_FORM:
            forms[item] = matrix
        elif item.type == raw.FPDF_PAGEOBJ_PATH:
            paths.append((item, matrix))
        else:
            found.pictured += abs(matrix.a * matrix.d - matrix.b * matrix.c) / area
            left, top, right, bottom = matrix.on_rect(0, 0, 1, 1)
            over = (left < word.left < right and top < word.middle < bottom for word in found.words)
            if max(right - left, bottom - top) > _LONGEST_ICON and sum(over) <= _MAX_LABEL_WORDS:
                pictures.append(item)
    found.paths = len(paths)
    if found.words and len(paths) <= _MAX_PATHS:
        found.rules = [rule for path, matrix in paths for rule in _rules(path.raw, matrix)]
    return [] if found.has_hidden_text else pictures


def _rules(path: Any, matrix: pdfium.PdfMatrix) -> Iterator[Rule]:
    raw.FPDFPath_GetDrawMode(path, c_int(), is_stroked := c_int())
    outlines: list[list[tuple[float, float]]] = []
    for index in range(raw.FPDFPath_CountSegments(path)):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        if (kind := raw.FPDFPathSegment_GetType(segment)) == raw.FPDF_SEGMENT_BEZIERTO:
            return
        if kind == raw.FPDF_SEGMENT_MOVETO or not outlines:
            outlines.append([])
        raw.FPDFPathSegment_GetPoint(segment, x := c_float(), y := c_float())
        outlines[-1].append(matrix.on_point(x.value, y.value))
    for points in outlines:
        xs, ys = zip(*points, strict=True)
        # Word processors draw a line as a thin filled rectangle.
        ends = points if is_stroked else [(min(xs), min(ys)), (max(xs), max(ys))]
        for (x0, y0), (x1, y1) in pairwise(ends):
            width, height = abs(x1 - x0), abs(y1 - y0)
            if height <= _MAX_RULE_WIDTH and width > 1 + 1.5 * height:
                yield Rule(True, (y0 + y1) / 2, min(x0, x1), max(x0, x1))
            elif width <= _MAX_RULE_WIDTH < height:
                yield Rule(False, (x0 + x1) / 2, min(y0, y1), max(y0, y1))


def _take_annotations(page: pdfium.PdfPage) -> Iterator[Annotation]:
    """Those that were read are hidden, so that flattening a form does not print them again."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, index)
        is_shown = not raw.FPDFAnnot_GetFlags(note) & raw.FPDF_ANNOT_FLAG_HIDDEN
        if is_shown and (own := [each for each in _annotations(note, page) if each.text]):
            raw.FPDFAnnot_SetFlags(note, raw.FPDF_ANNOT_FLAG_HIDDEN)
            yield from own
        raw.FPDFPage_CloseAnnot(note)


def _annotations(note: Any, page: pdfium.PdfPage) -> Iterator[Annotation]:
    raw.FPDFAnnot_GetRect(note, rect := raw.FS_RECTF())
    kind, box = raw.FPDFAnnot_GetSubtype(note), (rect.left, rect.top, rect.right, rect.bottom)
    # Over several lines, an annotation's own box also covers words that it does not mark.
    lines: list[Box] = []
    while raw.FPDFAnnot_GetAttachmentPoints(note, len(lines), corners := raw.FS_QUADPOINTSF()):
        xs, ys = (corners.x1, corners.x2, corners.x3), (corners.y1, corners.y2, corners.y3)
        lines.append((min(xs), max(ys), max(xs), min(ys)))
    if kind == raw.FPDF_ANNOT_LINK and (action := raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(note))):
        raw.FPDFAction_GetURIPath(page.pdf, action, uri := create_string_buffer(_MAX_TEXT_BYTES), len(uri))
        yield from (Annotation("link", line, uri.value.decode(errors="replace")) for line in lines or [box])
    elif kind == raw.FPDF_ANNOT_WIDGET:
        # Only a checkbox and a radio button have a state. A value that has a picture is read from that.
        state, value = _string(note, b"AS"), "" if raw.FPDFAnnot_HasKey(note, b"AP") else _string(note, b"V")
        yield Annotation("field", box, checkbox(state != "Off") if state else " ".join(value.split()))
    elif kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):
        yield Annotation("comment", box, comment(_string(note, b"Contents")))
        if kind == raw.FPDF_ANNOT_STRIKEOUT:
            yield from (Annotation("stroke", line, "~~") for line in lines or [box])


def _string(note: Any, key: bytes) -> str:
    raw.FPDFAnnot_GetStringValue(note, key, wide := (c_ushort * _MAX_TEXT_BYTES)(), 2 * len(wide))
    return bytes(wide).decode("utf-16-le", "replace").rstrip("\0").strip()
