import random

import docx
import openpyxl
import pptx
import pytest

from istok.config.errors import ReadError
from istok.rag.formats.dispatch import read_file
from tests.support.office_files import (
    compound_file,
    lines_of,
    new_pdf,
    open_document,
    parts_of,
    print_lines,
    saved,
    zipped,
)

TABLE = "<table><tr><td>Имя</td><td>Порт</td></tr><tr><td>db</td><td>5432</td></tr></table>"
ROWS = ["Имя | Порт", "db | 5432"]
EXCEL_XML = """<?xml version="1.0"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet">
<Worksheet><Table>
<Row><Cell><Data>Имя</Data></Cell><Cell><Data>Порт</Data></Cell></Row>
<Row><Cell><Data>db</Data></Cell><Cell><Data>5432</Data></Cell></Row></Table></Worksheet></Workbook>"""
WEB_ARCHIVE = f"""MIME-Version: 1.0
Content-Type: multipart/related; boundary=b

--b
Content-Type: text/html; charset=utf-8
Content-Location: file:///page.html

{TABLE}
--b
Content-Type: text/css
Content-Location: file:///page.css

td {{ color: red }}
--b--
"""


def word_file():
    document = docx.Document()
    document.add_paragraph("Привет")
    return saved(document)


SAMPLES = {
    "docx": word_file,
    "xlsx": lambda: saved(openpyxl.Workbook()),
    "pptx": lambda: saved(pptx.Presentation()),
    "odt": lambda: open_document("text", "<text:p>Привет</text:p>"),
    "pdf": lambda: bytes(print_lines(new_pdf(), ["Hello"]).output()),
}


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("export.xls", TABLE.encode("cp1251"), ROWS),
        ("export.doc", f"\ufeff<html>{TABLE}".encode("utf-16-le"), ROWS),
        ("export.xls", "Имя\tПорт\r\ndb\t5432\r\n".encode(), None),
        ("export.xls", EXCEL_XML.encode(), ROWS),
        ("wiki.doc", WEB_ARCHIVE.encode(), ROWS),
        ("letter.doc", rb"{\rtf1 Hello\par}", ["Hello"]),
        ("letter.doc", word_file(), ["Привет"]),
        ("letter.doc", "Привет".encode(), ["Привет"]),
        ("letter.docx", SAMPLES["pdf"](), ["Hello"]),
        ("about.html", b"<p>A PDF starts with\n%PDF-1.7</p>", ["A PDF starts with %PDF-1.7"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_is_read_by_its_content_whatever_its_ending(name, data, expected):
    assert lines_of(name, data) == (expected or lines_of("export.csv", data))


@pytest.mark.parametrize(
    ("name", "data"),
    [
        *((name, compound_file("EncryptedPackage")) for name in ("a.docx", "a.xlsx", "a.pptx")),
        ("a.doc", compound_file("WordDocument", bytes(11) + b"\x01")),
        (
            "a.xls",
            compound_file("Workbook", bytes.fromhex("0908 1000 0006 0500") + bytes(12) + b"\x2f\0\x06\0"),
        ),
        ("a.odt", open_document("text", "", manifest="<encryption-data/>")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_encrypted_file_is_named_as_such(name, data):
    with pytest.raises(ReadError, match="encrypted"):
        read_file(name, data)


@pytest.mark.parametrize("ending", ["docx", "xlsx", "pptx", "odt"])
def test_an_archive_past_the_unpacked_limit_is_refused(monkeypatch, ending):
    monkeypatch.setenv("ISTOK_MAX_UNPACKED_MB", "2")
    with pytest.raises(ReadError, match=r"unpacks to \d MB.*ISTOK_MAX_UNPACKED_MB"):
        read_file(f"a.{ending}", zipped(parts_of(SAMPLES[ending]()) | {"padding.xml": bytes(3 * 2**20)}))


@pytest.mark.parametrize("ending", SAMPLES)
def test_a_damaged_file_gives_one_line(ending):
    whole = SAMPLES[ending]()
    for data in (whole[: len(whole) // 3], random.Random(1).randbytes(3000), b"just some words"):
        with pytest.raises(ReadError, match=r"\A.*damaged.*\Z"):
            read_file(f"a.{ending}", data)


def test_a_git_lfs_pointer_is_named():
    with pytest.raises(ReadError, match="Git LFS pointer"):
        read_file("a.pdf", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")
