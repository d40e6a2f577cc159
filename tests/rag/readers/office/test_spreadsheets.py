import re
import struct
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
import xlwt

from istok.config.errors import ReadError
from istok.rag.formats.dispatch import read_file
from tests.support.office_files import lines_of, open_document, parts_of, placed_lines, saved, zipped

SHOWN = [
    (42.0, "General", "42"),
    (0.1 + 0.2, "General", "0.3"),
    (0.155, "0.0%", "15.5%"),
    (2.675, "0.00", "2.68"),
    (-1234567.891, '#,##0.00\\ "₽";[Red]\\-#,##0.00', "-1234567.89 ₽"),
    (5, "[$€-407]#,##0.00", "€5.00"),
    (42, "00000", "00042"),
    (9001234567, '"+7 "(000)\\ 000-00-00', "+7 (900) 123-45-67"),
    (1500000, '0.0,,"M"', "1500000"),
    (30, '0" days"', "30 days"),
    (True, "General", "TRUE"),
    (date(2024, 3, 5), "DD.MM.YYYY", "05.03.2024"),
    (date(2024, 3, 5), "mm-dd-yy", "2024-03-05"),
    (date(2024, 3, 5), "[$-419]d mmmm yyyy", "2024-03-05"),
    (datetime(2024, 3, 5, 9, 30), "yyyy-mm-dd hh:mm", "2024-03-05 09:30"),
    (time(9, 30), "h:mm", "09:30"),
    (1.5, "[h]:mm", "36:00"),
    ("two\nlines", "@", "two lines"),
]


def workbook(rows, title="Data"):
    book = openpyxl.Workbook()
    book.active.title = title
    for row in rows:
        book.active.append(row)
    return book


def ods(rows):
    return open_document("spreadsheet", f'<table:table table:name="Data">{rows}</table:table>')


def ods_cell(text, attributes=""):
    return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"


def test_values_are_shown_as_their_format_says_in_xlsx_and_xls():
    new, old = workbook([["Row", "Value"]]), xlwt.Workbook()
    sheet = old.add_sheet("Data")
    sheet.write(0, 0, "Row"), sheet.write(0, 1, "Value")
    for row, (value, code, _) in enumerate(SHOWN, 1):
        new.active.append(["x", value])
        new.active.cell(row + 1, 2).number_format = code
        sheet.write(row, 0, "x"), sheet.write(row, 1, value, xlwt.easyxf(num_format_str=code))
    expected = ["Row | Value", *(f"x | {shown}" for _, _, shown in SHOWN)]
    assert lines_of("a.xlsx", saved(new)) == expected
    assert lines_of("a.xls", saved(old)) == expected


def test_dates_counted_from_1904_and_durations():
    book = workbook([["From", "For"], [date(2024, 3, 5), timedelta(hours=30)]])
    book.epoch = openpyxl.utils.datetime.MAC_EPOCH
    assert lines_of("a.xlsx", saved(book))[1] == "2024-03-05 | 30:00:00"


def test_rows_keep_their_numbers_and_every_chunk_has_the_header():
    rows = [
        [],
        [None, "Quarterly report"],
        [],
        [None, "Host", "Port"],
        *([None, f"db{n}", n] for n in range(5, 300)),
    ]
    data = saved(workbook(rows, "Сеть & ЦОД"))
    assert dict(placed_lines("a.xlsx", data))["db214 | 214"] == "sheet=Сеть%20%26%20ЦОД&row=214"
    chunks = read_file("a.xlsx", data).chunks
    assert len(chunks) > 2
    assert all("Host | Port" in chunk.text for chunk in chunks)


def test_a_cell_merged_down_is_in_each_of_its_rows():
    book = workbook([["Team", "Host"], ["Pay", "db1"], [None, "db2"], [None, "db3"]])
    book.active.merge_cells("A2:A3")
    assert lines_of("a.xlsx", saved(book)) == ["Team | Host", "Pay | db1", "Pay | db2", " | db3"]


def test_a_cell_in_the_far_corner_does_not_unfold_the_sheet():
    book = workbook([["Host", "Port"], ["db", 1]])
    book.active["XFD1048576"] = "corner"
    gap = '<table:table-row table:number-rows-repeated="1048574"><table:table-cell/></table:table-row>'
    corner = f'<table:table-cell table:number-columns-repeated="16383"/>{ods_cell("corner")}'
    rows = gap.join(f"<table:table-row>{cells}</table:table-row>" for cells in (ods_cell("Host"), corner))
    for name, data in [("a.xlsx", saved(book)), ("a.ods", ods(rows))]:
        line, place = placed_lines(name, data)[-1]
        assert (line.strip(" |"), place) == ("corner", "sheet=Data&row=1048576")
        assert len(line) < 20


def test_a_wrong_declared_size_hides_no_rows():
    parts = parts_of(saved(workbook([["Host", "Port"], ["db", 1]])))
    parts["xl/worksheets/sheet1.xml"] = parts["xl/worksheets/sheet1.xml"].replace(b'ref="A1:B2"', b'ref="A1"')
    assert lines_of("a.xlsx", zipped(parts)) == ["Host | Port", "db | 1"]


def test_files_with_the_faults_of_accounting_exports_are_read():
    parts = parts_of(saved(workbook([[], ["Host", "Since"], ["db", date(2024, 3, 5)]])))
    parts["xl/styles.xml"] = re.sub(
        rb"<patternFill ?/>", b'<patternFill patternType="odd"/>', parts["xl/styles.xml"]
    )
    parts = {
        name.replace("workbook.xml.rels", "Workbook.xml.rels"): content for name, content in parts.items()
    }
    assert placed_lines("a.xlsx", zipped(parts))[1] == ("db | 2024-03-05", "sheet=Data&row=3")


def test_formulas_without_results_are_reported():
    (note,) = read_file("a.xlsx", saved(workbook([["Sum", "=1+1"]]))).notes
    assert note.startswith("sheet Data has formulas with no saved result (1)")


def test_ods_cells_are_read_as_shown():
    share = ods_cell(
        "15,5%", 'office:value-type="percentage" office:value="0.155" table:number-columns-repeated="2"'
    )
    narrow = ods_cell("###", 'office:value-type="float" office:value="123456"')
    assert lines_of("a.ods", ods(f"<table:table-row>{share}{narrow}</table:table-row>")) == [
        "15,5% | 15,5% | 123456"
    ]


def test_an_ods_that_repeats_a_cell_without_end_is_refused():
    cell = ods_cell("x", 'table:number-columns-repeated="16000"')
    with pytest.raises(ReadError, match="repeats cells"):
        read_file(
            "a.ods", ods(f'<table:table-row table:number-rows-repeated="1000000">{cell}</table:table-row>')
        )


def test_an_xls_text_box_and_checkbox():
    def record(code, body):
        return struct.pack("<2H", code, len(body)) + body

    def shape(kind, row, column, text, state=b""):
        anchor = struct.pack("<2HI5H8x", 0, 0xF010, 18, 0, column, 0, row, 0)
        return (
            record(0xEC, anchor)
            + record(0x5D, struct.pack("<5H12x", 0x15, 18, kind, row, 0) + state + bytes(4))
            + record(0x1B6, struct.pack("<10x2H4x", len(text), 16))
            + record(0x3C, b"\1" + text.encode("utf-16-le"))
            + record(0x3C, struct.pack("<2H4x2H4x", 0, 0, len(text), 0))
        )

    book = xlwt.Workbook()
    book.add_sheet("Data").write(0, 0, "Contract")
    ticked = record(0x12, struct.pack("<H6x", 1))
    shapes = shape(6, 4, 0, "Черновик") + shape(11, 0, 1, "Paid", ticked)
    stream = book.get_biff_data()
    assert placed_lines("a.xls", stream[:-4] + shapes + stream[-4:]) == [
        ("Contract | [x] Paid", "sheet=Data&row=1"),
        ("Черновик", "sheet=Data&row=5"),
    ]


def test_xlsb_cells_are_shown_by_their_styles():
    def records(*pairs):
        kinds = (bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) for kind, _ in pairs)
        return b"".join(
            kind + bytes([len(body)]) + body for kind, (_, body) in zip(kinds, pairs, strict=True)
        )

    def string(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    def links(*entries):
        own = "".join(f'<Relationship Id="{n}" Type="x/{n}" Target="{path}"/>' for n, path in entries)
        return f"<Relationships>{own}</Relationships>"

    fonts = [(43, struct.pack("<2H", 200, flags)) for flags in (0, 8)]
    styles = [(47, struct.pack("<3H10x", 0, code, font)) for code, font in ((164, 0), (0, 1), (2, 0))]
    cells = [(5, struct.pack("<2Id", n, n, value)) for n, value in enumerate((0.155, 700, 900))]
    formats = [(615, struct.pack("<I", 1)), (44, struct.pack("<H", 164) + string("0.0%"))]
    size = (148, struct.pack("<4I", 0, 0, 0, 2))
    parts = {
        "_rels/.rels": links(("officeDocument", "xl/workbook.bin")),
        "xl/workbook.bin": records((156, bytes(8) + string("one") + string("Data")), (144, b""), (132, b"")),
        "xl/_rels/workbook.bin.rels": links(("one", "worksheets/one.bin"), ("styles", "styles.bin")),
        "xl/styles.bin": records(*formats, *fonts, (617, struct.pack("<I", 3)), *styles),
        "xl/worksheets/one.bin": records(size, (145, b""), (0, bytes(17)), *cells, (146, b"")),
    }
    assert placed_lines("a.xlsb", zipped(parts)) == [("15.5% | 900.00", "sheet=Data&row=1")]


def test_number_formats_outlive_a_fault_in_the_styling():
    book = workbook([["Share", 0.155]])
    book.active["B1"].number_format = "0.0%"
    parts = parts_of(saved(book))
    parts["xl/styles.xml"] = parts["xl/styles.xml"].replace(b'"gray125"', b'"odd"')
    assert lines_of("a.xlsx", zipped(parts)) == ["Share | 15.5%"]
