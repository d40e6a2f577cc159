import codecs
import gzip
import random
import struct

import pytest

from istok.rag.readers.reading import decode_text

RUSSIAN = [
    "да",
    "файл",
    "минут",
    "Код: 1234",
    "ФИО;ИНН;Сумма к оплате",
    "Ёлка стоит в холле.\nСервер db-1 в стойке.",
]


@pytest.mark.parametrize("text", RUSSIAN)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1251", "koi8-r", "cp866"])
def test_russian_reads_the_same_in_every_encoding(text, encoding):
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_needs_no_mark(encoding):
    assert decode_text(RUSSIAN[-1].encode(encoding)) == RUSSIAN[-1]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(
            (text, "cp1252")
            for text in (
                "Größe",
                "Il est à Paris, dans un café près de la gare.",
                "it’s “fine” – £5",
                "São João",
                "10 °C",
            )
        ),
        ("Київ є столицею України", "cp1251"),
        ('<?xml version="1.0" encoding="ISO-8859-5"?><a>да</a>', "iso8859-5"),
    ],
)
def test_other_text_is_not_taken_for_russian(text, encoding):
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize("line_end", ["\r\n", "\r", "\r\r\n"])
def test_any_line_end_is_one_line_feed(line_end):
    assert decode_text(f"a{line_end}{line_end}b".encode()) == "a\n\nb"


def test_a_stray_byte_further_down_does_not_spoil_utf8():
    text = "Привет, мир. " * 300
    assert decode_text(text.encode() + b"\xff" + " мир".encode()[:-1]) == f"{text}\ufffd ми\ufffd"


def test_a_few_russian_comments_decide_the_code_page():
    text = "import os\n# Проверка имени файла\n" + "total = sum(order.amount for order in orders)\n" * 200
    assert decode_text(text.encode("cp1251")) == text


@pytest.mark.parametrize(
    ("encoding", "declared"),
    [
        ("iso8859-5", "ISO-8859-5"),
        ("utf-8", "cp1251"),
        ("cp1251", "utf-8"),
        ("cp1251", "latin1"),
        ("cp1251", "hex"),
    ],
)
def test_a_label_is_believed_unless_it_is_wrong(encoding, declared):
    assert decode_text("Привет, мир".encode(encoding), declared) == "Привет, мир"


def test_a_code_page_is_found_among_colours_and_below_a_long_english_start():
    text = "the disk is full\n" * 10_000 + "\x1b[31mошибка\x1b[0m записи\n\x1a"
    assert decode_text(text.encode("cp866")).endswith("full\nошибка записи\n")


def test_a_log_loses_its_colours_and_padding():
    assert (
        decode_text(b"\x1b[31mERROR\x1b[0m the disk\x00 is full\n" + bytes(500)) == "ERROR the disk is full\n"
    )


@pytest.mark.parametrize(
    "data",
    [
        random.Random(1).randbytes(2000),
        codecs.BOM_UTF16_LE + random.Random(2).randbytes(2000),
        gzip.compress(str(list(range(1000))).encode(), mtime=0),
        b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x00\x00\x01",
        struct.pack("<100I", *range(100)),
        bytes(100),
        b"\x00\x00\x01\x00\x01\x0077\x00\x00\x01\x00 \x00" + b"\xd2XE\xff" * 3000,
    ],
    ids=["random", "marked", "gzip", "png", "integers", "zeros", "icon"],
)
def test_binary_data_is_not_text(data):
    assert decode_text(data) is None
