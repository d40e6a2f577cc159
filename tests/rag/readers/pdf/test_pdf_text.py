import textwrap

import pytest

from istok.config.errors import ReadError
from istok.rag.formats.dispatch import read_file
from tests.support.office_files import lines_of, needs_font, new_pdf, placed_lines, print_lines

FIRST = (
    "The billing service keeps every invoice in one ledger and sends a copy to the archive each night, "
    "so that an auditor can trace any payment back to the order that caused it without asking the"
)
SECOND = (
    "team on duty, who would otherwise have to restore a backup by hand and search through a whole "
    "month of records while the customer waits on the line for a simple answer about one small refund."
)
ROWS = [
    ("Host", "Port", "Role"),
    ("db1", "5432", "Main base"),
    ("db2", "", "Replica"),
    ("mq", "5672", "Queue"),
]
ROW_LINES = [" | ".join(row) for row in ROWS]


def lines(pdf):
    return lines_of("a.pdf", bytes(pdf.output()))


def test_pages_are_cited_apart_under_the_heading_in_force():
    pdf = new_pdf()
    pdf.set_font_size(18)
    pdf.text(60, 100, "Billing")
    pdf.set_font_size(11)
    print_lines(pdf, ["On the first page."]).add_page()
    pdf.add_page()
    chunks = read_file("a.pdf", bytes(print_lines(pdf, ["On the third page."]).output())).chunks
    assert [(chunk.heading, set(chunk.places)) for chunk in chunks] == [
        ("Billing", {"page=1"}),
        ("Billing", {"page=3"}),
    ]


@pytest.mark.parametrize("order", ["by column", "by line", "right first"])
def test_two_columns_are_read_in_order_however_they_were_drawn(order):
    pdf = new_pdf()
    pdf.text(200, 100, "A title that runs across both of the columns.")
    drawn = [
        (x, 150 + 14 * index, line)
        for x, text in ((60, FIRST), (310, SECOND))
        for index, line in enumerate(textwrap.wrap(text, 44))
    ]
    keys = {"by column": lambda d: d[:2], "by line": lambda d: d[1], "right first": lambda d: -d[0]}
    for x, y, line in sorted(drawn, key=keys[order]):
        pdf.text(x, y, line)
    assert lines(pdf) == ["A title that runs across both of the columns.", f"{FIRST} {SECOND}"]


def test_narrow_justified_columns_are_not_taken_for_a_table():
    pdf = new_pdf()
    for x, text in ((40, FIRST), (220, SECOND), (400, FIRST + ".")):
        pdf.set_xy(x, 100)
        pdf.multi_cell(125, 14, text, align="J")
    assert " ".join(lines(pdf)) == f"{FIRST} {SECOND} {FIRST}."


def test_broken_words_are_joined_and_true_hyphens_stay():
    printed = [
        "Each read-only replica takes its con-",
        "figuration from the one that is read-",
        "only, and writes it as UTF-",
        "8 text.",
    ]
    assert lines(print_lines(new_pdf(), printed)) == [
        "Each read-only replica takes its configuration from the one that is read-only, "
        "and writes it as UTF-8 text."
    ]


@needs_font
def test_russian_hyphens():
    printed = ["Вся инфор-", "мация из-", "за научно-", "технических работ."]
    assert lines(print_lines(new_pdf(cyrillic=True), printed)) == [
        "Вся информация из-за научно-технических работ."
    ]


def test_list_items_and_commands_stay_on_their_own_lines():
    printed = [
        "To release a new version of the service, do this:",
        "1. Tag it",
        "2. Run these:",
        "git push --tags",
        "make deploy",
    ]
    assert lines(print_lines(new_pdf(), printed)) == printed


@pytest.mark.parametrize(
    "borders", ["ALL", "INTERNAL", "MINIMAL", "HORIZONTAL_LINES", "NO_HORIZONTAL_LINES", "NONE"]
)
def test_table_cells_stay_apart_with_any_borders(borders):
    pdf = new_pdf()
    pdf.cell(text="Our servers:", h=30, new_x="LMARGIN", new_y="NEXT")
    with pdf.table(ROWS, borders_layout=borders, text_align="LEFT"):
        pass
    assert lines(pdf) == ["Our servers:", *ROW_LINES]


@pytest.mark.parametrize("borders", ["ALL", "NONE"])
def test_a_cell_of_several_lines_stays_one_cell(borders):
    pdf, rows = new_pdf(), [("Name", "Purpose"), ("Billing", FIRST), ("Queue", "Jobs"), ("Mail", "Letters")]
    with pdf.table(rows, borders_layout=borders, text_align="LEFT", v_align="TOP", line_height=14):
        pass
    assert lines(pdf) == [" | ".join(row) for row in rows]


def test_a_cell_that_nearly_touches_the_next_is_still_its_own():
    pdf, rows = (
        new_pdf(),
        [("Setting", "Default"), ("max_connections", "100"), ("timeout", "30"), ("ssl", "off")],
    )
    print_lines(pdf, [name for name, _ in rows])
    print_lines(pdf, [value for _, value in rows], x=66 + pdf.get_string_width("max_connections"))
    assert lines(pdf) == [" | ".join(row) for row in rows]


def test_a_head_drawn_last_does_not_come_between_the_columns():
    pdf = print_lines(print_lines(new_pdf(), textwrap.wrap(FIRST, 44)), textwrap.wrap(SECOND, 44), x=310)
    pdf.text(30, 30, "Printed from the wiki")
    assert lines(pdf) == ["Printed from the wiki", f"{FIRST} {SECOND}"]


def test_an_underscore_drawn_as_a_line_is_part_of_the_name():
    pdf = new_pdf()
    end = 60 + pdf.get_string_width("max")
    pdf.text(60, 150, "max"), pdf.line(end + 0.7, 150, end + 4, 150), pdf.text(end + 4, 150, "connections")
    assert lines(pdf) == ["max_connections"]


def test_a_table_takes_its_header_to_the_next_page():
    pdf = new_pdf()
    with pdf.table([ROWS[0], *((f"db{n}", str(n), "Replica") for n in range(60))], repeat_headings=0):
        pass
    chunks = read_file("a.pdf", bytes(pdf.output())).chunks
    assert all(chunk.text.startswith(ROW_LINES[0]) for chunk in chunks)
    assert all(len(set(chunk.places)) == 1 for chunk in chunks)
    assert dict(placed_lines("a.pdf", bytes(pdf.output())))["db59 | 59 | Replica"] == "page=2"


def test_a_frame_with_a_title_block_does_not_make_the_page_a_cell():
    pdf = new_pdf()
    pdf.rect(30, 30, 535, 780), pdf.line(30, 780, 565, 780), pdf.line(300, 780, 300, 810)
    steps = [f"Step {n} is done." for n in range(30)]
    print_lines(pdf, steps).text(40, 800, "Drawing"), pdf.text(310, 800, "Sheet A")
    assert lines(pdf) == [*steps, "Drawing | Sheet A"]


def test_running_heads_are_kept_once_and_page_numbers_never():
    pdf = new_pdf()
    for number in (1, 2, 3):
        pdf.text(60, 40, "Operations manual"), pdf.text(280, 810, f"Page {number} of 3")
        print_lines(pdf, [f"The code is {number}."], y=80).add_page()
    assert lines(pdf) == ["Operations manual", "The code is 1.", "The code is 2.", "The code is 3."]


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_a_turned_page_is_read_upright(angle):
    pdf = new_pdf()
    with pdf.rotation(angle, 300, 400):
        print_lines(pdf, textwrap.wrap(FIRST, 44), 200, 350)
    assert lines(pdf) == [FIRST]


def test_a_watermark_does_not_break_into_the_text():
    pdf = print_lines(new_pdf(), textwrap.wrap(FIRST, 44))
    with pdf.rotation(40, 100, 200):
        pdf.text(100, 200, "DRAFT")
    assert lines(pdf) == [FIRST, "DRAFT"]


def test_a_form_keeps_what_was_typed_and_ticked_and_a_reviewers_marks():
    content = "BT /F 11 Tf 60 500 Td (Paid) Tj 0 -50 Td (Pay 700900 now) Tj ET"
    marks = (
        "<</Subtype/Widget/FT/Btn/T(b)/AS/Yes/F 4/Rect[46 498 57 509]>>"
        "<</Subtype/Widget/FT/Tx/T(c)/V(Undrawn)/F 4/Rect[60 300 200 312]>>"
        "<</Subtype/StrikeOut/Contents(Until May)/Rect[82 447 100.5 460]>>"
    )
    objects = [
        "<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[4 0 R]>>>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Resources<</Font<</F 6 0 R>>>>/Contents 7 0 R"
        f"/Annots[4 0 R {marks}]>>",
        "<</Type/Annot/Subtype/Widget/FT/Tx/T(a)/V(Typed)/F 4/Rect[60 395 210 415]/AP<</N 5 0 R>>>>",
        "<</Subtype/Form/BBox[0 0 150 20]/Resources<</Font<</F 6 0 R>>>>/Length 32>>stream\n"
        "BT /F 11 Tf 2 5 Td (Typed) Tj ET\nendstream",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
        f"<</Length {len(content)}>>stream\n{content}\nendstream",
    ]
    body = "".join(f"{number} 0 obj\n{entry}\nendobj\n" for number, entry in enumerate(objects, 1))
    assert lines_of("a.pdf", f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode()) == [
        "[x] Paid",
        "Pay ~~700~~900 now",
        "Typed",
        "Undrawn",
        "(comment: Until May)",
    ]


def test_only_a_password_for_opening_stops_the_reading():
    restricted, locked = (print_lines(new_pdf(), ["Secret."]) for _ in range(2))
    restricted.set_encryption(owner_password="owner")
    locked.set_encryption(owner_password="owner", user_password="user")
    assert lines(restricted) == ["Secret."]
    with pytest.raises(ReadError, match="encrypted"):
        lines(locked)
