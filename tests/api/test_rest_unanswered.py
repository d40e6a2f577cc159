"""A question that gets no answer stays in its chat, apart from the messages."""

import threading
from datetime import UTC, datetime

import pytest

from istok.api.auth.access import LOCAL_CALLER
from istok.rag.base import open_base
from istok.rag.store.chats.sessions import Chats, Question
from tests.support.model_servers import Failure, Reply
from tests.support.service import QUESTION, SESSIONS, events_of, make_token, wait_until


@pytest.mark.team
def test_a_failed_question_is_kept_once_until_it_is_answered(client, kb, model):
    chat, sources = client.new_chat(), [(kb / "pay").as_uri()]
    model.script(Failure(401))
    for stream in (False, True):
        problem = client.send_message(chat, sources=sources, stream=stream).json()

    [kept] = client.unanswered(chat)
    assert (kept["content"], kept["mode"], kept["sources"]) == (QUESTION, "rag", sources)
    assert kept["failure"] == {name: problem[name] for name in ("code", "ru", "en")}
    assert "OPENAI_API_KEY" in problem["detail"]
    assert "OPENAI_API_KEY" not in problem["ru"] + problem["en"]
    assert client.messages(chat) == []
    assert client.get(SESSIONS).json()["sessions"][0]["title"] == QUESTION

    model.script("Секретный код — 1234 [1].")
    client.ask(chat, sources=sources)
    assert client.unanswered(chat) == []
    assert [message["sources"] for message in client.messages(chat)] == [sources, sources]


def test_a_question_waits_and_then_counts_as_interrupted_when_its_client_leaves(client, model):
    resume = threading.Event()
    model.script(Reply("Секретный код — 1234 [1].", resume=resume))
    chat = client.new_chat()
    with client.streamed(chat, stages=True) as response:
        events = events_of(response)
        assert next(events) == ("stage", {"stage": "searching"})
        assert client.unanswered(chat)[0]["failure"] is None
    wait_until(lambda: client.unanswered(chat)[0]["failure"])
    resume.set()
    assert client.unanswered(chat)[0]["failure"]["code"] == "interrupted"


def test_a_question_that_a_killed_service_left_counts_as_interrupted(client):
    chat, now = client.new_chat(), datetime.now(UTC)
    question = Question(id="1", content=QUESTION, mode="rag", sources=[], created_at=now)
    Chats(open_base().database, LOCAL_CALLER).begin(chat, question, deadline=now)
    assert client.unanswered(chat)[0]["failure"]["code"] == "interrupted"


def test_only_its_asker_sees_or_deletes_a_question_and_within_the_tokens_limit(client, kb, model):
    narrow, wide, other = make_token("user1", kb / "pay"), make_token("user1"), make_token("user2")
    chat = client.acting_as(narrow).new_chat()
    model.script(Failure(401))
    client.acting_as(wide).send_message(chat, "Какой оклад бухгалтера?", sources=[str(kb / "payroll")])
    address = f"{SESSIONS}/{chat}/unanswered/{client.unanswered(chat)[0]['id']}"

    for token in (narrow, other):
        assert client.acting_as(token).get(f"{SESSIONS}/{chat}").status_code == 404
        assert client.delete(address).status_code == 404
    assert [client.acting_as(wide).delete(address).status_code for _ in range(2)] == [204, 404]
    assert client.unanswered(chat) == []


@pytest.mark.team
def test_a_deleted_question_does_not_stay_as_the_title(client, model):
    def title_after_deleting(chat):
        model.script(Failure(401))
        client.send_message(chat, "Где секретный код?")
        client.ask(chat, "выкладка", mode="search")
        client.delete(f"{SESSIONS}/{chat}/unanswered/{client.unanswered(chat)[0]['id']}").raise_for_status()
        return client.get(f"{SESSIONS}/{chat}").json()["title"]

    assert title_after_deleting(client.new_chat()) == "выкладка"
    assert title_after_deleting(client.new_chat(title="Сейф")) == "Сейф"


def test_stages_come_in_order_and_turn_an_early_failure_into_an_event(client, model):
    chat = client.new_chat()
    with client.streamed(chat, stages=True) as response:
        events = list(events_of(response))
    stages = [data for name, data in events if name == "stage"]
    assert [each["stage"] for each in stages] == ["searching", "searching", "writing", "checking"]
    assert stages[1]["step"]["subject"] == QUESTION
    assert [stages[1]["step"]] == events[-1][1]["steps"] == client.messages(chat)[1]["steps"]
    assert events[-1][0] == "answer"

    model.script(Failure(401))
    with client.streamed(chat, stages=True) as response:
        name, failure = list(events_of(response))[-1]
    assert (response.status_code, name, failure["status"]) == (200, "error", 502)


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ({"content": "я" * 4001}, "question_too_long"),
        ({"content": ""}, "question_blank"),
        ({"content": " \n"}, "question_blank"),
        ({"sources": ["a"] * 101}, "too_many_sources"),
        ({"mode": "guess"}, "bad_request"),
        ({"content": "я" * 200_000}, "request_too_large"),
    ],
)
def test_bad_input_is_explained_in_russian_and_not_kept(client, body, code):
    chat = client.new_chat()
    problem = client.send_message(chat, **body).json()
    assert problem["code"] == code
    assert problem["detail"].isascii()
    assert not problem["ru"].isascii()
    assert client.unanswered(chat) == []
