from istok.rag.chunking.packing import Line, Section, mark_table, numbered_lines, pack
from istok.rag.limits import MAX_CHUNK_CHARS
from tests.support.chunks import own_text, sentences


def packed(text):
    return [chunk.text for chunk in pack([Section(numbered_lines(text))])]


def test_a_short_section_stays_whole():
    text = f"{sentences(8)}\n\n{sentences(8)}"
    assert 800 < len(text) < 900
    assert packed(text) == [text]


def test_cuts_fall_between_paragraphs():
    paragraphs = [sentences(count) for count in (9, 15, 11, 14)]
    assert packed("\n\n".join(paragraphs)) == paragraphs


def test_one_long_line_is_cut_evenly_at_sentences():
    chunks = packed(sentences(83))
    assert all(chunk.endswith("service.") and 550 < len(chunk) < 850 for chunk in chunks)


def test_wrapped_text_is_cut_at_sentences_rather_than_line_ends():
    words = sentences(60).lower().replace("sentence", "Sentence").split()
    text = "\n".join(" ".join(words[start : start + 13]) for start in range(0, len(words), 13))
    assert all(chunk.endswith("service.") for chunk in packed(text))


def test_text_without_sentences_is_cut_between_words():
    assert {word for chunk in packed("слово " * 1000) for word in chunk.split()} == {"слово"}


def test_a_short_last_paragraph_gets_no_chunk_of_its_own():
    assert min(map(len, packed(f"{sentences(13)}\n\n{sentences(13)}\n\nThe end."))) > 500


def test_an_edit_changes_only_the_chunks_near_it():
    paragraphs = [sentences(2 + number * 7 % 9, f"Topic{number}") for number in range(100)]
    before = packed("\n\n".join(paragraphs))
    paragraphs.insert(10, sentences(4, "New"))
    assert len(set(packed("\n\n".join(paragraphs))) - set(before)) <= 3


def test_every_later_chunk_of_a_table_repeats_its_header():
    rows = [Line(f"service{number} | {8000 + number}", f"row={number}") for number in range(2, 200)]
    mark_table(header := [Line("name | port", "row=1")], rows)
    first, *rest = pack([Section([*header, *rows], kind="table")])
    assert first.header_lines == 0
    assert {(chunk.text.split("\n")[0], chunk.places[0], chunk.header_lines) for chunk in rest} == {
        ("name | port", "row=1", 1)
    }
    assert [line for chunk in (first, *rest) for line in own_text(chunk).split("\n")][1:] == [
        row.text for row in rows
    ]


def test_a_huge_header_and_huge_rows_still_fit():
    lines = [Line("column | " * 400, "row=1"), Line("value | " * 900, "row=2")]
    mark_table(lines[:1], lines[1:])
    chunks = pack([Section(lines, kind="table")])
    assert max(len(chunk.text) for chunk in chunks) <= MAX_CHUNK_CHARS
    assert chunks[-1].text.startswith("column | ")
    assert sum(own_text(chunk).count("value") for chunk in chunks) == 900


def test_what_a_database_refuses_never_reaches_a_chunk():
    [chunk] = pack([Section([Line("a\x00b\ud800\r\nc", "page=1")], heading="T\x00\udc00")])
    assert (chunk.text, chunk.places, chunk.heading) == ("ab\ufffd\nc", ("page=1", "page=1"), "T\ufffd")
