import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest
import sqlalchemy as sa

from istok.agents import runner
from istok.agents.history import MAX_TURNS
from istok.rag.answers.wording import REFUSAL
from istok.rag.base import close_bases, open_base
from istok.rag.ingest.forget import forget
from istok.rag.store.tables import session_memory
from tests.support.model_servers import Failure, Reply
from tests.support.service import QUESTION, SESSIONS, events_of, ingested, running_service, wait_until


def memory_text():
    with open_base().database.reading() as connection:
        turns = connection.scalar(sa.select(session_memory.c.turns))
    return [turn["content"] for turn in turns]


@pytest.mark.team
def test_every_mode_answers_and_is_stored(client, kb):
    chat = client.new_chat(title="Коды")
    modes = ["search", "rag", "analysis"]
    replies = [client.ask(chat, mode=mode, sources=[str(kb / "pay")]) for mode in modes]

    stored = client.messages(chat)
    assert [message["role"] for message in stored] == ["user", "assistant"] * 3
    for mode, reply, message in zip(modes, replies, stored[1::2], strict=True):
        assert reply["mode"] == mode and reply["found"] and "1234" in reply["answer"]
        assert "html" not in reply
        assert (message["id"], message["content"]) == (reply["message_id"], reply["answer"])
        assert message["citations"] == [{**citation, "outdated": False} for citation in reply["citations"]]


def test_the_mode_may_be_a_query_parameter(client):
    address = f"{SESSIONS}/{client.post(SESSIONS).json()['id']}/message?mode=search"
    assert client.post(address, json={"content": QUESTION}).json()["mode"] == "search"
    assert client.post(address, json={"content": QUESTION, "mode": "rag"}).status_code == 422


def test_a_refusal_is_an_ordinary_reply_and_calls_no_model(client, model):
    reply = client.ask(client.new_chat(), "Какая погода на Марсе?")
    assert (reply["answer"], reply["found"], reply["citations"]) == (REFUSAL, False, [])
    assert model.requests == []


@pytest.mark.team
def test_sessions_are_listed_by_last_use_and_can_be_deleted(client):
    first, second = client.new_chat(), client.new_chat(title="Второй")
    client.ask(first)
    listed = client.get(SESSIONS).json()["sessions"]
    assert [(chat["id"], chat["title"]) for chat in listed] == [(first, QUESTION), (second, "Второй")]
    assert client.get(SESSIONS, params={"limit": 1, "offset": 1}).json()["sessions"] == listed[1:]

    assert client.delete(f"{SESSIONS}/{first}").status_code == 204
    assert client.get(f"{SESSIONS}/{first}").status_code == 404
    assert client.send_message(first).status_code == 404
    assert client.get(SESSIONS).json()["sessions"] == listed[1:]


@pytest.mark.team
def test_a_chat_goes_on_after_a_restart(kb, model):
    with running_service() as client:
        chat = client.new_chat()
        client.ask(chat)
    close_bases()
    with running_service() as client:
        assert client.ask(chat, "А где он записан?")["found"]
        assert len(client.messages(chat)) == 4
    assert QUESTION in model.requests[-1].prompt


def test_memory_is_bounded_and_holds_no_passages(client):
    chat = client.new_chat()
    for number in range(MAX_TURNS + 2):
        assert client.ask(chat, f"{QUESTION}{'?' * number}", mode=("search", "rag")[number % 2])["found"]
    remembered = memory_text()
    assert len(remembered) <= MAX_TURNS and QUESTION + "?" * (MAX_TURNS + 1) in remembered
    assert "1234" not in "".join(remembered)


@pytest.mark.team
@pytest.mark.parametrize("change", ["edited", "deleted"])
def test_an_old_answer_keeps_its_evidence(client, kb, change):
    chat = client.new_chat()
    [cited] = client.ask(chat)["citations"]
    secret = kb / "pay/secret.txt"
    secret.write_text("Секретный код: 987654\n") if change == "edited" else secret.unlink()
    ingested(kb)

    assert client.messages(chat)[1]["citations"] == [{**cited, "outdated": True}]
    passage = client.get(f"/api/v1/chunks/{cited['chunk_id']}").json()
    assert passage["outdated"] and "1234" in passage["text"] and passage["after"] == []
    assert "1234" not in client.ask(chat, mode="search")["answer"]


@pytest.mark.team
def test_an_ingest_during_the_answer_does_not_cost_its_evidence(client, kb, model):
    def reply_after_an_ingest(_request):
        (kb / "pay/secret.txt").unlink()
        ingested(kb)
        return "Секретный код — 1234 [1]."

    model.script(reply_after_an_ingest)
    chat = client.new_chat()
    [cited] = client.ask(chat)["citations"]
    assert client.messages(chat)[1]["citations"] == [{**cited, "outdated": True}]
    passage = client.get(f"/api/v1/chunks/{cited['chunk_id']}").json()
    assert (passage["text"], passage["uri"]) == (cited["quote"], cited["uri"])


@pytest.mark.team
def test_concurrent_messages_keep_their_pairs(client, write_files):
    ingested(
        write_files({f"{n}.txt": f"Стенд stand{n}x стоит в стойке rack{n}x." for n in range(32)}, "stands")
    )
    chat = client.new_chat()
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(lambda n: client.ask(chat, f"stand{n}x", mode="search"), range(32)))
    stored = client.messages(chat)
    assert len(stored) == 64
    for question, answer in zip(stored[::2], stored[1::2], strict=True):
        assert question["role"] == "user" and question["content"] in answer["citations"][0]["quote"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("failure", "status"), [(401, 502), (503, 503)])
def test_a_providers_failure_has_its_status_and_stores_no_message(client, model, failure, status, stream):
    chat = client.new_chat()
    model.script(Failure(failure))
    response = client.send_message(chat, stream=stream)
    assert response.status_code == status
    assert "не найдены" not in response.json()["detail"]
    assert client.messages(chat) == []


def test_a_stream_adds_up_to_the_stored_checked_answer(client, model):
    model.script("Секретный код — 1234 [1]. Запасной код — 5678 [1].")
    chat = client.new_chat()
    with client.streamed(chat) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        *deltas, (name, answer) = events_of(response)
    assert name == "answer" and {name for name, _ in deltas} == {"delta"}
    assert "".join(data["text"] for _, data in deltas) == answer["answer"]
    assert "5678" not in answer["answer"] and "5678" in answer["removed"][0]["text"]
    assert client.messages(chat)[1]["removed"] == answer["removed"]


def test_errors_before_a_stream_keep_their_status(client):
    assert client.send_message("absent", stream=True).status_code == 404
    assert client.send_message(client.new_chat(), " ", stream=True).status_code == 422
    assert client.send_message(client.new_chat(), sources=["gitlab://no"], stream=True).status_code == 422


PAUSED = "Секретный код — 1234 [1].\n\nСекретный код равен 1234 [1].\n\nКод| — 1234 [1]."


def test_a_failure_inside_a_stream_is_its_last_event(client, model):
    resume = threading.Event()
    model.script(Reply(PAUSED, resume=resume))
    chat = client.new_chat()
    with client.streamed(chat) as response:
        events = events_of(response)
        assert next(events)[0] == "delta"
        client.delete(f"{SESSIONS}/{chat}")
        resume.set()
        name, failure = list(events)[-1]
    assert (name, failure["status"], failure["detail"]) == ("error", 404, "There is no such session.")
    assert (failure["code"], failure["ru"]) == ("no_such_chat", "Такого чата нет.")


@pytest.mark.team
def test_a_chat_is_renamed_and_found_by_its_title_or_questions(client):
    def found(words):
        return [each["id"] for each in client.get(SESSIONS, params={"q": words}).json()["sessions"]]

    chat, other = client.new_chat(), client.new_chat(title="100% готово")
    client.ask(chat)
    renamed = client.patch(f"{SESSIONS}/{chat}", json={"title": " Всё о сейфе "})
    assert (renamed.status_code, renamed.json()["title"]) == (200, "Всё о сейфе")
    client.ask(chat, "выкладка")
    assert [found(words) for words in ("ВСЕ секретный", "%", "1234", "\0")] == [[chat], [other], [], []]
    for title in ("", "  ", None, "я" * 201, "a\0"):
        assert client.patch(f"{SESSIONS}/{chat}", json={"title": title}).status_code == 422
    assert client.patch(f"{SESSIONS}/absent", json={"title": "a"}).status_code == 404


def adk_sessions():
    return {
        each
        for of_user in runner.session_service.sessions.get(runner.app_name, {}).values()
        for each in of_user
    }


def test_a_client_that_stops_waiting_for_a_whole_reply_frees_its_place(kb, model, monkeypatch):
    monkeypatch.setenv("ISTOK_MAX_CONCURRENT", "1")
    resume = threading.Event()
    model.script(Reply("Секретный код — 1234 [1].", resume=resume))
    with running_service() as client:
        chat, other = client.new_chat(), client.new_chat()
        body = json.dumps({"content": QUESTION}).encode()
        with closing(HTTPConnection(client.base_url.host, client.base_url.port)) as leaving:
            leaving.request("POST", f"{SESSIONS}/{chat}/message", body, {"Content-Type": "application/json"})
            wait_until(lambda: model.requests)
            assert client.send_message(other, mode="search").status_code == 429
        wait_until(lambda: client.send_message(other, mode="search").status_code == 200)
        resume.set()
        assert client.unanswered(chat)[0]["failure"]["code"] == "interrupted"


def test_a_client_that_leaves_mid_stream_frees_its_place(kb, model, monkeypatch):
    of_other_tests = adk_sessions()
    monkeypatch.setenv("ISTOK_MAX_CONCURRENT", "1")
    resume = threading.Event()
    model.script(Reply(PAUSED, resume=resume))
    with running_service() as client:
        chat, other = client.new_chat(), client.new_chat()
        with client.streamed(chat) as response:
            events = events_of(response)
            assert next(events)[0] == "delta"
            refused = client.send_message(other, mode="search")
            assert refused.status_code == 429 and refused.headers["retry-after"]
            assert client.get("/healthz").status_code == 200
        # The model is still silent, so only the disconnect can free the place.
        wait_until(lambda: client.send_message(other, mode="search").status_code == 200)
        resume.set()
        assert client.messages(chat) == []
    assert adk_sessions() == of_other_tests


def test_a_change_of_base_under_a_running_service_is_refused(client, monkeypatch, tmp_path):
    chat = client.new_chat()
    monkeypatch.setenv("ISTOK_HOME", str(tmp_path / "other"))
    response = client.send_message(chat)
    assert response.status_code == 503 and "Restart" in response.json()["detail"]


@pytest.mark.team
def test_forget_with_purge_erases_old_answers(client, kb, model):
    chat = client.new_chat()
    [cited] = client.ask(chat)["citations"]
    assert "1234" in "".join(memory_text())
    forget(open_base(), str(kb / "pay"), purge=True)
    answer = client.messages(chat)[1]
    assert (answer["content"], answer["erased"], answer["citations"]) == ("[erased]", True, [])
    assert memory_text() == [QUESTION]
    assert client.get(f"/api/v1/chunks/{cited['chunk_id']}").status_code == 404


def test_a_database_failure_is_a_503_that_names_no_path(client, tmp_path):
    chat = client.new_chat()
    stored = tmp_path / "home/istok.db"
    open_base().database.close()
    intact = stored.read_bytes()
    stored.write_bytes(b"damaged" * 1000)
    for response in (client.get(SESSIONS), client.send_message(chat, stream=True), client.get("/healthz")):
        assert response.status_code == 503 and str(tmp_path) not in response.text
    stored.write_bytes(intact)
    assert client.ask(chat)["found"]
