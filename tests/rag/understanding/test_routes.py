"""What kind a message is, and what an analysis is of."""

import json
import tomllib
from pathlib import Path

import pytest

from istok.config.errors import UsageError
from istok.rag.base import open_base
from istok.rag.retrieval.intents import examples
from istok.rag.text.terms import tokens
from istok.rag.understanding.contents import contents_of
from istok.rag.understanding.message import understand
from istok.rag.understanding.replies import fixed_reply
from istok.rag.understanding.routes import without_pleasantries
from istok.rag.values import Scope
from tests.support.asking import chat
from tests.support.entry_points import ROOT

MESSAGES = tomllib.loads(Path(__file__).with_name("messages.toml").read_text(encoding="utf-8"))
FILES = {
    "compose.yaml": "services:\n  pay-service:\n    build: ./payments\n  mailer:\n    build: ./mailer\n",
    "payments/api/app.py": 'app = flask.Flask("x")\n@app.get("/healthz")\ndef ok(): ...\n',
    "payments/README.md": "The payments gateway listens on port 8080.\n",
    "mailer/api/notes.md": "The mailer sends letters and retries three times.\n",
    "runbooks/backups.md": "Backups are kept for 35 days.\n",
}


@pytest.fixture
def folder(no_encoders, base_of):
    return base_of(FILES)


def read(text, *earlier, **options):
    return understand(open_base(), text, history=chat(*earlier), **options)


def route_of(text):
    message = read(text)
    return message.pleasantry or ("question" if message.mode == "rag" else message.mode)


def questions_in(paths):
    lines = [line for path in paths for line in path.read_text(encoding="utf-8").split("\n") if line]
    assert lines
    return [json.loads(line)["question"] for line in lines]


def words(text):
    return tuple(tokens(text.lower()))


def test_nine_messages_in_ten_take_the_right_route_and_no_question_is_lost():
    cases = [(message, route) for route, messages in MESSAGES.items() for message in messages]
    wrong = [(message, route) for message, route in cases if route_of(message) != route]
    print(f"{len(cases) - len(wrong)} of {len(cases)}; wrong: {wrong}")
    assert len(wrong) <= 0.1 * len(cases)
    assert [message for message, route in wrong if route == "question"] == []


def test_the_examples_are_few_and_copy_no_test_or_evaluation_question():
    own = [text for table in examples().values() for texts in table.values() for text in texts]
    assert len(own) <= 300
    sets = [ROOT / "examples/eval/questions.jsonl", *ROOT.glob("scripts/bench/sets/*/questions.jsonl")]
    tried = {*map(words, questions_in(sets)), *(words(text) for texts in MESSAGES.values() for text in texts)}
    assert [text for text in own if words(text) in tried] == []


def test_no_example_question_is_taken_for_a_pleasantry():
    questions = questions_in([ROOT / "examples/eval/questions.jsonl"])
    assert [each for each in questions if without_pleasantries(open_base(), each)[1] is not None] == []


def test_in_doubt_a_message_is_a_question():
    doubtful = (
        "Как задать токен?",
        "Как работает чат?",
        "Что у тебя есть про бэкапы?",
        "Summary of invoice has which fields?",
        "Найди ли сервис дубликаты?",
        "Как сбросить пароль?",
        "search timeout?",
        "справки",
        "hello_world",
        "?",
    )
    assert [text for text in doubtful if route_of(text) != "question"] == []


def test_a_greeting_is_no_part_of_what_is_searched_for(folder):
    assert read("Hello! How long are backups kept? Thanks").text == "How long are backups kept?"
    assert read("спасибо", mode="search").text == "спасибо"


def test_commands_choose_the_mode_the_sources_and_the_language(folder):
    message = read("/поиск retries in:mailer")
    assert (message.mode, message.text, message.scope.sources) == ("search", "retries", ("mailer",))
    assert message.language == "ru"
    assert read("/help").pleasantry == "help"
    assert [read(text).unknown_command for text in ("/serch mailer?", "/start")] == ["/serch", "/start"]
    assert [read(text).unknown_command for text in ("/healthz", "/metrics returns what?")] == ["", ""]
    with pytest.raises(UsageError):
        read("/search")


def test_an_analysis_is_of_what_it_names_or_else_of_the_chats_subject(folder):
    def subject(*turns):
        message = read(*turns)
        assert message.mode == "analysis"
        return [uri.rstrip("/").rpartition("/")[2] for uri in message.scope.sources], message.text

    assert subject("summarise the runbooks") == (["runbooks"], "")
    assert (
        subject("обзор мейлера") == subject("обзор этого сервиса", "Что делает mailer?") == (["mailer"], "")
    )
    assert subject("Summarise that", "How long are backups kept?") == ([], "backups")
    assert subject("Сделай обзор") == ([], "")


@pytest.mark.parametrize(
    ("topic", "named", "others"),
    [
        ("runbook", ["runbooks"], []),
        ("pay service retries", ["payments"], ["retries"]),
        ("the mailer api", ["mailer"], ["the", "api"]),
        ("api", ["mailer/api", "payments/api"], []),
        ("mailer and backups.md", ["mailer", "runbooks/backups.md"], ["and"]),
        ("backups", [], ["backups"]),
    ],
)
def test_the_sources_that_a_topic_names(folder, topic, named, others):
    sources, rest = contents_of(open_base(), Scope()).named_in(topic)
    assert sorted(uri.removeprefix(f"{folder.as_uri()}/").rstrip("/") for uri in sources) == named
    assert rest == others


def test_help_keeps_to_a_tokens_limits(folder):
    def help_within(*allowed):
        return fixed_reply(open_base(), read("/help", scope=Scope(allowed=allowed)), in_chat=False).answer

    assert "kb (mailer, payments, runbooks). Services: mailer, pay-service." in help_within(folder.as_uri())
    text = help_within((folder / "runbooks").as_uri())
    assert "Documents in the base: 1. They come from kb (runbooks)." in text
    assert "mailer" not in text
    assert "no documents" in help_within()
