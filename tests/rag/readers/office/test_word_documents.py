import docx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from istok.config.errors import ReadError
from istok.rag.formats.dispatch import read_file
from istok.rag.readers.programs import find_libreoffice, run_program
from tests.support.office_files import (
    compound_file,
    lines_of,
    needs_libreoffice,
    only_programs,
    parts_of,
    placed_lines,
    saved,
    zipped,
)

NAMES = nsdecls("w", "r") + ' xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def run(text, settings=""):
    return f'<w:r><w:rPr>{settings}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def with_xml(body, document=None):
    document = document or docx.Document()
    document.element.body.extend(parse_xml(f"<w:body {NAMES}>{body}</w:body>"))
    return saved(document)


def attach(document, kind, content):
    part = Part(PackURI(f"/word/{kind}.xml"), "application/xml", content.encode(), document.part.package)
    return document.part.relate_to(part, f"{LINKS}/{kind}")


def test_localised_and_custom_styles_are_headings():
    document = docx.Document()
    document.styles.add_style("Заголовок 2", WD_STYLE_TYPE.PARAGRAPH)
    document.styles.add_style("House", WD_STYLE_TYPE.PARAGRAPH).base_style = document.styles["Heading 3"]
    for title, style in [("Сеть", "Heading 1"), ("Доступ VPN", "Заголовок 2"), ("Ключи", "House")]:
        document.add_paragraph(title, style)
        document.add_paragraph("Текст.")
    assert [(chunk.heading, chunk.places[0]) for chunk in read_file("a.docx", saved(document)).chunks] == [
        ("Сеть", "section=Сеть"),
        ("Сеть > Доступ VPN", "section=Доступ%20VPN"),
        ("Сеть > Доступ VPN > Ключи", "section=Ключи"),
    ]


def test_bold_lines_are_headings_where_no_style_is():
    data = with_xml(f"<w:p>{run('Статья 1', '<w:b/>')}</w:p><w:p>{run('Текст.')}</w:p>")
    assert placed_lines("a.docx", data)[1] == ("Текст.", "section=Статья%201")


def test_the_text_is_the_one_with_changes_accepted_and_boxes_read_once():
    box = f"<w:txbxContent><w:p>{run('In a box.')}</w:p></w:txbxContent>"
    body = f"""<w:p>{run("Keep ")}
        <w:del><w:r><w:delText>7</w:delText></w:r></w:del><w:ins>{run("30")}</w:ins>
        {run(" draft", "<w:vanish/>")}<w:r><w:instrText>REF x</w:instrText></w:r>
        <w:hyperlink>{run(" days")}</w:hyperlink>
        <w:r><mc:AlternateContent><mc:Choice>{box}</mc:Choice>
        <mc:Fallback>{box}</mc:Fallback></mc:AlternateContent></w:r></w:p>
        <w:sdt><w:sdtContent><w:p>{run("In a control.")}</w:p></w:sdtContent></w:sdt>"""
    assert lines_of("a.docx", with_xml(body)) == ["Keep 30 days", "In a box.", "In a control."]


@pytest.mark.parametrize(("kind", "mark"), [("footnote", "[^1]"), ("endnote", "[^e1]")])
def test_a_note_follows_its_paragraph(kind, mark):
    document = docx.Document()
    attach(
        document,
        f"{kind}s",
        f'<w:{kind}s {NAMES}><w:{kind} w:id="5"><w:p>{run("Net.")}</w:p></w:{kind}></w:{kind}s>',
    )
    body = f'<w:p>{run("Price 10")}<w:r><w:{kind}Reference w:id="5"/></w:r></w:p><w:p>{run("Next.")}</w:p>'
    assert lines_of("a.docx", with_xml(body, document)) == [f"Price 10{mark}", f"{mark}: Net.", "Next."]


def test_clauses_get_the_numbers_that_word_shows():
    document = docx.Document()
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:numFmt w:val="{style}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for depth, (style, text) in enumerate(
            [("decimal", "%1."), ("decimal", "%1.%2."), ("russianLower", "%3)")]
        )
    )
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>'
    lists = "".join(
        f'<w:num w:numId="{n}"><w:abstractNumId w:val="90"/>{x}</w:num>' for n, x in [(91, ""), (92, restart)]
    )
    scheme = f'<w:abstractNum w:abstractNumId="90">{levels}</w:abstractNum>'
    document.part.numbering_part.element.extend(
        parse_xml(f"<w:numbering {NAMES}>{scheme}{lists}</w:numbering>")
    )
    body = "".join(
        f'<w:p><w:pPr><w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{n}"/></w:numPr></w:pPr>'
        f"{run('x')}</w:p>"
        for n, depth in [(91, 0), (91, 1), (91, 2), (91, 2), (91, 0), (91, 1), (92, 0)]
    )
    labels = [line.split()[0] for line in lines_of("a.docx", with_xml(body, document))]
    assert labels == ["1.", "1.1.", "а)", "б)", "2.", "2.1.", "7."]


def table_document():
    document = docx.Document()
    document.add_heading("Серверы")
    table = document.add_table(4, 3)
    table.cell(1, 0).merge(table.cell(2, 0))
    table.cell(3, 0).merge(table.cell(3, 1))
    for number, row in enumerate(
        [("Team", "Host", "Port"), ("Pay", "db1", "1"), ("Pay", "db2", "2"), ("", "All", "3")]
    ):
        for column, text in enumerate(row):
            table.cell(number, column).text = text
    document.add_paragraph()
    return saved(document)


TABLE_LINES = ["Серверы", "Team | Host | Port", "Pay | db1 | 1", "Pay | db2 | 2", "All | All | 3"]


def test_merged_cells_keep_rows_whole():
    assert lines_of("a.docx", table_document()) == TABLE_LINES


def test_strict_files_and_links_to_missing_parts_are_read():
    parts = parts_of(table_document())
    usual, strict = b"http://schemas.openxmlformats.org/%s/2006/", b"http://purl.oclc.org/ooxml/%s/"
    for family in (b"officeDocument", b"wordprocessingml"):
        parts = {name: content.replace(usual % family, strict % family) for name, content in parts.items()}
    del parts["word/fontTable.xml"]
    assert lines_of("a.docx", zipped(parts)) == TABLE_LINES


def test_a_wrapper_around_html_is_read():
    document = docx.Document()
    link = attach(document, "aFChunk", "<html><p>Exported.</p></html>")
    assert lines_of("a.docx", with_xml(f'<w:altChunk r:id="{link}"/>', document)) == ["Exported."]


def test_a_doc_without_a_converter_says_what_to_install(monkeypatch, tmp_path):
    only_programs(monkeypatch, tmp_path / "bin")
    with pytest.raises(ReadError, match="install antiword or LibreOffice"):
        read_file("a.doc", compound_file("WordDocument"))


@needs_libreoffice
def test_a_doc_reads_as_the_docx_it_was_made_from(tmp_path):
    (tmp_path / "a.docx").write_bytes(table_document())
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    run_program([find_libreoffice(), profile, "--headless", "--convert-to", "doc", "a.docx"], seconds=120)
    assert lines_of("a.doc", (tmp_path / "a.doc").read_bytes()) == TABLE_LINES
