from tests.support.entry_points import Chat
from tests.support.evidence import MARKDOWN


def test_a_chat_shows_a_uri_with_low_lines_as_it_is(no_encoders, base_of):
    folder = base_of({"__init__.py": "LIMIT = 5\n", "my_file.py": "LIMIT = 6\n"}).as_uri()
    chat = Chat()
    page = MARKDOWN.render(chat.say("/search LIMIT"))
    assert f"<code>{folder}/__init__.py#L1</code>" in page
    assert f"] {folder}/__init__.py#L1" in chat.events[-1].custom_metadata["answer"]["answer"]


def test_a_refusal_in_a_chat_points_to_the_help(no_encoders, base_of):
    base_of({"port.md": "The gateway port is 8080."})
    assert "/help" in Chat().say("Какая погода на Марсе?")
    assert "/help" not in Chat().say("What is the gateway port?")
