from istok.agents import replies
from istok.rag.answers.plain import search_answer
from istok.rag.values import Scope
from istok.tools.state import Request
from tests.support.evidence import MARKDOWN, evidence_of


def test_a_chat_shows_a_uri_with_low_lines_as_it_is():
    answer = search_answer("limit", evidence_of({"__init__.py": "LIMIT = 5\n", "my_file.py": "LIMIT = 6\n"}))
    response = replies.final(Request("limit", "search", "concise", Scope(), (), 5), answer)
    page = MARKDOWN.render(response.content.parts[0].text)
    assert "[1] <code>file:///kb/__init__.py#L1</code>" in page
    assert "[2] file:///kb/my_file.py#L1" in page
    assert "\n[1] file:///kb/__init__.py#L1\n" in response.custom_metadata["answer"]["answer"]
