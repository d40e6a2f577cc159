import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.adk.agents import LlmAgent
from google.adk.sessions import InMemorySessionService
from google.genai import types

from istok.agents import answer, ask_question, ask_question_async, root_agent, runner
from istok.agents.asking import answer_async, stream_answer
from istok.config.errors import SettingsError, StoreError, UsageError
from istok.rag.base import open_base
from istok.rag.limits import MAX_QUESTION_CHARS
from istok.rag.store.tables import documents
from istok.tools import navigation
from tests.support.entry_points import ASK_SECRET, REFUSAL, SECRET, SECRET_REPLY, Chat, fill
from tests.support.model_servers import PROVIDERS, Failure, model_server

pytestmark = pytest.mark.usefixtures("no_encoders")

TEAMS = {"pay/port.txt": "The gateway port is 8080.\n", "payroll/port.txt": "The gateway port is 9090.\n"}


@pytest.fixture
def secret(no_encoders, write_files):
    return fill(write_files(SECRET))


@pytest.fixture
def server(monkeypatch):
    with model_server("openai", monkeypatch) as server:
        server.script(SECRET_REPLY)
        yield server


def test_the_runner_holds_the_root_agent_and_its_two_sub_agents():
    assert isinstance(root_agent, LlmAgent)
    assert runner.agent is root_agent
    assert isinstance(runner.session_service, InMemorySessionService)
    assert [agent.name for agent in root_agent.sub_agents] == ["qa_agent", "analysis_agent"]


def test_each_mode_takes_its_own_route_in_one_chat(secret, server):
    chat = Chat()
    chat.say(ASK_SECRET)
    assert chat.calls == [("istok", "transfer_to_agent"), ("qa_agent", "search_knowledge_base")]
    assert len(server.requests) == 1

    assert "Секретный код: 1234" in chat.say("/search секретный код")
    assert chat.calls == [("istok", "search_knowledge_base")]
    assert "/analysis" in chat.say("/help")
    assert len(server.requests) == 1

    assert "1234" in chat.say("сделай обзор")
    assert chat.calls == [("istok", "transfer_to_agent"), ("analysis_agent", "survey_knowledge_base")]
    assert len(server.requests) == 2


def test_a_russian_command_gets_a_russian_reply(write_files):
    fill(write_files(TEAMS))
    assert "**Источники**" in Chat().say("найди gateway")
    assert "**Sources**" in Chat().say("/search gateway")


def test_a_mode_from_code_is_not_overridden_by_the_text(secret, server):
    assert answer("/analysis секретный код", mode="search").mode == "search"
    assert not server.requests
    assert answer("найди секретный код").mode == "rag"
    assert answer("/help").mode == "rag"


def test_in_keeps_one_message_to_a_source(write_files):
    fill(write_files(TEAMS))
    chat = Chat()
    scoped = chat.say("/search gateway port in:pay")
    assert "8080" in scoped
    assert "9090" not in scoped
    assert [call.args for event in chat.events for call in event.get_function_calls()] == [
        {"query": "gateway port"}
    ]
    assert "9090" in chat.say("/search gateway port")
    assert chat.say("/search gateway in:nowhere").startswith("Error: No indexed document matches")


@pytest.mark.parametrize("mode", ["search", "rag", "analysis"])
def test_sources_and_a_tokens_limit_hold_in_every_mode(mode, write_files):
    folder = fill(write_files(TEAMS))
    for scope in ({"sources": folder / "payroll"}, {"allowed": [(folder / "payroll").as_uri()]}):
        result = asyncio.run(answer_async("gateway port", mode=mode, **scope))
        assert [citation.uri for citation in result.citations] == [f"{folder.as_uri()}/payroll/port.txt#L1"]
    assert not asyncio.run(answer_async("gateway port", mode=mode, allowed=[])).found


def test_the_style_comes_from_the_call_and_then_from_the_settings(secret, monkeypatch):
    assert "**Резюме**" in answer(ASK_SECRET).answer
    monkeypatch.setenv("ISTOK_STYLE", "concise")
    assert "**Резюме**" not in answer(ASK_SECRET).answer
    assert "**Резюме**" not in Chat().say(ASK_SECRET)
    assert "**Резюме**" in answer(ASK_SECRET, style="engineering").answer


@pytest.mark.parametrize(
    ("question", "options", "complaint"),
    [
        (" \n", {}, "blank"),
        (None, {}, "string"),
        ("?" * (MAX_QUESTION_CHARS + 1), {}, f"limit is {MAX_QUESTION_CHARS}"),
        ("q", {"mode": "chat"}, "'search', 'rag' or 'analysis'"),
        ("q", {"style": "long"}, "'engineering' or 'concise'"),
        ("q", {"history": [{"role": "system", "content": "x"}]}, "history"),
        ("q", {"history": ["hello"]}, "history"),
        ("q", {"sources": [None]}, "sources"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_a_value_error(question, options, complaint):
    with pytest.raises(ValueError, match=complaint):
        answer(question, **options)


def test_text_doors_show_warnings_under_the_answer():
    for text, label in ((ask_question(ASK_SECRET), "Warning"), (Chat().say(ASK_SECRET), "Внимание")):
        assert text.startswith(f"{REFUSAL}\n\n{label}: ")
        assert "istok ingest" in text
    assert answer(ASK_SECRET).answer == REFUSAL


def test_a_failure_is_an_exception_in_python_and_one_line_in_a_chat(secret, server, monkeypatch, caplog):
    def fails_with(error, words):
        with pytest.raises(error, match=words):
            answer(ASK_SECRET, sources=sources)
        line = Chat().say(" ".join([ASK_SECRET, *(f"in:{source}" for source in sources)]))
        assert line.startswith("Ошибка: ")
        assert "_" not in line, "a setting's name is for the log"
        assert words in caplog.records[-1].getMessage()
        assert "\n" not in line

    sources = ["nowhere"]
    fails_with(UsageError, "nowhere")
    sources = []
    server.script(Failure(401))
    fails_with(Exception, "OPENAI_API_KEY")
    (secret.parent / "broken").mkdir()
    (secret.parent / "broken" / "istok.db").write_text("not a database" * 100)
    monkeypatch.setenv("ISTOK_HOME", str(secret.parent / "broken"))
    fails_with(StoreError, "database")
    monkeypatch.setenv("ISTOK_STYLE", "long")
    fails_with(SettingsError, "ISTOK_STYLE")
    assert not [record for record in caplog.records if record.exc_info]


def test_an_attachment_stays_out_of_the_request_and_the_user_is_told(secret, server):
    attachment = types.Part.from_bytes(data=b"attached words", mime_type="text/plain")
    assert "Вложения не читаются" in Chat().say(ASK_SECRET, attachment)
    assert [type(message["content"]) for message in server.requests[0].body["messages"]] == [str, str]
    assert "attached words" not in server.requests[0].prompt


@pytest.mark.parametrize("provider", [*PROVIDERS, "litellm"])
def test_it_works_from_threads_and_from_one_event_loop_after_another(provider, secret, monkeypatch):
    async def inside_a_loop():
        return [ask_question(ASK_SECRET), await ask_question_async(ASK_SECRET)]

    with model_server(provider, monkeypatch) as server, ThreadPoolExecutor(8) as pool:
        server.script(SECRET_REPLY)
        texts = [*asyncio.run(inside_a_loop()), *asyncio.run(inside_a_loop())]
        texts += [
            text for pair in pool.map(lambda _: asyncio.run(inside_a_loop()), range(8)) for text in pair
        ]

    assert all("1234 [1]" in reply for reply in texts)
    assert len(server.requests) == len(texts) == 20
    assert "default_user" not in runner.session_service.sessions.get("agents", {})


def test_a_search_leaves_the_event_loop_free(secret, monkeypatch):
    searching, loop_ran = threading.Event(), threading.Event()
    gather = navigation.gather_evidence

    def slow_gather(*arguments, **options):
        searching.set()
        assert loop_ran.wait(20)
        return gather(*arguments, **options)

    async def both():
        asking = asyncio.create_task(answer_async(ASK_SECRET))
        await asyncio.to_thread(searching.wait, 20)
        loop_ran.set()
        return await asking

    monkeypatch.setattr(navigation, "gather_evidence", slow_gather)
    assert asyncio.run(both()).found


def test_a_stream_that_is_abandoned_leaves_no_session(secret, server):
    async def first_piece():
        pieces = stream_answer(ASK_SECRET, user_id="leaver")
        piece = await anext(pieces)
        await pieces.aclose()
        return piece

    server.script(f"{SECRET_REPLY}\n\nКод секретный [1].\n\n" * 20)
    assert asyncio.run(first_piece())
    assert "leaver" not in runner.session_service.sessions.get("agents", {})


def test_a_citation_with_an_original_on_the_web_is_a_link_in_the_chat(secret):
    url = "https://cloud.example/f/12"
    with open_base().database.writing() as connection:
        connection.execute(documents.update().values(url=url))
    chat = Chat()
    chat.say(ASK_SECRET)
    [link] = chat.events[-1].grounding_metadata.grounding_chunks
    assert (link.web.title, link.web.uri) == ("[1] secret.txt", url)
