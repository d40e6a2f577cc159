"""A file reads the same however small the batches are in which it is decoded, cut and masked."""

import base64
import json
import random
import re
import tracemalloc
from dataclasses import replace
from itertools import islice

import pytest

from istok.rag.chunking import blocks, cuts, outline, spool
from istok.rag.formats.dispatch import read_file
from istok.rag.readers import markdown, reading
from tests.support.chunks import assert_faithful, sentences


def private_key(chance):
    body = base64.encodebytes(b"\x30\x82\x04\xbe\x02" + chance.randbytes(300)).decode()
    return f"-----BEGIN PRIVATE KEY-----\n{body}-----END PRIVATE KEY-----"


def prose_piece(chance):
    number = chance.randrange(1000)
    picture = base64.encodebytes(chance.randbytes(400)).decode().strip()
    return chance.choice(
        [
            *[f"2024-01-10 INFO заказ {number} оплачен" + " быстро" * (number % 7)] * 12,
            *[""] * 5,
            sentences(number % 30),
            f"\nTitle {number}\n{chance.choice('=-~') * 12}",
            f"\n.. _label:\n\n==========\nPart {number}\n==========\n",
            "- one item\n  goes on\n- another\n\n- a third",
            "Run this::\n\n    make\n    make install",
            "+----+----+\n| a  | b  |\n+====+====+\n" + "| 1  | 2  |\n+----+----+\n" * (number % 50),
            "===  ===\nkey  val\n===  ===\n" + "one  two\n" * (number % 90),
            f"пароль: Zima{number % 5}x2024",
            f"пароль: Leto{number % 5}x2024\nВведите Leto{number % 5}x2024 при входе.",
            f'<img src="data:image/png;base64,{picture}">',
            private_key(chance),
        ]
    )


def table_piece(chance):
    number = chance.randrange(1000)
    return chance.choice(
        [
            *[f"db{number};слово{number};{number}"] * 60,
            f'db{number};"две\nстроки";1',
            f'"stray;{number};2',
            "\nA title\n",
            "\nХост;Пароль;Порт",
            "\n;Name;Size\n" + ";left out;1\n" * (number % 300) + "wide;row;2" * (number % 2),
        ]
    )


def data_piece(chance):
    record = {"event": "вход " * chance.randrange(40), "token": f"a1b{chance.randrange(10**6)}x"}
    return json.dumps(
        {"n": record}, indent=chance.choice([None, None, 2]), ensure_ascii=chance.random() < 0.5
    )


PIECES = {"a.log": prose_piece, "a.sh": prose_piece, "a.csv": table_piece, "a.jsonl": data_piece}


def random_file(name, seed, pieces=200):
    chance = random.Random(seed)
    lines = "\n".join(PIECES[name](chance) for _ in range(pieces)).split("\n")
    line_end = chance.choice(["\n", "\r\n", "\r"])
    return line_end.join(lines).encode(("utf-8-sig", "utf-8", "utf-16", "cp1251")[seed % 4])


def use_batches(monkeypatch, size):
    monkeypatch.setattr(reading, "BLOCK_CHARS", 20 * size)
    monkeypatch.setattr(outline, "BATCH_LINES", size)
    monkeypatch.setattr(markdown, "BATCH_LINES", size)
    monkeypatch.setattr(cuts, "BATCH_CUTS", size)
    monkeypatch.setattr(spool, "BATCH_ITEMS", size)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", PIECES)
def test_a_file_reads_the_same_in_tiny_batches(monkeypatch, name, seed):
    monkeypatch.setattr("istok.rag.readers.secrets.MAX_PARSED_CHARS", 600)
    data = random_file(name, seed)
    whole = read_file(name, data)
    use_batches(monkeypatch, 1 + 2 * seed)
    batched = read_file(name, data)
    assert isinstance(whole.chunks, tuple) and not isinstance(batched.chunks, tuple)
    assert replace(batched, chunks=tuple(batched.chunks)) == whole


@pytest.mark.parametrize("seed", range(2))
def test_markdown_reads_the_same_in_tiny_batches(monkeypatch, seed):
    pieces = [
        *("", "", "# Top", "## Part", "Underlined\n---", "A line of text.", sentences(9), "> quoted\nlazily"),
        "```sh\n# no heading\n\n" + "make install\n" * 30 + "```",
        "| a | b |\n|---|---|\n" + "| one | two |\n" * 90,
        "- item\n\n  goes on\n\n- another\n    # within",
        "<!--\n\n# hidden\n\n-->",
    ]
    data = "\n".join(["---\ntitle: All\n---", *random.Random(seed).choices(pieces, k=80)]).encode()
    whole = read_file("a.md", data).chunks
    use_batches(monkeypatch, 1 + 3 * seed)
    assert len({chunk.heading for chunk in whole}) > 2
    assert tuple(read_file("a.md", data).chunks) == whole


def part_long_lines(monkeypatch):
    use_batches(monkeypatch, 50)
    monkeypatch.setattr(reading, "_LONGEST_WHOLE_LINE", 1000)
    for module in (reading, blocks):
        monkeypatch.setattr(module, "LONGEST_LINE", 3000)


@pytest.mark.parametrize("name", ["a.log", "a.sh", "a.xml"])
@pytest.mark.parametrize("word", ["слово{} ", "a{},", "{}"])
def test_a_line_that_comes_in_pieces_keeps_its_text_and_its_number(monkeypatch, name, word):
    part_long_lines(monkeypatch)
    long = "".join(map(word.format, range(5000)))
    text = f"first\n{long}\nthird\n{long}"
    assert len(list(reading.decode(text.encode()).lines())) > 8
    assert_faithful(text, read_file(name, text.encode()).chunks)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_ordinary_lines_are_never_parted_between_blocks(monkeypatch, line_end):
    use_batches(monkeypatch, 1)
    assert set(reading.decode(f"one, two three{line_end}".encode() * 10).blocks()) == {"one, two three\n" * 2}


def test_escapes_and_rows_survive_the_parting_of_a_line(monkeypatch):
    part_long_lines(monkeypatch)
    chunks = read_file("a.json", json.dumps(["заказ"] * 3000).encode()).chunks
    assert "".join(chunk.text for chunk in chunks).count("заказ") == 3000
    rows = read_file("a.csv", f"id;note\n1;{'long ' * 3000}\n2;short".encode()).chunks
    assert rows[-1].text.endswith("2 | short") and rows[-1].places[-1] == "L3"


def test_memory_does_not_grow_with_a_line(monkeypatch):
    part_long_lines(monkeypatch)
    monkeypatch.setattr("istok.rag.readers.secrets.MAX_PARSED_CHARS", 600)
    monkeypatch.setattr("istok.rag.readers.texts.MAX_PARSED_CHARS", 1000)
    small, big = (b"the order is paid, " * count for count in (10_000, 30_000))
    peak_of_reading("a.log", small)
    assert peak_of_reading("a.log", big) - peak_of_reading("a.log", small) < (len(big) - len(small)) / 2


def peak_of_reading(name, data):
    tracemalloc.start()
    try:
        assert len(read_file(name, data).chunks) > len(data) / 2000
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_secrets_and_keys_are_masked_wherever_a_batch_ends(monkeypatch):
    key = private_key(random.Random(0))
    text = f"Notes\nпароль:\n  Zima7x2024\n{key}\nafter\n{key.replace(chr(10), ' ')}\nlast"
    monkeypatch.setattr("istok.rag.readers.secrets.MAX_PARSED_CHARS", 600)
    for size in range(1, 40):
        use_batches(monkeypatch, size)
        [*chunks] = read_file("a.log", f"{sentences(2 * size)}\n{text}".encode()).chunks
        stored = "\n".join(chunk.text for chunk in chunks)
        assert not any(secret[:8] in stored for secret in ["Zima7x2024", *key.split("\n")[1:-1]]), size
        assert chunks[-1].places[-1] == f"L{text.count(chr(10)) + 2}"


@pytest.mark.parametrize("name", ["a.json", "a.log"])
@pytest.mark.parametrize(
    ("written", "secret"),
    [
        ('"url":"postgres://app:{}@db/shop",', "Zq7Zq8Zq9Zq"),
        ('"password":"{}",', "Zq7,Zq8/Zq9&Zq"),
        ('"password": "{}", ', "Zq7 Zq8 Zq9 Zq"),
        ('"id":"eyJhbGciOiJIUzI1NiJ9.{}",', "eyJ" + "Zq7_Zq-" * 500 + ".Zq8Zq9"),
    ],
    ids=["address", "value", "words", "long token"],
)
def test_a_secret_is_masked_wherever_its_line_is_cut(name, written, secret):
    chance, gap = random.Random(1), " " * written.endswith(" ")
    fields = (f'"n":"{"x" * chance.randrange(40)}",{gap}{written.format(secret)}' for _ in range(10**6))
    line = "".join(islice(fields, 40_000 // (len(secret) + 50)))
    chunks = read_file(name, line.encode()).chunks
    assert [chunk.text for chunk in chunks if re.search("Z|q[-_789]", chunk.text)] == []
    assert sum(chunk.text.count("x") for chunk in chunks) == line.count("x")


def test_lines_of_one_length_and_an_endless_list_are_cut_without_loss(monkeypatch):
    use_batches(monkeypatch, 7)
    monkeypatch.setattr(cuts, "_LONGEST_DOUBT", 3000)
    monkeypatch.setattr(outline, "_LONGEST_PART", 100)
    text = "".join(f"- item {number:05} of a list that is all there is\n" for number in range(1000))
    assert_faithful(text, read_file("a.txt", text.encode()).chunks)


@pytest.mark.parametrize("name", PIECES)
def test_memory_does_not_grow_with_the_file(monkeypatch, name):
    use_batches(monkeypatch, 10)
    monkeypatch.setattr("istok.rag.readers.secrets.MAX_PARSED_CHARS", 600)
    monkeypatch.setattr(cuts, "_LONGEST_DOUBT", 10_000)
    monkeypatch.setattr("istok.rag.readers.texts.MAX_PARSED_CHARS", 1000)
    monkeypatch.setattr("istok.rag.formats.dispatch._SAMPLE_CHARS", 1000)
    monkeypatch.setattr("istok.rag.readers.tables._SAMPLE_LINES", 10)

    def peak(rows):
        data = "".join(
            f'{{"order": {number}, "note": "{"paid " * 20}"}}\n' for number in range(rows)
        ).encode()
        tracemalloc.start()
        try:
            assert len(read_file(name, data).chunks) > rows / 20
            return tracemalloc.get_traced_memory()[1], len(data)
        finally:
            tracemalloc.stop()

    peak(10)
    (small, small_size), (big, big_size) = peak(600), peak(1800)
    assert big - small < (big_size - small_size) / 2
