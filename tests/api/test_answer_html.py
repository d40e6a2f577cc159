from hypothesis import example, given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from istok.api.chat.routes import render_answer

PIECES = [
    *("<script>alert(1)</script>", "<img src=x onerror=alert(1)>", "![a](x.png)", "[a](javascript:alert(1))"),
    *("<http://docs.example>", "[1]", "[1]: http://docs.example", "(источник: ", ")", "`", "```", '"><b '),
    *("\n", "\n\n", "| a |\n|--:|\n", "**", "> ", "- ", "&lt;", "\\"),
]
TAGS = {"p", "br", "hr", "strong", "em", "code", "pre", "ul", "ol", "li", "blockquote", "span", "button"}
TAGS |= {"body", "table", "thead", "tbody", "tr", "th", "td", "h1", "h2"}


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
@example("(источник: <img src=x onerror=alert>)")
@example('```"><b onclick=x>\ncode\n```')
def test_no_text_becomes_a_link_an_image_or_a_script(text):
    for node in LexborHTMLParser(render_answer(text, {1})).body.traverse():
        assert node.tag in TAGS
        assert set(node.attributes) <= {"class", "type", "data-n", "start"}


def test_only_cited_markers_outside_code_become_buttons():
    page = LexborHTMLParser(render_answer("A [1][2], B [3], `x[1]`\n\n```\ny[2]\n```", {1, 2}))
    assert [button.attributes["data-n"] for button in page.css("button")] == ["1", "2"]
    assert page.css_first("p").text() == "A [1][2], B [3], x[1]"


def test_the_source_list_is_left_to_the_page():
    html = render_answer("Код [1] (источник: `__init__.py`).\n\n**Источники**\n\n[1] file:///kb/a.py#L1", {1})
    assert "file:///" not in html and "Источники" not in html
    assert LexborHTMLParser(html).css_first(".origin").text() == "(источник: __init__.py)"
