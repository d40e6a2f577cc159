import struct
from io import BytesIO

import docx
import openpyxl
import pptx
import pytest
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from pptx.enum.shapes import PROG_ID

from istok.rag.formats.dispatch import read_file
from tests.support.office_files import compound_file, lines_of, open_document, parts_of, saved, zipped

_LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def workbook():
    book = openpyxl.Workbook()
    book.active.title = "Rates"
    for row in (["Plan", "Price"], ["North", 4350]):
        book.active.append(row)
    return saved(book)


def word_with(name, data, program):
    document = docx.Document()
    document.add_heading("Prices", 1)
    part = Part(PackURI(f"/word/embeddings/{name}"), "application/octet-stream", data, document.part.package)
    link = document.part.relate_to(part, f"{_LINKS}/oleObject")
    xml = f'<OLEObject xmlns="urn:office" xmlns:r="{_LINKS}" ProgID="{program}" r:id="{link}"/>'
    document.add_paragraph("See ").add_run()._r.append(parse_xml(xml))
    return saved(document)


def packaged(name, content):
    head = b"\0\0\0\0\2\0%s\0C:\\%s\0\0\0\3\0" % (name, name) + struct.pack("<I", 4) + b"tmp\0"
    return compound_file("\x01Ole10Native", head + struct.pack("<I", len(content)) + content)


def test_a_workbook_in_word_is_cited_by_its_section_sheet_and_row():
    host, table = read_file("a.docx", word_with("book.xlsx", workbook(), "Excel.Sheet.12")).chunks
    assert host.text.endswith("See (file: book.xlsx)")
    assert (table.heading, table.text) == ("Prices > book.xlsx > Rates", "Plan | Price\nNorth | 4350")
    assert table.places[1] == "section=Prices&attachment=book.xlsx&sheet=Rates&row=2"


def test_a_document_with_a_workbook_on_a_slide():
    deck = pptx.Presentation()
    for _ in range(2):
        slide = deck.slides.add_slide(deck.slide_layouts[6])
    slide.shapes.add_ole_object(BytesIO(word_with("book.xlsx", workbook(), "Excel")), PROG_ID.DOCX, 0, 0)
    table = read_file("a.pptx", saved(deck)).chunks[-1]
    assert table.text.endswith("North | 4350") and table.places[0].startswith("slide=2&attachment=")


@pytest.mark.parametrize(("name", "is_read"), [(b"setup.txt", True), (b".env", False)])
def test_any_packaged_file_is_read_as_in_a_folder(name, is_read):
    data = word_with("oleObject1.bin", packaged(name, b"Port 5433"), "Package")
    assert ("Port 5433" in lines_of("a.docx", data)) == is_read


@pytest.mark.parametrize(
    ("data", "cause"), [(compound_file("VisioDocument"), "Visio.Drawing"), (b"cut short", "damaged")]
)
def test_an_object_that_cannot_be_read_is_named(data, cause):
    reading = read_file("a.docx", word_with("oleObject1.bin", data, "Visio.Drawing"))
    (note,) = reading.notes
    assert reading.chunks and note.startswith("attachment oleObject1.bin") and cause in note


def test_objects_in_a_workbook_and_in_open_document_text():
    book = zipped(parts_of(workbook()) | {"xl/embeddings/a.docx": word_with("b.txt", b"Inner", "")})
    assert "Inner" in lines_of("a.xlsx", book)
    cell = "<table:table-cell><text:p>4350</text:p></table:table-cell>"
    table = f'<table:table table:name="S"><table:table-row>{cell}</table:table-row></table:table>'
    inner = parts_of(open_document("spreadsheet", table))["content.xml"]
    text = parts_of(open_document("text", "<text:p>Prices</text:p>")) | {"Object 1/content.xml": inner}
    assert lines_of("a.odt", zipped(text)) == ["Prices", "4350"]


def test_an_object_in_rich_text():
    content = b"\1\5\0\0" + compound_file("package_stream", open_document("text", "<text:p>Inner</text:p>"))
    text = rb"{\rtf1 Prices{\object{\*\objdata %s}}}" % content.hex("\n", 39).encode()
    assert lines_of("a.rtf", text) == ["Prices", "Inner"]
