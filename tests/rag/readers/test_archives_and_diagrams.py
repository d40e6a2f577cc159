import zlib
from base64 import b64encode
from urllib.parse import quote

import pytest

from istok.config.errors import ReadError
from istok.rag.formats.dispatch import read_file
from istok.rag.readers.signatures import file_skip
from tests.support.office_files import lines_of, placed_lines, zipped

MODEL = """<mxGraphModel><root><mxCell id="0"/><mxCell id="1" parent="0"/>
<mxCell id="a" value="&lt;b&gt;Баллы&lt;/b&gt;" style="html=1" vertex="1" parent="1"/>
<object id="b" label="Redis"><mxCell vertex="1" parent="1"/></object>
<mxCell id="e" edge="1" source="a" target="b" parent="1"/>
<mxCell id="l" value="writes" vertex="1" parent="e"/>
</root></mxGraphModel>"""


def test_a_member_is_cited_by_its_path_and_the_skip_rules_apply():
    skipped = (".env", "node_modules/x/a.md", "env/pyvenv.cfg", "env/lib/a.py", "__MACOSX/a.txt")
    archive = zipped(
        {
            "вики/a b.md": "\nDesk 4",
            "old.zip": zipped({"app.yaml": "password: hunter"}),
            "bad.docx": b"PK\x03\x04",
            **dict.fromkeys(skipped, "hidden = 1"),
        }
    )
    assert file_skip("a.zip") is None
    assert placed_lines("a.zip", archive) == [
        ("Desk 4", "member=вики/a%20b.md&L2"),
        ("password: ***", "member=old.zip&member=app.yaml&L1"),
    ]
    reading = read_file("a.zip", archive)
    assert reading.secrets
    assert [note.partition(":")[0] for note in reading.notes] == ["member bad.docx"]


def test_nested_archives_share_the_limits(monkeypatch):
    archive = zipped({"a.txt": "Deep"})
    for _ in range(3):
        archive = zipped({"in.zip": archive})
    assert "nested more than 3 deep" in read_file("a.zip", archive).notes[0]
    monkeypatch.setenv("ISTOK_MAX_UNPACKED_MB", "1")
    inner = zipped({"a.bin": bytes(600_000)})
    (note,) = read_file("a.zip", zipped({"1.zip": inner, "2.zip": inner})).notes
    assert note.startswith("member 2.zip: it unpacks to")
    with pytest.raises(ReadError, match="ISTOK_MAX_UNPACKED_MB"):
        read_file("a.zip", zipped({"a.txt": bytes(2**21)}))


def test_a_book_is_read_in_the_order_of_its_spine():
    book = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container><rootfile full-path="b/p.opf"/></container>',
        "b/p.opf": '<package><item id="a" href="a%201.xhtml"/><item id="z" href="z.xhtml"/>'
        '<itemref idref="z"/><itemref idref="a"/></package>',
        "b/a 1.xhtml": "<h1>End</h1><p>Last</p>",
        "b/z.xhtml": "<h1>Start</h1><p>First</p>",
    }
    assert placed_lines("a.epub", zipped(book))[1::2] == [("First", "section=Start"), ("Last", "section=End")]


@pytest.mark.parametrize("name", ["a.drawio", "a.drawio.xml"])
@pytest.mark.parametrize("page", [MODEL, b64encode(zlib.compress(quote(MODEL).encode(), wbits=-15)).decode()])
def test_a_diagram_is_its_boxes_and_arrows(name, page):
    file = f'<mxfile><diagram name="Loyalty">{page}</diagram></mxfile>'.encode()
    assert lines_of(name, file) == ["Loyalty", "Баллы", "Redis", "Баллы → Redis: writes"]
    with pytest.raises(ReadError, match="damaged"):
        read_file(name, file[:-30])


@pytest.mark.parametrize("name", ["a.drawio", "a.drawio.xml"])
def test_a_packed_diagram_of_a_real_size_is_not_cut_out_as_base64(name):
    names = [f"Service {number**7}" for number in range(100)]
    cells = "".join(f'<mxCell id="{text}" value="{text}" vertex="1"/>' for text in names)
    page = b64encode(zlib.compress(quote(f"<root>{cells}</root>").encode(), wbits=-15)).decode()
    assert len(page) > 1000
    assert lines_of(name, f"<mxfile>\n<diagram id='a'>{page}</diagram></mxfile>".encode()) == names


def test_a_diagrams_groups_placeholders_and_icons():
    page = """<mxGraphModel><mxCell id="s" value="Billing" vertex="1"/><mxCell id="g" vertex="1" parent="s"/>
    <object id="a" label="%name% API" name="Pay" placeholders="1"><mxCell vertex="1" parent="g"/></object>
    <mxCell id="q" style="shape=mxgraph.aws4.sqs" vertex="1"/><mxCell id="e" edge="1" source="a" target="q"/>
    </mxGraphModel>"""
    assert lines_of("a.drawio", page.encode()) == ["Billing", "Pay API (in Billing)", "Pay API → aws4.sqs"]


def test_a_book_goes_by_its_own_title_and_not_by_those_of_its_pages():
    book = {
        "META-INF/container.xml": '<container><rootfile full-path="p.opf"/></container>',
        "p.opf": '<package><title>Manual</title><item id="a" href="a.xhtml"/><itemref idref="a"/></package>',
        "a.xhtml": '<title>ch001.xhtml</title><h1>Price</h1><p>It is 10<a href="#fn1">1</a>.</p>',
    }
    (chunk,) = read_file("a.epub", zipped(book)).chunks
    assert chunk.heading == "Manual > Price"
    assert chunk.text.endswith("It is 10[^1].")
