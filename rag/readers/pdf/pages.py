"""What PDFium finds on a page, and what its lines and annotations do to its words."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from ctypes import c_double, c_float, c_int, c_ushort, create_string_buffer
from itertools import groupby, pairwise
from typing import Any, Literal, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from istok.rag.readers.inline import checkbox, comment, grouped, linked, resolved, scripted, struck
from istok.rag.readers.pdf.words import Box, Page, Row, Rule, Word, between, by_height, script_of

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

# In points. The second is how far from its bar the words of a fraction are looked for.
_LONGEST_UNDERSCORE = 10
_REACH = 30


class _Annotation(NamedTuple):
    kind: Literal["link", "comment", "stroke", "field"]
    box: Box
    text: str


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
        _apply_marks(found, placed, layer.box)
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


def _take_annotations(page: pdfium.PdfPage) -> Iterator[_Annotation]:
    """Those that were read are hidden, so that flattening a form does not print them again."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, index)
        is_shown = not raw.FPDFAnnot_GetFlags(note) & raw.FPDF_ANNOT_FLAG_HIDDEN
        if is_shown and (own := [each for each in _annotations(note, page) if each.text]):
            raw.FPDFAnnot_SetFlags(note, raw.FPDF_ANNOT_FLAG_HIDDEN)
            yield from own
        raw.FPDFPage_CloseAnnot(note)


def _annotations(note: Any, page: pdfium.PdfPage) -> Iterator[_Annotation]:
    raw.FPDFAnnot_GetRect(note, rect := raw.FS_RECTF())
    kind, box = raw.FPDFAnnot_GetSubtype(note), (rect.left, rect.top, rect.right, rect.bottom)
    # Over several lines, an annotation's own box also covers words that it does not mark.
    lines: list[Box] = []
    while raw.FPDFAnnot_GetAttachmentPoints(note, len(lines), corners := raw.FS_QUADPOINTSF()):
        xs, ys = (corners.x1, corners.x2, corners.x3), (corners.y1, corners.y2, corners.y3)
        lines.append((min(xs), max(ys), max(xs), min(ys)))
    if kind == raw.FPDF_ANNOT_LINK and (action := raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(note))):
        raw.FPDFAction_GetURIPath(page.pdf, action, uri := create_string_buffer(_MAX_TEXT_BYTES), len(uri))
        yield from (_Annotation("link", line, uri.value.decode(errors="replace")) for line in lines or [box])
    elif kind == raw.FPDF_ANNOT_WIDGET:
        # Only a checkbox and a radio button have a state. A value that has a picture is read from that.
        state, value = _string(note, b"AS"), "" if raw.FPDFAnnot_HasKey(note, b"AP") else _string(note, b"V")
        yield _Annotation("field", box, checkbox(state != "Off") if state else " ".join(value.split()))
    elif kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):
        yield _Annotation("comment", box, comment(_string(note, b"Contents")))
        if kind == raw.FPDF_ANNOT_STRIKEOUT:
            yield from (_Annotation("stroke", line, "~~") for line in lines or [box])


def _string(note: Any, key: bytes) -> str:
    raw.FPDFAnnot_GetStringValue(note, key, wide := (c_ushort * _MAX_TEXT_BYTES)(), 2 * len(wide))
    return bytes(wide).decode("utf-16-le", "replace").rstrip("\0").strip()


def _apply_marks(page: Page, annotations: Sequence[_Annotation], box_of: Callable[[int], Box]) -> None:
    """`box_of` gives the box of a character of the text layer."""
    words, lines = page.words, [rule for rule in page.rules if rule.is_horizontal]
    strokes = [note.box for note in annotations if note.kind == "stroke"]
    _mark_struck(words, [*((line.start, line.at, line.end, line.at) for line in lines), *strokes], box_of)
    _restore_underscores(words, [line for line in lines if line.end - line.start < _LONGEST_UNDERSCORE])
    links: list[tuple[list[int], str]] = []
    for kind, (left, top, right, bottom), text in annotations:
        if kind == "comment":
            page.comments.append(text)
        elif kind == "link":
            row = ((index, word) for index, word in enumerate(words) if top < word.middle < bottom)
            if under := [index for index, word in row if word.left + 1 < right and left < word.right - 1]:
                links.append((under, text))
        elif kind == "field":
            # A gap, or it would be joined to a label that touches it.
            own = Word(text, left + 1, top, right - 1, bottom, 0, max(bottom - top, 1))
            # It takes its turn and its size from the nearest word, which is most likely its label.
            near = min(words or [own], key=lambda w: 9 * abs(w.middle - own.middle) + abs(w.left - right))
            own.order, own.size = near.order, near.size
            words.append(own)
    # A link has an annotation for each of its lines, or even of its words.
    joint: list[tuple[list[int], str]] = []
    for under, address in sorted(links):
        if joint and joint[-1][1] == address and under[0] <= joint[-1][0][-1] + 1:
            under = sorted({*joint.pop()[0], *under})
        joint.append((under, address))
    for under, address in joint:
        _add_address(words, under, address)


def _mark_struck(words: Sequence[Word], strokes: Iterable[Box], box_of: Callable[[int], Box]) -> None:
    """Letters under a reviewer's stroke, or under a drawn line that begins and ends with them."""
    words = by_height(word for word in words if word.text.strip("_"))
    letters: set[int] = set()
    for left, top, right, bottom in strokes:
        near = (w for w in between(words, top - 6, bottom + 6) if left < w.right and w.left < right)
        crossed = [word for word in near if top - 0.17 * word.size < word.middle < bottom + 0.17 * word.size]
        boxes = {i: box_of(i) for word in crossed for i in range(word.order, word.order + word.length)}
        if under := {i: box for i, box in boxes.items() if left < (box[0] + box[2]) / 2 < right}:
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


def _restore_underscores(words: Sequence[Word], strokes: Sequence[Rule]) -> None:
    """TeX draws the underscore of max_connections as a line, and leaves a gap in the text."""
    for word, following in pairwise(words) if 0 < len(strokes) < 500 else ():
        in_gap = (r for r in strokes if word.right - 0.5 < r.start < r.end < following.left + 0.5)
        is_close = 0 < following.left - word.right < 0.7 * word.size
        if is_close and any(word.middle < stroke.at < word.bottom + 1 for stroke in in_gap):
            word.text, word.right = word.text + "_", following.left


def _add_address(words: list[Word], link: Sequence[int], address: str) -> None:
    """Where the sentence goes on after the link, the address waits for its end and names the link's text."""
    label = " ".join(words[index].text for index in link)
    # An address that is printed in full may be broken over lines.
    if linked(label, address) == label or label.replace(" ", "").strip(".,()") in address:
        return
    last = words[link[-1]]
    for word in words[link[-1] + 1 :]:
        is_beside = abs(word.middle - last.middle) < last.size / 2 and word.left - last.right < last.size
        if last.text.endswith((".", "!", "?", ";", ":")) or not (is_beside or _is_wrapped(words, last, word)):
            break
        last = word
    text = last.text.rstrip(".!?;:")
    note = address if last is words[link[-1]] else f"{label}: {address}"
    last.text = f"{text} ({note}){last.text[len(text) :]}"


def _is_wrapped(words: Sequence[Word], last: Word, following: Word) -> bool:
    """Whether a full line goes on below. The next row of a table begins under a gap between cells."""
    if not following.text[0].islower() or not 0 < following.middle - last.middle < 1.5 * last.size:
        return False
    line = (word for word in words if abs(word.middle - last.middle) < last.size / 2)
    filled = sum(word.right - word.left for word in line if following.left < word.right <= last.right)
    return following.left < last.left and filled > 0.6 * (last.right - following.left)


def join_fractions(page: Page) -> None:
    """Each becomes one word on the line of its bar. Shorter bars go first, as fractions may be nested."""
    words, taken, made = by_height(page.words), set[Word](), list[Word]()
    for bar in sorted((rule for rule in page.rules if rule.is_horizontal), key=lambda r: r.end - r.start):
        near = [w for w in (*between(words, bar.at - _REACH, bar.at + _REACH), *made) if w not in taken]
        # A bar is level with the middle of its line's letters. An underline or a table's border is not.
        level = (word for word in near if abs(word.middle - bar.at) < 0.25 * word.size)
        if not any(-1 < max(bar.start - w.right, w.left - bar.end) < 1.5 * w.size for w in level):
            continue
        upper, lower = _term(near, bar, -1), _term(near, bar, 1)
        if upper and lower and min(upper.left, lower.left) - bar.start < 0.5 * upper.size:
            parts = [*upper.words, *lower.words]
            half = max(max(bar.at - word.top, word.bottom - bar.at) for word in parts)
            text = f"({grouped(upper.text)}/{grouped(lower.text)})"
            first = upper.words[0]
            made.append(Word(text, bar.start, bar.at - half, bar.end, bar.at + half, first.order, upper.size))
            taken.update(parts)
            page.rules.remove(bar)
    page.words = [word for word in (*page.words, *made) if word not in taken]


def _term(words: list[Word], bar: Rule, side: int) -> Row | None:
    """The words just above or below the bar, if they are centred on it and keep within its ends."""
    over = (word for word in words if word.left < bar.end - 1 and word.right > bar.start + 1)
    gaps = ((word, word.top - bar.at if side > 0 else bar.at - word.bottom) for word in over)
    found = [w for w, gap in gaps if side * (w.middle - bar.at) > 0.25 * w.size and gap < 0.6 * w.size]
    if not found:
        return None
    row = Row(found)
    before, after = row.left - bar.start, bar.end - row.right
    return row if min(before, after) > -1.5 and abs(before - after) < 0.6 * row.size else None
