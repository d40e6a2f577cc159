from tests.support.office_files import lines_of, open_document, placed_lines


def paragraph(text):
    return f"<text:p>{text}</text:p>"


def test_headings_notes_boxes_and_tracked_changes():
    note = (
        "<text:note><text:note-citation>1</text:note-citation>"
        f"<text:note-body>{paragraph('Net.')}</text:note-body></text:note>"
    )
    box = f"<draw:frame><draw:text-box>{paragraph('In a box.')}</draw:text-box></draw:frame>"
    body = (
        f"<text:tracked-changes><text:deletion>{paragraph('Old.')}</text:deletion></text:tracked-changes>"
        '<text:h text:outline-level="1">Цены</text:h>'
        + paragraph(f"Price<text:s/><text:span>1</text:span>0{note}{box} a day.")
    )
    lines = ["Цены", "Price 10[^1] a day.", "[^1]: Net.", "In a box."]
    assert placed_lines("a.odt", open_document("text", body)) == [(line, "section=Цены") for line in lines]


def test_lists_are_numbered_and_go_on_after_a_break():
    levels = "".join(
        f'<text:list-level-style-number text:level="{n}" text:display-levels="{n}" '
        'style:num-format="1" style:num-suffix="."/>'
        for n in (1, 2)
    )
    inner = f"<text:list><text:list-item>{paragraph('b')}</text:list-item></text:list>"
    body = (
        f'<text:list text:style-name="L"><text:list-item>{paragraph("a")}{inner}</text:list-item></text:list>'
        '<text:list text:style-name="L" text:continue-numbering="true">'
        f"<text:list-item>{paragraph('c')}</text:list-item></text:list>"
    )
    data = open_document("text", body, f'<text:list-style style:name="L">{levels}</text:list-style>')
    assert lines_of("a.odt", data) == ["1. a", "  1.1. b", "2. c"]


def test_a_table_with_header_rows_and_a_merged_cell():
    def cell(text, attributes=""):
        return f"<table:table-cell {attributes}>{paragraph(text)}</table:table-cell>"

    merged = cell("Pay", 'table:number-rows-spanned="2"')
    body = (
        f"<table:table><table:table-header-rows><table:table-row>{cell('Team')}{cell('Host')}</table:table-row>"
        f"</table:table-header-rows><table:table-row>{merged}{cell('db1')}</table:table-row>"
        f"<table:table-row><table:covered-table-cell/>{cell('db2')}</table:table-row></table:table>"
    )
    assert lines_of("a.odt", open_document("text", body)) == ["Team | Host", "Pay | db1", "Pay | db2"]


def test_a_presentation_is_cited_by_slide():
    box = f"<draw:text-box>{paragraph('Plan')}</draw:text-box>"
    frame = f'<draw:frame presentation:class="title">{box}</draw:frame>'
    data = open_document("presentation", f"<draw:page/><draw:page>{frame}</draw:page>")
    assert placed_lines("a.odp", data) == [("Plan", "slide=2")]
