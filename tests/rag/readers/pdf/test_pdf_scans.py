import hashlib
import textwrap
from contextlib import closing

import pypdfium2
import pytest

from istok.config.errors import ReadError
from istok.rag.formats.dispatch import read_file
from istok.rag.readers.pdf.garbled import check_text_layer
from istok.rag.readers.pdf.pages import open_page
from tests.support.office_files import (
    add_scan,
    lines_of,
    needs_font,
    needs_ocr,
    new_pdf,
    only_programs,
    placed_lines,
    print_lines,
)

RUSSIAN = (
    "Резервная копия базы данных хранится на отдельном сервере тридцать дней, а затем удаляется без возврата."
)
ENGLISH = "Every backup of the database is kept on a separate server for thirty days, and then it is deleted."


def printed(text, **options):
    return print_lines(new_pdf(**options), textwrap.wrap(text, 50))


def text_then_scans(count):
    pdf = print_lines(new_pdf(), ["Typed text."])
    for _ in range(count):
        pdf.add_page()
        add_scan(pdf, printed(ENGLISH))
    return bytes(pdf.output())


@pytest.fixture
def no_ocr(monkeypatch, tmp_path):
    only_programs(monkeypatch, tmp_path / "bin")


@needs_ocr
@needs_font
@pytest.mark.parametrize("angle", [1, 180])
def test_a_russian_scan_is_read_crooked_or_upside_down(angle):
    pdf = add_scan(new_pdf(), printed(RUSSIAN, cyrillic=True), angle)
    assert placed_lines("a.pdf", bytes(pdf.output())) == [(RUSSIAN, "page=1")]


@needs_ocr
def test_a_scanner_stamp_does_not_pass_for_the_text_of_the_page():
    pdf = add_scan(new_pdf(), printed(ENGLISH))
    pdf.text(400, 820, "Scanned by a phone")
    assert lines_of("a.pdf", bytes(pdf.output())) == [ENGLISH, "Scanned by a phone"]


def test_without_tesseract_the_pages_and_the_remedy_are_named(no_ocr):
    reading = read_file("a.pdf", text_then_scans(3))
    assert [chunk.text for chunk in reading.chunks] == ["Typed text."]
    (note,) = reading.notes
    assert note.startswith("pages 2-4: scanned") and "apt install tesseract-ocr tesseract-ocr-rus" in note


def test_a_failing_tesseract_costs_only_its_pages(monkeypatch, tmp_path):
    script = 'if [ "$1" = --list-langs ]; then echo eng rus; else echo "bad data file" >&2; exit 1; fi'
    only_programs(monkeypatch, tmp_path / "bin", tesseract=script)
    assert read_file("a.pdf", text_then_scans(1)).notes[0].endswith("tesseract failed: bad data file")


def test_ocr_stops_before_the_time_limit_and_keeps_what_was_read(monkeypatch):
    monkeypatch.setattr("istok.rag.readers.pdf.reader.ocr_languages", lambda: ["rus", "eng"])
    monkeypatch.setenv("ISTOK_FILE_TIMEOUT", "0.000001")
    reading = read_file("a.pdf", text_then_scans(2))
    assert reading.chunks and reading.notes[0].startswith("pages 2, 3") and "out of time" in reading.notes[0]


@pytest.mark.parametrize(
    "garbled",
    [
        "".join(c if c == " " else chr(ord(c) + 3) for c in ENGLISH * 2),
        "".join(chr(ord(c) - 986) if "а" <= c <= "я" else " " for c in RUSSIAN.lower() * 2),
        (ENGLISH.lower() * 4).translate(str.maketrans("aeioutnsr", "qzxvkbfwj")),
    ],
    ids=["shifted letters", "glyph numbers", "swapped letters"],
)
def test_a_garbled_text_layer_is_never_indexed(no_ocr, garbled):
    with pytest.raises(ReadError, match="page 1: the text layer is garbled"):
        read_file("a.pdf", bytes(printed(garbled).output()))


def test_cp1251_in_a_western_font_is_repaired_without_ocr(no_ocr):
    pdf = printed(RUSSIAN.encode("cp1251").decode("latin-1"))
    assert lines_of("a.pdf", bytes(pdf.output())) == [RUSSIAN]


@pytest.mark.parametrize(
    "text",
    [
        " ".join(hashlib.sha1(bytes([n])).hexdigest()[:12] for n in range(40)),
        "getUserById setMaxRows XMLHttpRequest parseJSON toString isEmpty addListener hashCode readLine",
        "HTTP HTTPS SMTP LDAP DHCP SNMP MQTT GRPC HTML JDBC SFTP RTSP NTLM",
        "nginx sshd crond rsync strace tcpdump systemctl psql mysqld httpd dmesg lsblk chmod",
        "Größere Änderungen müssen früh geprüft werden, während für kleinere nur ein Häkchen genügt.",
        "Run sshd httpd nscd nginx Use dhcp smtp https grpc Try rsync ntpd snmp pgsql",
        "HTTP HTTPS SMTP SNMP DHCP LDAP TCP UDP SSH TLS MQTT GRPC XMPP RTSP PPTP VRRP MPLS",
        "FMrNVYAYAW kqYzXvTzNv pQrsTbNmKd hGfDsWqZxC vBnMkRtYpL zXcVbNmQwR tYpSdFgHkZ mNbVcXzKhG",
    ],
    ids=["hashes", "identifiers", "abbreviations", "commands", "German", "terse", "protocols", "codes"],
)
def test_unusual_text_is_not_taken_for_garbage(no_ocr, text):
    assert " ".join(lines_of("a.pdf", bytes(printed(text).output()))) == text


@needs_ocr
def test_sound_text_that_looks_garbled_is_kept_when_ocr_agrees():
    lines = ["Run maxConns tcpPort httpHdrs", "Use dstPath srcHost chkSums", "Try msgCnt tmpBuffr strLngth"]
    data = bytes(print_lines(new_pdf(), lines).output())
    with closing(pypdfium2.PdfDocument(data)) as document, open_page(document, 1) as (page, _):
        assert check_text_layer(page)
    assert " ".join(lines_of("a.pdf", data)) == " ".join(lines)


@needs_ocr
@pytest.mark.parametrize(
    ("shade", "ink", "angle"), [(165, 0, 0), (50, 255, 1)], ids=["grey", "dark, crooked"]
)
def test_a_scanned_tables_shaded_header_and_lone_digits(shade, ink, angle):
    rows = [["Depot", "Vans", "Drivers"], ["Eastern", "1", "8"], ["Central", "7", "3"]]
    table = new_pdf()
    table.set_fill_color(shade)
    for row in rows:
        table.set_text_color(ink if row is rows[0] else 0)
        for text in row:
            table.cell(150, 30, text, border=1, align="C", fill=row is rows[0])
        table.ln()
    scan = add_scan(new_pdf(), table, angle)
    assert lines_of("a.pdf", bytes(scan.output())) == list(map(" | ".join, rows))


@needs_ocr
@needs_font
def test_an_english_scan_with_the_text_layer_of_a_russian_recogniser_is_read_again():
    pdf = add_scan(new_pdf(cyrillic=True), printed(ENGLISH))
    pdf.text_mode = "INVISIBLE"
    print_lines(pdf, ["Еуегу БасКир о{ {Пе да{аБазе 15 Керё оп а", "зерага{е зегуег Тог {1 му дауз, апд Шеп"])
    assert lines_of("a.pdf", bytes(pdf.output())) == [ENGLISH]
