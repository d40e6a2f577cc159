"""Screenshots among a document's text."""

from base64 import b64encode
from email.message import EmailMessage
from io import BytesIO

import docx
import openpyxl
import pptx
import pytest
from PIL import Image, ImageDraw

from istok.rag.base import open_base
from istok.rag.formats.dispatch import read_file
from istok.rag.ingest.sync import ingest, sync
from istok.rag.ingest.upkeep import status
from tests.support.office_files import (
    lines_of,
    needs_ocr,
    new_pdf,
    only_programs,
    open_document,
    parts_of,
    placed_lines,
    print_lines,
    saved,
    zipped,
)

SHOWN = "The gateway listens on port 8443"


def screenshot(size=(420, 60), text=SHOWN):
    picture = Image.new("RGB", size, "white")
    ImageDraw.Draw(picture).text((12, 18), text, "black", font_size=20)
    picture.save(file := BytesIO(), "PNG")
    return file.getvalue()


def word(*pictures):
    document = docx.Document()
    document.add_heading("Setup")
    for picture in pictures:
        document.add_picture(BytesIO(picture))
    document.add_paragraph("After.")
    return saved(document)


def slides(picture):
    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_picture(BytesIO(picture), 0, 0)
    return saved(deck)


def workbook(picture):
    book = openpyxl.Workbook()
    book.active.add_image(openpyxl.drawing.image.Image(BytesIO(picture)), "B7")
    return saved(book)


def open_text(picture):
    body = '<text:p><draw:frame><draw:image href="Pictures/a.png"/></draw:frame></text:p>'
    return zipped(parts_of(open_document("text", body)) | {"Pictures/a.png": picture})


def rich_text(picture):
    return rb"{\rtf1{\*\shppict{\pict\pngblip %s}}{\nonshppict{\pict 00}}}" % picture.hex("\n", 39).encode()


def pdf(picture):
    document = print_lines(new_pdf(), ["Typed text."])
    document.image(BytesIO(picture), 60, 300, 300)
    return bytes(document.output())


def letter(picture):
    message = EmailMessage()
    message["Subject"] = "Setup"
    message.set_content("See below.")
    message.add_attachment(picture, "application", "octet-stream", filename="screen.png")
    return bytes(message)


def page(picture):
    return b'<p>See <img src="data:image/png;base64,%s">' % b64encode(picture)


def book(picture):
    container = '<container><rootfile full-path="p.opf"/></container>'
    return zipped({"META-INF/container.xml": container, "p.opf": "<package/>", "a.png": picture})


FILES = {
    "a.html": (page, "attachment=picture1"),
    "a.epub": (book, "attachment=picture1"),
    "a.docx": (word, "section=Setup"),
    "a.pptx": (slides, "slide=1"),
    "a.xlsx": (workbook, "sheet=Sheet&row=7"),
    "a.odt": (open_text, ""),
    "a.rtf": (rich_text, ""),
    "a.pdf": (pdf, "page=1"),
    "a.eml": (letter, "section=Setup"),
}


@needs_ocr
@pytest.mark.parametrize("name", FILES)
def test_a_screenshot_is_read_at_its_place(name):
    make, place = FILES[name]
    assert (SHOWN, place) in placed_lines(name, make(screenshot()))


@pytest.mark.parametrize("name", FILES)
def test_without_tesseract_pictures_are_reported_and_icons_are_not(name, monkeypatch, tmp_path):
    only_programs(monkeypatch, tmp_path / "bin")
    make, _ = FILES[name]
    (note,) = read_file(name, make(screenshot())).notes
    assert note.startswith("pictures were not read (1): install Tesseract")
    assert not read_file(name, make(screenshot((64, 64)))).notes


def test_without_tesseract_pictures_give_a_warning_and_no_problem(no_encoders, monkeypatch, tmp_path):
    only_programs(monkeypatch, tmp_path / "bin")
    (folder := tmp_path / "files").mkdir()
    for name, (make, _) in FILES.items():
        (folder / name).write_bytes(make(screenshot()))
    (folder / "a.zip").write_bytes(zipped({"a.docx": word(screenshot()), "a.epub": book(screenshot())}))

    for report in (ingest(open_base(), [str(folder)]), sync(open_base())):
        assert (report.problems, report.failed) == ([], 0)
        assert sum("Pictures" in warning for warning in report.warnings) == 1

    reasons = [file.reason for file in status(open_base()).problems]
    assert len(reasons) == len(FILES) + 1 and all("install Tesseract" in reason for reason in reasons)


@needs_ocr
def test_a_picture_that_comes_again_is_read_once():
    assert lines_of("a.docx", word(screenshot(), screenshot())) == ["Setup", SHOWN, "After."]


@needs_ocr
def test_pictures_past_their_time_are_counted_and_the_text_is_kept(monkeypatch):
    monkeypatch.setenv("ISTOK_FILE_TIMEOUT", "0.000001")
    reading = read_file("a.zip", zipped({"a.docx": word(screenshot(), screenshot(text="Another"))}))
    assert reading.chunks[0].text == "Setup\n\nAfter."
    assert "pictures were not read (2): OCR ran out of time" in reading.notes[0]


def test_a_picture_that_cannot_be_opened_is_reported():
    (note,) = read_file("a.odt", open_text(b"\1\0\0\0 EMF")).notes
    assert note.startswith("pictures were not read (1)") and "EMF" in note
