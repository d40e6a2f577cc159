import pytest

from istok.rag.formats.dispatch import read_file
from tests.support.office_files import lines_of, placed_lines

SENTENCE = "Резервная копия хранится тридцать дней."


def lines(html):
    return lines_of("page.html", html.encode())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1251", "koi8-r", "cp866"])
@pytest.mark.parametrize("head", ["", '<meta charset="{}">', '<meta charset="iso-8859-1">'])
def test_every_encoding_reads_the_same_declared_or_not(encoding, head):
    assert lines_of("page.html", f"{head.format(encoding)}<p>{SENTENCE}".encode(encoding)) == [SENTENCE]


def test_only_what_a_visitor_reads_is_kept():
    page = """<style>p{}</style><script src="a.js"/><nav><a>Home</a><script>x()</script></nav><!-- draft -->
        <p>Un<b>broken</b>\n word&nbsp;&amp; 10<sup>3</sup><br>next <img alt="diagram"></p>
        <div>one</div><div>two"""
    assert lines(page) == ["Unbroken word & 10^3", "next diagram", "one", "two"]


def test_text_is_cited_at_its_heading_under_the_whole_path():
    page = "<title>Wiki</title><h1>Setup</h1><h2>On Linux<a class=headerlink>¶</a></h2>"
    page += "<p>Use apt.<h2>Q&amp;A</h2>Ask."
    assert [chunk.heading for chunk in read_file("a.html", page.encode()).chunks] == [
        "Wiki > Setup > On Linux",
        "Wiki > Setup > Q&A",
    ]
    places = dict(placed_lines("a.html", page.encode()))
    assert (places["Use apt."], places["Ask."]) == ("section=On%20Linux", "section=Q%26A")


def test_lists_keep_their_numbers_and_code_its_indents():
    page = (
        "<ol start=3><li>Stop<ul><li>gently</ul><li><p>Start</ol><pre>if a:<br>    <span>b</span>()\n</pre>"
    )
    assert lines(page) == ["3. Stop", "  - gently", "4. Start", "if a:", "    b()"]


def test_merged_cells_keep_their_columns():
    page = """<table><caption>Hosts</caption><tr><th>Team<th>Host<th>Port
        <tr><td rowspan=2>Pay<td><p>db1<p>main<td>1<tr><td>db2<td>2<tr><td colspan=2>All<td>3</table>"""
    assert lines(page) == [
        "Hosts",
        "Team | Host | Port",
        "Pay | db1 main | 1",
        "Pay | db2 | 2",
        "All | All | 3",
    ]


def test_every_chunk_of_a_long_table_starts_with_its_header():
    rows = "".join(f"<tr><td>server-{n}<td>{n}" for n in range(300))
    chunks = read_file("a.html", f"<table><tr><th>Host<th>Port{rows}</table>".encode()).chunks
    assert len(chunks) > 3
    assert {chunk.text.split("\n")[0] for chunk in chunks} == {"Host | Port"}


def test_a_table_that_lays_out_the_page_is_not_a_table():
    page = "<table><tr><td>Menu<td><h1>News</h1><p>We have moved.</table>"
    assert lines(page) == ["Menu", "News", "We have moved."]


@pytest.mark.parametrize("tag", ["<font>", "<div>", "<ul><li>", "<ul>", "<table><tr><td>"])
def test_thousands_of_unclosed_tags_lose_nothing(tag):
    assert lines(tag * 2000 + "deep")[-1].endswith("deep")
