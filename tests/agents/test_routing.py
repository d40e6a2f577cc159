"""Routes by meaning, the replies to pleasantries, and what of a chat a follow-up may refer to."""

import asyncio
import json
import tomllib
from pathlib import Path

import pytest
from google.genai import types

from istok.agents import answer, ask_question
from istok.agents.asking import answer_async
from istok.agents.contents import contents_of
from istok.agents.routing import Router
from istok.rag.base import open_base
from istok.rag.values import Scope, Turn
from istok.tools import knowledge
from tests.support.doors import REFUSAL, ROOT, Chat, fill
from tests.support.model_servers import model_server

MESSAGES = tomllib.loads(Path(__file__).with_name("messages.toml").read_text(encoding="utf-8"))
FILES = {
    "compose.yaml": "services:\n  pay-service:\n    build: ./payments\n  mailer:\n    build: ./mailer\n",
    "payments/api/app.py": 'app = flask.Flask("x")\n@app.get("/healthz")\ndef ok(): ...\n',
    "payments/README.md": "The payments gateway listens on port 8080.\n",
    "mailer/api/notes.md": "The mailer sends letters and retries three times.\n",
    "runbooks/backups.md": "Backups are kept for 35 days.\n",
    "chats/team.txt": "Спасибо, привет всем. Письма починили.\n",
}


def route_of(router, message):
    mode = router.pleasantry(message) or router.request(message)[0]
    return "question" if mode == "rag" else mode


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    return tmp_path_factory.mktemp("routing")


@pytest.fixture
def folder(setup, no_encoders, shelf, monkeypatch):
    """One base for all of these tests, which only read it."""
    monkeypatch.setenv("ISTOK_HOME", str(shelf / "home"))
    if not (shelf / "kb").exists():
        for name, text in FILES.items():
            (shelf / "kb" / name).parent.mkdir(parents=True, exist_ok=True)
            (shelf / "kb" / name).write_text(text, encoding="utf-8")
        fill(shelf / "kb")
    return shelf / "kb"


@pytest.mark.parametrize("part", MESSAGES)
def test_nineteen_messages_in_twenty_take_the_right_route(part):
    router = Router(open_base())
    cases = [(message, route) for route, messages in MESSAGES[part].items() for message in messages]
    wrong = [(message, got) for message, route in cases if (got := route_of(router, message)) != route]
    print(f"{len(cases) - len(wrong)} of {len(cases)}; wrong: {wrong}")
    assert len(cases) >= 150
    assert len(wrong) <= 0.05 * len(cases)
    assert not [each for each in MESSAGES[part]["question"] if router.pleasantry(each)]


def pleasantries_among(paths):
    router = Router(open_base())
    lines = [line for path in paths for line in path.read_text(encoding="utf-8").split("\n") if line]
    assert lines
    return [question for line in lines if router.pleasantry(question := json.loads(line)["question"])]


def test_no_example_question_is_taken_for_a_pleasantry():
    assert not pleasantries_among([ROOT / "examples/eval/questions.jsonl"])


def test_no_question_of_the_outside_sets_is_taken_for_a_pleasantry(shared):
    assert not pleasantries_among(shared.glob("eval/*/questions.jsonl"))


@pytest.mark.parametrize(
    "keyword", ["классы", "справки", "helper", "Redis", "g", "niche", "hello_world", "?"]
)
def test_a_keyword_is_no_pleasantry_whatever_it_resembles(keyword):
    assert route_of(Router(open_base()), keyword) == "question"


@pytest.mark.parametrize("subject", ["пароль", "кэш витрины", "настройки", "сессию"])
def test_a_word_one_letter_from_a_pleasantrys_is_not_taken_for_a_slip(subject):
    router = Router(open_base())
    assert route_of(router, f"Как сбросить {subject}?") == "question"
    assert route_of(router, "о чём тебя можно спрсить?") == "help"


def test_a_damaged_or_unwritable_cache_of_the_examples_changes_nothing(tmp_path, monkeypatch):
    from istok.agents import routing

    embedder = open_base().encoders.embedder
    monkeypatch.setattr(routing, "_spaces", {})
    routing._space(embedder, tmp_path)
    [stored] = tmp_path.glob("*/*.npy")
    stored.write_bytes(stored.read_bytes()[:500])
    monkeypatch.setattr(routing, "_spaces", {})
    routing._space(embedder, tmp_path)
    assert route_of(Router(open_base()), "доброго вам вечера") == "greeting"


@pytest.mark.parametrize(
    ("message", "kind", "words"),
    [
        ("привет", "greeting", "Я Исток"),
        ("Спасибо!", "thanks", "Рад помочь"),
        (
            "What can you do?",
            "help",
            "kb (chats, mailer, payments, runbooks). Services: mailer, pay-service.",
        ),
    ],
)
def test_a_pleasantry_gets_its_reply_at_every_door_and_calls_no_model(
    folder, message, kind, words, monkeypatch
):
    with model_server("openai", monkeypatch) as server:
        result = answer(message)
        texts = [result.answer, ask_question(message), (chat := Chat()).say(message)]
    assert (result.found, result.pleasantry, result.citations, result.related) == (False, kind, [], [])
    assert all(words in text for text in texts)
    assert (server.requests, chat.calls) == ([], [])
    assert "/search" not in result.answer


def test_a_search_for_a_pleasantry_is_a_search(folder):
    assert answer("спасибо", mode="search").found
    assert "Письма починили" in Chat().say("/поиск спасибо")


def test_help_keeps_to_a_tokens_limits(folder):
    text = asyncio.run(answer_async("help", allowed=[(folder / "runbooks").as_uri()])).answer
    assert "Documents in the base: 1. They come from kb (runbooks)." in text
    assert not [name for name in ("pay", "mailer", "chats)") if name in text]
    assert "no documents" in asyncio.run(answer_async("help", allowed=[])).answer


def test_a_greeting_is_no_part_of_what_is_searched_for(folder):
    chat = Chat()
    assert "35 days" in chat.say("Hello! How long are backups kept? Thanks")
    [*_, call] = [call for event in chat.events for call in event.get_function_calls()]
    assert call.args == {"query": "How long are backups kept?"}


def test_a_request_in_plain_words_takes_its_route_and_names_its_scope(folder):
    chat = Chat()
    assert "retries" in chat.say("поищи mailer")
    assert chat.calls == [("istok", "search_knowledge_base")]
    report = chat.say("summarise the runbooks")
    assert chat.calls[-1] == ("analysis_agent", "survey_knowledge_base")
    assert "backups.md" in report
    assert "1 of 1 documents" in report
    assert "backups.md" not in chat.say("summarise the runbooks in:mailer")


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


def test_an_unknown_command_is_named_and_a_path_is_asked_about(folder):
    for message in ("/serch mailer", "/serch mailer?", "/start"):
        reply = Chat().say(message)
        assert f"no such command: `{message.split()[0]}`" in reply
        assert "/analysis" in reply
    assert "no such" not in Chat().say("/поис письма")
    for message in ("/healthz", "/metrics returns what?"):
        (chat := Chat()).say(message)
        assert chat.calls[-1] == ("qa_agent", "search_knowledge_base")


def test_a_message_with_only_an_attachment_is_told_how_to_add_the_file(folder):
    attachment = types.Part.from_bytes(data=b"words", mime_type="text/plain")
    chat = Chat()
    first = chat.say("", attachment)
    assert "Attachments are not read" in first
    assert "istok ingest ПУТЬ" in first
    chat.say("привет")
    assert "Attachments" not in chat.say("", attachment)


def test_retrieval_gets_no_pleasantry_and_no_refused_question_as_history(folder, monkeypatch):
    seen = []
    gather = knowledge.gather_evidence

    def watched(base, question, *, history, **options):
        seen.append([turn.content for turn in history if turn.role == "user"])
        return gather(base, question, history=history, **options)

    monkeypatch.setattr(knowledge, "gather_evidence", watched)
    asked = "How long are backups kept?"
    chat = Chat()
    for message in ("hello", asked, *["thanks"] * 7, "Какая погода на Марсе?", "/help", "where?"):
        chat.say(message)
    assert seen[-1] == [asked]

    exchanges = [(asked, "35 days."), ("Thank you!", "Any time."), ("Who won in 1966?", REFUSAL)]
    answer(
        "where?",
        history=[Turn(*turn) for pair in exchanges for turn in zip(("user", "assistant"), pair, strict=True)],
    )
    assert seen[-1] == [asked]
