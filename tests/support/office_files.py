"""Making Office and PDF files in tests, and looking at what was read from them."""

import shutil
import struct
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pypdfium2
import pytest
from fpdf import FPDF

from istok.rag.formats.dispatch import read_file
from istok.rag.readers.programs import find_libreoffice, ocr_languages

CYRILLIC_FONT = Path("/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf")

needs_ocr = pytest.mark.skipif(len(ocr_languages()) < 2, reason="Tesseract with rus and eng is not installed")
needs_antiword = pytest.mark.skipif(not shutil.which("antiword"), reason="antiword is not installed")
needs_libreoffice = pytest.mark.skipif(not find_libreoffice(), reason="LibreOffice is not installed")
needs_font = pytest.mark.skipif(not CYRILLIC_FONT.exists(), reason="DejaVu Sans is not installed")


def placed_lines(name, data):
    """Each line that was read, once, with its locator."""
    return [
        (line, place)
        for chunk in read_file(name, data).chunks
        for line, place in list(zip(chunk.text.split("\n"), chunk.places, strict=True))[chunk.header_lines :]
        if line.strip()
    ]


def lines_of(name, data):
    return [line for line, _ in placed_lines(name, data)]


def saved(document):
    file = BytesIO()
    document.save(file)
    return file.getvalue()


def parts_of(data):
    with ZipFile(BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(parts):
    file = BytesIO()
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def open_document(family, body, styles="", manifest=""):
    names = " ".join(
        f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for prefix, name in {
            "draw": "drawing",
            **{n: n for n in ("office", "text", "table", "style")},
        }.items()
    )
    names += ' xmlns:presentation="urn:oasis:names:tc:opendocument:xmlns:presentation:1.0"'
    content = (
        f"<office:document-content {names}><office:automatic-styles>{styles}</office:automatic-styles>"
        f"<office:body><office:{family}>{body}</office:{family}></office:body></office:document-content>"
    )
    return zipped(
        {
            "mimetype": f"application/vnd.oasis.opendocument.{family}",
            "content.xml": content,
            "META-INF/manifest.xml": f"<manifest>{manifest}</manifest>",
        }
    )


def compound_file(stream, content=b""):
    """An OLE file of one stream, as Word 97 and password-protected Office files are."""
    free, end = 0xFFFFFFFF, 0xFFFFFFFE

    def entry(name, kind, child, start, size):
        title = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBB3I36xIQ", title, len(title), kind, 1, free, free, child, start, size)

    header = struct.pack(
        "<8s16x5H6x10I",
        b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
        62,
        3,
        0xFFFE,
        9,
        6,
        0,
        1,
        1,
        0,
        4096,
        end,
        0,
        end,
        0,
        0,
    )
    table = struct.pack("<10I", 0xFFFFFFFD, end, *range(3, 10), end)
    directory = entry("Root Entry", 5, 1, end, 0) + entry(stream, 2, free, 2, 4096)
    sectors = header.ljust(512, b"\xff"), table.ljust(512, b"\xff"), directory.ljust(512, b"\0")
    return b"".join(sectors) + content.ljust(4096, b"\0")


def new_pdf(*, cyrillic=False):
    pdf = FPDF(unit="pt")
    if cyrillic:
        pdf.add_font("Sans", fname=str(CYRILLIC_FONT))
    pdf.set_font("Sans" if cyrillic else "Helvetica", size=11)
    pdf.add_page()
    return pdf


def print_lines(pdf, lines, x=60, y=150):
    for index, line in enumerate(lines):
        pdf.text(x, y + 14 * index, line)
    return pdf


def add_scan(pdf, original, angle=0):
    """Covers the current page with a picture of the first page of `original`."""
    document = pypdfium2.PdfDocument(bytes(original.output()))
    picture = document[0].render(scale=2.5, grayscale=True).to_pil().rotate(angle, fillcolor=255)
    pdf.image(picture, 0, 0, pdf.w, pdf.h)
    document.close()
    return pdf


def only_programs(monkeypatch, folder, *installed, **scripts):
    """Leaves on PATH only these installed programs, and these shell scripts."""
    folder.mkdir(exist_ok=True)
    for name in installed:
        (folder / name).symlink_to(shutil.which(name))
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
