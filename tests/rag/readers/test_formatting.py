"""Formatting that changes a line's meaning, in every format that has it."""

import base64
import json
import random
import struct

import docx
import openpyxl
import pptx
import pytest
from docx.oxml import parse_xml
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.comments import Comment
from openpyxl.styles import Font

from istok.rag.formats.dispatch import read_file
from tests.support.office_files import (
    compound_file,
    lines_of,
    new_pdf,
    open_document,
    parts_of,
    placed_lines,
    saved,
    zipped,
)

ADDRESS = "https://hr.example.com/leave"
LINE = f"Pay 900 for 10^-6 m of H_2O by the form ({ADDRESS})"
WORD = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships" '
    'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"'
)
RUNS = [
    *(("Pay ", ""), ("700", "strike"), ("900 for 10", ""), ("-", "up"), ("6", "up")),
    *((" m of H", ""), ("2", "down"), ("O by ", "")),
]
MATHML = (
    "<math><mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><msup><mi>b</mi><mn>2</mn></msup></mfrac></math>"
)


def test_word():
    document = docx.Document()
    paragraph = document.add_paragraph()
    for text, look in RUNS:
        font = paragraph.add_run(text).font
        font.strike = look == "strike"
        font.superscript = look == "up"
        font.subscript = look == "down"
    link = document.part.relate_to(ADDRESS, docx.opc.constants.RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
    paragraph._p.append(
        parse_xml(f'<w:hyperlink {WORD} r:id="{link}"><w:r><w:t>the form</w:t></w:r></w:hyperlink>')
    )

    def field(start, content=""):
        return (
            f'<w:r><w:fldChar w:fldCharType="begin">{start}</w:fldChar></w:r>{content}'
            '<w:r><w:fldChar w:fldCharType="end"/></w:r>'
        )

    def term(name, text):
        return f"<m:{name}><m:r><m:t>{text}</m:t></m:r></m:{name}>"

    for xml in (
        field("", f'<w:r><w:instrText>HYPERLINK "{ADDRESS}"</w:instrText></w:r><w:r><w:t>here</w:t></w:r>'),
        field("<w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData>")
        + "<w:r><w:t> yes ☐ no</w:t></w:r>",
        f"<m:oMath><m:d>{term('e', '1+k')}</m:d><m:f>{term('num', 'a-b')}{term('den', 'c')}</m:f></m:oMath>",
    ):
        paragraph._p.getparent().insert(-1, parse_xml(f"<w:p {WORD}>{xml}</w:p>"))
    assert lines_of("a.docx", saved(document)) == [
        LINE,
        f"here ({ADDRESS})",
        "[x] yes [ ] no",
        "(1+k)((a-b)/c)",
    ]


def test_powerpoint():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    paragraph = slide.shapes.add_textbox(0, 0, 9, 9).text_frame.paragraphs[0]
    looks = {"strike": {"strike": "sngStrike"}, "up": {"baseline": "30000"}, "down": {"baseline": "-25000"}}
    for text, look in [*RUNS, ("the form", "")]:
        run = paragraph.add_run()
        run.text = text
        run._r.get_or_add_rPr().attrib.update(looks.get(look, {}))
    run.hyperlink.address = ADDRESS
    assert lines_of("a.pptx", saved(deck)) == [LINE]


def test_open_documents():
    looks = {
        "strike": 'style:text-line-through-style="solid"',
        "up": 'style:text-position="super 58%"',
        "down": 'style:text-position="-33% 58%"',
    }
    styles = "".join(
        f'<style:style style:name="{name}"><style:text-properties {look}/></style:style>'
        for name, look in looks.items()
    )
    line = "".join(f'<text:span text:style-name="{look}">{text}</text:span>' for text, look in RUNS)
    line += f'<text:a xmlns:xlink="http://www.w3.org/1999/xlink" xlink:href="{ADDRESS}">the form</text:a>'
    formula = MATHML.replace("<math>", '<math xmlns="http://www.w3.org/1998/Math/MathML">')
    body = f"<text:p>{line}</text:p>"
    body += f"<text:p><draw:frame><draw:object>{formula}</draw:object></draw:frame></text:p>"
    assert lines_of("a.odt", open_document("text", body, styles)) == [LINE, "((a+1)/(b^2))"]
    cell = f"<office:annotation><text:p>Until May</text:p></office:annotation><text:p>{line}</text:p>"
    cell = f"<table:table-cell>{cell}</table:table-cell>"
    sheet = f"<table:table><table:table-row>{cell}</table:table-row></table:table>"
    assert lines_of("a.ods", open_document("spreadsheet", sheet, styles)) == [f"{LINE} (comment: Until May)"]


def test_excel():
    book = openpyxl.Workbook()
    fonts = {
        "strike": {"strike": True},
        "up": {"vertAlign": "superscript"},
        "down": {"vertAlign": "subscript"},
    }
    runs = (TextBlock(InlineFont(**fonts.get(look, {})), text) for text, look in [*RUNS, ("the form", "")])
    sheet = book.active
    sheet.append([CellRichText(*runs), 700, 900])
    sheet["A1"].hyperlink = ADDRESS
    sheet["B1"].font = Font(strike=True)
    sheet["C1"].comment = Comment("Until May", "Ann")
    assert lines_of("a.xlsx", saved(book)) == [f"{LINE} | 900 (comment: Until May)"]


def test_html():
    page = (
        "<p>Pay <del>700</del><span style='text-decoration: line-through'>800</span>900 "
        "for 10<sup>-6</sup> m of "
        f"H<sub>2</sub>O by <a href='{ADDRESS}'>the form</a></p>"
        f"<p><a href='#top'>1<sup>st</sup></a> {MATHML}</p>"
        "<p><input type=checkbox checked>yes <input type=checkbox>no</p>"
    )
    assert lines_of("a.html", page.encode()) == [LINE, "1st ((a+1)/(b^2))", "[x] yes [ ] no"]


def test_confluence_macros():
    page = (
        '<p>See <ac:link><ri:page ri:content-title="Runbook"/></ac:link> first.</p>'
        '<ac:structured-macro ac:name="code"><ac:parameter ac:name="language">bash</ac:parameter>'
        "<ac:plain-text-body><![CDATA[flush <zone> && exit]]></ac:plain-text-body></ac:structured-macro>"
        "<ac:task><ac:task-id>7</ac:task-id><ac:task-status>complete</ac:task-status>"
        "<ac:task-body>Warn users</ac:task-body></ac:task>"
    )
    assert lines_of("a.html", page.encode()) == [
        "See Runbook first.",
        "flush <zone> && exit",
        "[x] Warn users",
    ]


def test_pdf():
    pdf = new_pdf()
    pdf.set_y(200)
    for text, style, link in (
        ("Pay ", "", ""),
        ("700", "S", ""),
        (" 900 by ", "", ""),
        ("the form", "", ADDRESS),
    ):
        pdf.set_font(style=style)
        pdf.write(14, text, link)
    pdf.text_annotation(300, 300, "Until May")
    assert lines_of("a.pdf", bytes(pdf.output())) == [
        f"Pay ~~700~~ 900 by the form ({ADDRESS})",
        "(comment: Until May)",
    ]


def test_a_pdf_table_under_a_title_row_carries_its_header_over_a_page_break():
    pdf = new_pdf()
    with pdf.table(first_row_as_headings=False) as table:
        table.row().cell("Fleet of the northern depot", colspan=2, align="CENTER")
        for row in [("Van", "Mileage"), *((f"AB-{n}", str(4000 + n)) for n in range(45))]:
            table.row(row)
    last = read_file("a.pdf", bytes(pdf.output())).chunks[-1]
    assert last.places[-1] == "page=2"
    assert last.text.startswith("Van | Mileage\nAB-")


def test_a_merged_cell_fills_its_columns_and_a_title_stays_single():
    expected = ["Rota", "Site | Duty | Duty", "Site | Mon | Tue", "Depot | Ann | Ann", "Shop | Bob | Eve"]
    book = openpyxl.Workbook()
    for row in (["Rota"], ["Site", "Duty"], [None, "Mon", "Tue"], ["Depot", "Ann"], ["Shop", "Bob", "Eve"]):
        book.active.append(row)
    for area in ("A1:C1", "A2:A3", "B2:C2", "B4:C4"):
        book.active.merge_cells(area)
    assert lines_of("a.xlsx", saved(book)) == expected
    page = (
        "<table><tr><td colspan=3>Rota<tr><td rowspan=2>Site<td colspan=2>Duty<tr><td>Mon<td>Tue"
        "<tr><td>Depot<td colspan=2>Ann" + "<tr><td>Shop<td>Bob<td>Eve" * 100
    )
    assert lines_of("a.html", page.encode())[:5] == expected
    assert read_file("a.html", page.encode()).chunks[-1].text.split("\n")[:2] == expected[1:3]


@pytest.mark.parametrize("gap", ["", "\n"])
def test_inline_base64_is_cut_out_and_lines_keep_their_numbers(gap):
    text = f"![a](data:image/png;base64,{('iVBORw0K' * 9 + gap) * 50}gg==) Printer\n\nLast"
    lines = placed_lines("a.md", text.encode())
    assert "".join(line for line, _ in lines) == "![a](data:image/png;base64,…) PrinterLast"
    assert lines[-1][1] == f"L{text.count(chr(10)) + 1}"


def test_a_pdf_links_address_does_not_break_its_sentence():
    pdf = new_pdf()
    pdf.set_y(200)
    for text, link in (("Send ", ""), ("the form", ADDRESS), (" by May. Then wait.", "")):
        pdf.write(14, text, link)
    assert lines_of("a.pdf", bytes(pdf.output())) == [
        f"Send the form by May (the form: {ADDRESS}). Then wait."
    ]


def test_an_open_documents_formula_file_and_checkbox():
    names = 'xmlns:form="urn:oasis:names:tc:opendocument:xmlns:form:1.0"'
    names += ' xmlns:xlink="http://www.w3.org/1999/xlink"'
    body = (
        f'<office:forms {names}><form:checkbox form:id="c" form:current-state="checked"/></office:forms>'
        f'<text:p {names}><draw:control draw:control="c"/> '
        '<draw:frame><draw:object xlink:href="./Object 1"/></draw:frame></text:p>'
    )
    parts = parts_of(open_document("text", body)) | {"Object 1/content.xml": MATHML}
    assert lines_of("a.odt", zipped(parts)) == ["[x] ((a+1)/(b^2))"]


def test_a_sheets_text_box_and_a_slides_comment():
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    book = openpyxl.Workbook()
    book.active["A1"] = "Plan"
    link = f'<Relationship Id="x" Type="{kinds}/drawing" Target="../d.xml"/>'
    parts = parts_of(saved(book)) | {
        "xl/worksheets/_rels/sheet1.xml.rels": f"<Relationships>{link}</Relationships>",
        "xl/d.xml": "<d><a><from><row>4</row></from><txBody><p><r><t>Draft</t></r></p></txBody></a></d>",
    }
    assert placed_lines("a.xlsx", zipped(parts))[-1] == ("Draft", "sheet=Sheet&row=5")
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    name, xml = pptx.opc.packuri.PackURI("/ppt/c.xml"), b"<l><cm><text>Until May</text></cm></l>"
    slide.part.relate_to(
        pptx.opc.package.Part(name, "text/xml", slide.part.package, xml), f"{kinds}/comments"
    )
    assert lines_of("a.pptx", saved(deck)) == ["(comment: Until May)"]


def test_a_word_paragraph_is_struck_out_by_the_style_that_its_own_is_based_on():
    document = docx.Document()
    old, older = (document.styles.add_style(name, 1) for name in ("Old", "Older"))
    old.font.strike, older.base_style = True, old
    document.add_paragraph("Pay 700. ", older).add_run("Pay 900.").font.strike = False
    assert lines_of("a.docx", saved(document)) == ["Pay 900."]


def test_an_exponent_ends_before_the_next_factor():
    page = "<math><msup><mi>x</mi><mi>k</mi></msup><msup><mi>e</mi><mrow><mi>i</mi><mi>t</mi></mrow></msup>"
    assert lines_of("a.html", f"<p>{page}</math>".encode()) == ["x^k e^(it)"]


def test_a_style_sheet_strikes_text_out_and_raises_it():
    page = (
        "<style>/* a{b} */ .c1, p > .c2 {text-decoration: line-through} !!{text-decoration: line-through}"
        "@media screen { .c3 {vertical-align: super} }</style>"
        "<p><span class=c2>700</span>900 for 10<span class=c3>6</span> "
        "<span style='text-line-through:none'>items</span>"
        "<table><tr><td>Item<td>Old<td>New<tr><td>Tea<td style='text-decoration:line-through'>7<td>9</table>"
    )
    assert lines_of("a.html", page.encode()) == [
        "~~700~~900 for 10^6 items",
        "Item | Old | New",
        "Tea |  | 9",
    ]


def test_markdown_has_its_scripts_written_out_except_in_code():
    code = "`<sup>1</sup>`\n```\n<del>1</del>\n```"
    text = f"10<sup>6</sup> H<sub>2</sub>O <del>700</del>900 {code}"
    assert "\n".join(lines_of("a.md", text.encode())) == f"10^6 H_2O ~~700~~900 {code}"


def test_a_long_run_of_base64_is_cut_out_and_hashes_stay():
    noise = random.Random(1).randbytes(570)
    hashes = [noise[start : start + 32].hex() for start in range(0, 320, 32)]
    text = f"logo {base64.b64encode(noise).decode()}\n{base64.encodebytes(noise).decode()}" + "\n".join(
        hashes
    )
    lines = placed_lines("a.txt", text.encode())
    assert [line for line, _ in lines] == ["logo …", "…", *hashes]
    assert lines[2][1] == "L12"


def test_an_ods_cells_stroke_link_and_checkbox():
    styles = '<style:style style:name="s"><style:text-properties style:text-line-through-type="single"/>'
    form = 'xmlns:form="urn:oasis:names:tc:opendocument:xmlns:form:1.0" form:id="c" form:label="Paid"'
    cells = (
        '><text:p><text:span text:style-name="s">700</text:span>900</text:p>',
        f"""table:formula='of:=HYPERLINK("{ADDRESS}";"form")'><text:p>form</text:p>""",
        '><draw:control draw:control="c"/>',
        "><text:p>struck out by its column</text:p>",
    )
    sheet = (
        f'<table:table><office:forms><form:checkbox {form} form:current-state="checked"/></office:forms>'
        '<table:table-column table:number-columns-repeated="3"/>'
        '<table:table-column table:default-cell-style-name="s"/><table:table-row>'
        + "".join(f"<table:table-cell {cell}</table:table-cell>" for cell in cells)
        + "</table:table-row></table:table>"
    )
    data = open_document("spreadsheet", sheet, f"{styles}</style:style>")
    assert lines_of("a.ods", data) == [f"900 | form ({ADDRESS}) | [x] Paid"]


def test_excels_checkboxes_stand_in_the_rows_that_they_lie_over():
    book = openpyxl.Workbook()
    for name in ("Contract", "Invoice"):
        book.active.append([name])
    shapes = "".join(
        f'<shape><textbox><div>Paid<br></div></textbox><ClientData ObjectType="Checkbox">'
        f"<Anchor>{anchor}</Anchor>{state}</ClientData></shape>"
        for anchor, state in (
            ("1, 4, 0, 1, 2, 9, 1, 2", ""),
            ("1, 4, 0, 18, 2, 9, 2, 1", "<Checked>1</Checked>"),
        )
    )
    link = '<Relationship Id="x" Type="relationships/vmlDrawing" Target="../d.vml"/>'
    parts = parts_of(saved(book)) | {
        "xl/worksheets/_rels/sheet1.xml.rels": f"<Relationships>{link}</Relationships>",
        "xl/d.vml": f"<xml>{shapes}</xml>",
    }
    assert lines_of("a.xlsx", zipped(parts)) == ["Contract | [ ] Paid", "Invoice | [x] Paid"]


def test_a_part_of_a_pdf_word_is_struck_out_raised_or_lowered():
    pdf = new_pdf()
    pdf.set_y(200)
    for text, look in RUNS:
        pdf.set_font(style="S" if look == "strike" else "")
        pdf.char_vpos = {"up": "SUP", "down": "SUB"}.get(look, "LINE")
        pdf.write(14, text)
    assert lines_of("a.pdf", bytes(pdf.output())) == ["Pay ~~700~~900 for 10^-6 m of H_2O by"]


def test_a_pdf_links_address_stays_in_its_row():
    pdf = new_pdf()
    for row, (name, value, link) in enumerate((("form", "here", ADDRESS), ("term", "May", ""))):
        pdf.set_xy(60, 200 + 13 * row)
        pdf.cell(200, 13, name)
        pdf.write(13, value, link)
    assert f"here ({ADDRESS})" in " ".join(lines_of("a.pdf", bytes(pdf.output())))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('<DEL class="old">10<sup>5</sup>\nunits</DEL> 2<sup>3</sup>5', "~~10^5~~\n~~units~~ 2^(3)5"),
        ("~~Ship on Fridays. Tell Ann.~~ No.", "~~Ship on Fridays.~~ ~~Tell Ann.~~ No."),
        ("Text\n\n    <del>code</del>", "Text\n\n    <del>code</del>"),
        (
            f"See [the form][F], [f], a[f], `[f]`, [top].\n\n[f]: {ADDRESS}\n[top]: #top",
            f"See [the form]({ADDRESS}), [f]({ADDRESS}), a[f], `[f]`, [top].\n\n[f]: {ADDRESS}\n[top]: #top",
        ),
    ],
    ids=["nested tags", "sentences", "indented code", "references"],
)
def test_markdown_that_would_lose_its_meaning_in_a_quote(text, expected):
    assert [chunk.text for chunk in read_file("a.md", text.encode()).chunks] == [expected]


def test_a_notebooks_markdown_is_written_out_and_its_code_is_not():
    cells = [{"cell_type": kind, "source": "10<sup>6</sup>"} for kind in ("markdown", "code")]
    notebook = json.dumps({"cells": cells}).encode()
    assert lines_of("a.ipynb", notebook) == ["10^6", "```", "10<sup>6</sup>", "```"]


def test_base64_in_its_other_forms_is_cut_out():
    noise = random.Random(1).randbytes(570)
    escaped, for_addresses = base64.b64encode(noise).replace(b"/", b"\\/"), base64.urlsafe_b64encode(noise)
    assert lines_of("a.json", b'["%s", "%s"]' % (escaped, for_addresses)) == ['["…", "…"]']
    document = docx.Document()
    document.add_paragraph(f"Logo:\n{base64.encodebytes(noise).decode()}End.")
    assert lines_of("a.docx", saved(document)) == ["Logo:", "…", "End."]


def word_lines(document, xml):
    document.element.body.insert(0, parse_xml(f"<w:p {WORD}>{xml}</w:p>"))
    return lines_of("a.docx", saved(document))


@pytest.mark.parametrize(("line", "digit", "expected"), [(0, 8, "10^6"), (0, -8, "10_6"), (8, 8, "106")])
def test_words_text_that_is_moved_off_its_line_is_a_script(line, digit, expected):
    run = '<w:r><w:rPr><w:position w:val="{}"/></w:rPr><w:t>{}</w:t></w:r>'
    assert word_lines(docx.Document(), run.format(line, 10) + run.format(digit, 6)) == [expected]


def test_accents_stay_on_their_letters_and_an_old_equation_leaves_a_mark():
    letter = "<m:e><m:r><m:t>x</m:t></m:r></m:e>"
    xml = f"<m:oMath><m:bar>{letter}</m:bar><m:acc>{letter}</m:acc></m:oMath>"
    xml += '<w:r><w:object><OLEObject ProgID="Equation.3"/></w:object></w:r>'
    assert word_lines(docx.Document(), xml) == ["x\u0305x\u0302[equation]"]
    assert lines_of("a.html", "<p><math><mover><mi>x</mi><mo>¯</mo></mover></math>".encode()) == ["x\u0305"]


def test_a_word_shapes_link_and_an_activex_checkbox():
    document, kinds = docx.Document(), docx.opc.constants.RELATIONSHIP_TYPE

    def part(name, content):
        name = docx.opc.packuri.PackURI(f"/word/{name}")
        return docx.opc.part.Part(name, "application/xml", content, document.part.package)

    # A display style, a size, a value of one byte and a caption of two bytes a letter.
    record = struct.pack("<4xQB3xII8x4s", 1 << 6 | 1 << 8 | 3 << 22, 4, 1 << 31 | 1, 4, b"1")
    control = part("box.xml", b'<ocx classid="{8BD21D40-EC42-11CE-9E0D-00AA006002F3}"/>')
    control.relate_to(part("box.bin", compound_file("contents", record + "Да".encode("utf-16-le"))), "binary")
    box = document.part.relate_to(control, kinds.CONTROL)
    link = document.part.relate_to(ADDRESS, kinds.HYPERLINK, is_external=True)
    text = "<w:txbxContent><w:p><w:r><w:t>Apply</w:t></w:r></w:p></w:txbxContent>"
    shape = f'<inline><docPr><hlinkClick r:id="{link}"/></docPr>{text}</inline>'
    xml = f'<w:r><w:control r:id="{box}"/>{shape}</w:r>'
    assert word_lines(document, xml) == ["[x] Да", f"Apply ({ADDRESS})"]


def test_an_open_documents_live_words_among_struck_ones_hidden_text_and_a_shapes_link():
    looks = {"old": 'style:text-line-through-style="solid"', "new": 'style:text-line-through-style="none"'}
    styles = "".join(
        f'<style:style style:name="{name}"><style:text-properties {look}/></style:style>'
        for name, look in (looks | {"hidden": 'text:display="none"'}).items()
    )
    body = (
        '<text:p text:style-name="old">700<text:span text:style-name="new">900</text:span>800</text:p>'
        '<text:p><text:span text:style-name="hidden">Draft</text:span>'
        f'<draw:a xmlns:xlink="http://www.w3.org/1999/xlink" xlink:href="{ADDRESS}">'
        "<draw:rect><text:p>Apply</text:p></draw:rect></draw:a></text:p>"
    )
    assert lines_of("a.odt", open_document("text", body, styles)) == ["900", f"Apply ({ADDRESS})"]


def test_a_link_that_a_formula_puts_together_also_where_it_was_filled_down():
    def row(number, formula):
        key = f'<c r="A{number}" t="str"><v>PAY-{number}</v></c>'
        return f'<row r="{number}">{key}<c r="B{number}" t="str">{formula}<v>task</v></c></row>'

    rows = row(1, f'<f t="shared" ref="B1:B2" si="0">HYPERLINK("{ADDRESS}/"&amp;$A1,"task")</f>')
    rows += row(2, '<f t="shared" si="0"/>') + row(3, f'<f>HYPERLINK("{ADDRESS}/"&amp;LOWER(A3),"task")</f>')
    names = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    sheet = {"xl/worksheets/sheet1.xml": f"<worksheet {names}><sheetData>{rows}</sheetData></worksheet>"}
    assert lines_of("a.xlsx", zipped(parts_of(saved(openpyxl.Workbook())) | sheet)) == [
        *(f"PAY-{number} | task ({ADDRESS}/PAY-{number})" for number in (1, 2)),
        "PAY-3 | task",
    ]


def test_a_slides_shape_with_an_equation_keeps_its_place():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    first, last = (slide.shapes.add_textbox(0, 0, 9, 9) for _ in range(2))
    first.text, last.text = "Bonus: ", "Paid in May."
    equation = "<m><oMath><f><num><t>a+b</t></num><den><t>2</t></den></f></oMath></m>"
    first.text_frame.paragraphs[0]._p.append(pptx.oxml.parse_xml(equation))
    alternatives = pptx.oxml.parse_xml("<AlternateContent><Choice/></AlternateContent>")
    first.element.addprevious(alternatives)
    alternatives[0].append(first.element)
    assert lines_of("a.pptx", saved(deck)) == ["Bonus: ((a+b)/2)", "Paid in May."]


def test_rtf_drops_the_label_of_a_struck_item_and_reads_word_art():
    items = r"{\listtext 1.\tab}{\strike old}\par{\listtext 2.\tab}new\par"
    shape = r"{\shp{\*\shpinst{\sp{\sn wzName}{\sv Shape}}{\sp{\sn gtextUNICODE}{\sv Apply}}}}\par"
    assert lines_of("a.rtf", rf"{{\rtf1 {items}{shape}}}".encode()) == ["2. new", "Apply"]


def test_a_pages_note_marks_shifted_type_and_tex():
    page = (
        f'<h1>See <a href="{ADDRESS}">HR</a></h1><p>10<sup><a href="#n">1</a></sup> in <a href="#s">3</a> '
        'of 10<span style="position: relative; top: -0.33em">6</span> <script type="math/tex">x^2</script>'
    )
    assert placed_lines("a.html", page.encode()) == [
        (f"See HR ({ADDRESS})", "section=See%20HR"),
        ("10[^1] in 3 of 10^6 x^2", "section=See%20HR"),
    ]


def test_confluences_older_and_newer_macros():
    old = '<p>Run</p><script type="syntaxhighlighter"><![CDATA[flush &lt;zone&gt;]]></script>'
    assert lines_of("a.html", old.encode()) == ["Run", "flush <zone>"]
    new = (
        '<p><ac:emoticon ac:name="tick"/><ac:structured-macro ac:name="include"><ac:parameter ac:name="">'
        '<ac:link><ri:page ri:content-title="Runbook"/></ac:link></ac:parameter></ac:structured-macro></p>'
        "<ac:adf-node><ac:adf-attribute>note</ac:adf-attribute><p>Wait</p></ac:adf-node>"
        "<ac:adf-fallback><p>Wait</p></ac:adf-fallback>"
    )
    assert lines_of("a.html", new.encode()) == ["(tick) Runbook", "Wait"]


def test_a_pdf_fraction_is_one_term_and_an_underline_is_none():
    pdf = new_pdf()
    for x, y, text in ((60, 200, "Bonus is"), (110, 193, "a+b"), (116, 208, "c"), (134, 200, "a year.")):
        pdf.text(x, y, text)
    pdf.line(109, 197, 130, 197)
    for x, y, text in ((60, 300, "Signed"), (110, 300, "Ann"), (110, 313, "date")):
        pdf.text(x, y, text)
    pdf.line(109, 302, 131, 302)
    text = " ".join(lines_of("a.pdf", bytes(pdf.output())))
    assert text == "Bonus is ((a+b)/c) a year. Signed Ann date"


def test_a_pdf_link_over_two_lines_gives_its_address_once():
    pdf, label = new_pdf(), "the form " * 15 + "for leave"
    pdf.set_y(200)
    pdf.write(14, label, ADDRESS)
    assert " ".join(lines_of("a.pdf", bytes(pdf.output()))) == f"{label} ({ADDRESS})"


def two_page_table(first, second, above_second=""):
    pdf = new_pdf()
    for number, rows in enumerate((first, second), 1):
        pdf.text(60, 40, "Fleet rules")
        pdf.text(60, 800, f"Confidential, sheet {number}")
        if number == 2 and above_second:
            pdf.text(60, 130, above_second)
        pdf.set_y(140)
        with pdf.table(rows, first_row_as_headings=False):
            pass
        for line in range(6):
            pdf.set_font(size=8)
            pdf.text(60, 600 + 20 * line, f"Note {number}.{line}: without tax.")
        pdf.set_font(size=11)
        if number == 1:
            pdf.text(60, 100, "Every van of the northern depot is listed below with its driver. " * 9)
            pdf.add_page()
    return next(c for c in read_file("a.pdf", bytes(pdf.output())).chunks if second[-1][0] in c.text)


@pytest.mark.parametrize(
    ("value", "caption"), [("Ann", ""), ("4000", "Table 1, continued")], ids=["words", "under a caption"]
)
def test_a_pdf_header_is_carried_past_notes_and_running_heads_and_over_an_empty_column(value, caption):
    chunk = two_page_table([("Van", "Note", "Use"), ("AB", "old", value)], [("CD", "", value)] * 2, caption)
    assert chunk.text.startswith(f"Van | Note | Use\nCD |  | {value}")
    assert chunk.places[-1] == "page=2"


def test_a_new_pdf_table_on_the_next_page_keeps_its_own_header():
    chunk = two_page_table([("Van", "Use"), ("AB", "Ann")], [("Site", "Head"), ("Depot", "Bob")], "Our sites")
    assert "Site | Head" in chunk.text
    assert "Van" not in chunk.text
