"""What lies over a PDF page: links, comments, a reviewer's strokes, and the fields of a form."""

from collections.abc import Sequence
from ctypes import c_ushort, create_string_buffer
from dataclasses import dataclass
from typing import Any, Literal

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from istok.rag.readers.inline import checkbox, comment, linked
from istok.rag.readers.pdf.words import Word

_MAX_TEXT_BYTES = 20_000


@dataclass(frozen=True, slots=True)
class Annotation:
    kind: Literal["link", "comment", "stroke", "field"]
    # Two opposite corners, in the page's own coordinates.
    box: tuple[float, float, float, float]
    text: str = ""


def take_annotations(page: pdfium.PdfPage) -> list[Annotation]:
    """Those that were read are hidden, so that flattening a form does not print them again."""
    found: list[Annotation] = []
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, index)
        if own := _read(note, page):
            found += own
            raw.FPDFAnnot_SetFlags(note, raw.FPDF_ANNOT_FLAG_HIDDEN)
        raw.FPDFPage_CloseAnnot(note)
    return found


def _read(note: Any, page: pdfium.PdfPage) -> list[Annotation]:
    kind, rect = raw.FPDFAnnot_GetSubtype(note), raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(note, rect)
    box = (rect.left, rect.top, rect.right, rect.bottom)
    if kind == raw.FPDF_ANNOT_POPUP or raw.FPDFAnnot_GetFlags(note) & raw.FPDF_ANNOT_FLAG_HIDDEN:
        return []
    if kind == raw.FPDF_ANNOT_LINK:
        address = create_string_buffer(_MAX_TEXT_BYTES)
        if action := raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(note)):
            raw.FPDFAction_GetURIPath(page.pdf, action, address, len(address))
        target = address.value.decode(errors="replace")
        return [Annotation("link", line, target) for line in _lines(note) or [box] if target]
    if kind == raw.FPDF_ANNOT_WIDGET:
        # Only a checkbox and a radio button have a state. A value that has a picture is read from that.
        if state := _string(note, b"AS"):
            return [Annotation("field", box, checkbox(state != "Off"))]
        value = "" if raw.FPDFAnnot_HasKey(note, b"AP") else _string(note, b"V")
        return [Annotation("field", box, " ".join(value.split()))] if value else []
    found = [Annotation("comment", box, text)] if (text := comment(_string(note, b"Contents"))) else []
    if kind == raw.FPDF_ANNOT_STRIKEOUT:
        found += [Annotation("stroke", line) for line in _lines(note) or [box]]
    return found


def _lines(note: Any) -> list[tuple[float, float, float, float]]:
    """Over several lines, an annotation's own box also covers words that it does not mark."""
    lines: list[tuple[float, float, float, float]] = []
    corners = raw.FS_QUADPOINTSF()
    while raw.FPDFAnnot_GetAttachmentPoints(note, len(lines), corners):
        xs, ys = (corners.x1, corners.x2, corners.x3), (corners.y1, corners.y2, corners.y3)
        lines.append((min(xs), max(ys), max(xs), min(ys)))
    return lines


def _string(note: Any, key: bytes) -> str:
    wide = (c_ushort * _MAX_TEXT_BYTES)()
    raw.FPDFAnnot_GetStringValue(note, key, wide, 2 * len(wide))
    return bytes(wide).decode("utf-16-le", "replace").rstrip("\0").strip()


def add_address(words: list[Word], link: Sequence[Word], address: str) -> None:
    """Where the sentence goes on after the link, the address waits for its end and names the link's text."""
    label = " ".join(word.text for word in link)
    # An address that is printed in full may be broken over lines.
    if linked(label, address) == label or label.replace(" ", "").strip(".,()") in address:
        return
    last = link[-1]
    for word in words[words.index(last) + 1 :]:
        is_beside = abs(word.middle - last.middle) < last.size / 2 and word.left - last.right < last.size
        if last.text.endswith((".", "!", "?", ";", ":")) or not (is_beside or _is_wrapped(words, last, word)):
            break
        last = word
    text = last.text.rstrip(".!?;:")
    note = address if last is link[-1] else f"{label}: {address}"
    last.text = f"{text} ({note}){last.text[len(text) :]}"


def _is_wrapped(words: Sequence[Word], last: Word, following: Word) -> bool:
    """Whether a full line goes on below. The next row of a table begins under a gap between cells."""
    if not following.text[0].islower() or not 0 < following.middle - last.middle < 1.5 * last.size:
        return False
    line = (word for word in words if abs(word.middle - last.middle) < last.size / 2)
    filled = sum(word.right - word.left for word in line if following.left < word.right <= last.right)
    return following.left < last.left and filled > 0.6 * (last.right - following.left)
