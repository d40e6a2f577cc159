"""The outside documents of ../shared/files, each found by its phrase at its page."""

import csv

import pytest

from istok.config.errors import ReadError
from istok.rag.formats.dispatch import needs_isolation, read_file
from tests.support.office_files import lines_of, needs_antiword, needs_ocr, only_programs, placed_lines

NEED_A_PROGRAM = ("ru_scan_1page.pdf", "ru_garbled_text_layer.pdf", "ru_example.doc")


@pytest.fixture
def manifest(shared):
    with (shared / "files" / "manifest.tsv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t")
        return {row["file"]: row | {"data": (shared / "files" / row["file"]).read_bytes()} for row in rows}


def is_found(row):
    places = [place for line, place in placed_lines(row["file"], row["data"]) if row["phrase"] in line]
    return any(
        not row["page"] or place in (f"page={row['page']}", f"slide={row['page']}") for place in places
    )


def test_each_document_that_needs_no_program(manifest, monkeypatch, tmp_path):
    only_programs(monkeypatch, tmp_path / "bin")
    names = set(filter(needs_isolation, manifest)) - {*NEED_A_PROGRAM, "encrypted.pdf"}
    assert len(names) > 15
    assert [name for name in names if not is_found(manifest[name])] == []


def test_the_others_are_named_with_their_cause(manifest, monkeypatch, tmp_path):
    only_programs(monkeypatch, tmp_path / "bin")
    causes = {
        "encrypted.pdf": "encrypted",
        "ru_scan_1page.pdf": "page 1: scanned.*Tesseract",
        "ru_garbled_text_layer.pdf": "pages 1, 2: the text layer is garbled.*Tesseract",
        "ru_example.doc": "install antiword or LibreOffice",
    }
    for name, cause in causes.items():
        with pytest.raises(ReadError, match=cause):
            read_file(name, manifest[name]["data"])


@needs_ocr
@pytest.mark.parametrize("name", NEED_A_PROGRAM[:2])
def test_scans_and_garbled_layers(manifest, name):
    assert is_found(manifest[name])


@needs_antiword
def test_a_doc_through_antiword(manifest, monkeypatch, tmp_path):
    only_programs(monkeypatch, tmp_path / "bin", "antiword")
    assert is_found(manifest["ru_example.doc"])
    assert "Петров | Пётр | Петрович" in lines_of("a.doc", manifest["ru_example.doc"]["data"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("latex_multicolumn.pdf", "Czech Republic | 10.7 | 78,866 | Prague | Czech"),
        ("ru_gdp_tables.pdf", "Нефтегазовые доходы | 5,8 | 5,8 | 5,5 | 5,4"),
        ("en_google_doc_table.pdf", "Capital | Jakarta | Berlin | Vienna | Paris | Vatican City"),
        ("two_column_document.pdf", "for which the editorial revisions, annotations"),
        ("en_document635.pdf", "having a first precondition satisfied by the first state node"),
    ],
)
def test_rows_are_whole_and_sentences_run_from_column_to_column(manifest, name, text):
    assert any(text in line for line in lines_of(name, manifest[name]["data"]))
