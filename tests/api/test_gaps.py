"""Rating answers, and what administrators then see."""

import json

import pytest
import sqlalchemy as sa
from click.testing import CliRunner

from istok.cli.main import istok
from istok.rag.base import open_base
from istok.rag.ingest.forget import forget
from istok.rag.store.tables import feedback, question_meanings
from tests.support.gaps import chat_of, report, wordings
from tests.support.released import run_released_python
from tests.support.service import QUESTION, SESSIONS, ingested, make_token, wait_until

MARS = "Погода на Марсе?"
RELEASED_CHAT = """
from istok.rag.base import open_base
from istok.rag.store.chats import Chats
from istok.rag.store.tokens import Caller
from istok.rag.values import Answer

chats = Chats(open_base().database, Caller("user1"))
chat = chats.create().id
refusal = Answer(mode="rag", answer="Я не знаю: данные не найдены.", found=False)
for question in sys.argv[1:]:
    chats.record(chat, question, refusal, list)
"""


def rate(client, message_id, **body):
    return client.post(f"/api/v1/chat/messages/{message_id}/feedback", json=body)


def gaps(client):
    return client.get("/api/v1/gaps").raise_for_status().json()["gaps"]


def rows_in(table):
    with open_base().database.reading() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


@pytest.mark.team
def test_a_gap_comes_and_goes_with_its_chat(client, kb):
    chat, other = client.new_chat(), client.new_chat()
    answer = client.ask(chat)["message_id"]
    client.ask(chat, "Привет")
    client.ask(chat, "Спасибо", mode="search")
    assert client.send_message(chat, "Где отчёты?", sources=["file:///nowhere"]).status_code == 422
    # It is refused only because of its filter, and answered without one.
    assert not client.ask(chat, "Какой оклад бухгалтера?", sources=[str(kb / "pay")])["found"]
    assert client.ask(chat, "Какой оклад бухгалтера?")["found"]
    rate(client, answer, helpful=True, comment="Верно")
    assert gaps(client) == []

    rating = {"helpful": False, "comment": "Код уже другой"}
    assert rate(client, answer, helpful=False, comment=" Код уже другой\n").json() == rating
    assert [message.get("feedback") for message in client.messages(chat)[:4]] == [None, rating, None, None]
    rate(client, client.ask(other, MARS)["message_id"], helpful=False, comment="Очень нужно")
    client.ask(other, MARS)
    refused, unhelpful = gaps(client)
    assert (refused["count"], refused["refused"], refused["unhelpful"]) == (2, 2, 1)
    assert unhelpful == {
        "id": gaps(client)[1]["id"],
        "count": 1,
        "refused": 0,
        "unhelpful": 1,
        "users": 1,
        "last_asked": client.messages(chat)[1]["created_at"][:10],
        "questions": [{"text": QUESTION, "context": [], "count": 1}],
        "comments": ["Код уже другой"],
    }

    forget(open_base(), str(kb / "pay" / "secret.txt"), purge=True)
    assert (gaps(client), rows_in(feedback)) == ([refused], 1)
    assert rate(client, answer, helpful=False).status_code == 404
    for each in (other, chat):
        client.delete(f"{SESSIONS}/{each}")
    assert (gaps(client), rows_in(feedback), rows_in(question_meanings)) == ([], 0, 0)


@pytest.mark.team
def test_a_rating_may_keep_its_comment_and_can_be_withdrawn(client):
    answer = client.ask(client.new_chat())["message_id"]
    rate(client, answer, helpful=False, comment="Код другой")
    assert rate(client, answer, helpful=True, keep_comment=True).json()["comment"] == "Код другой"
    assert rate(client, answer, helpful=False).json()["comment"] is None
    assert len(gaps(client)) == 1
    assert client.delete(f"/api/v1/chat/messages/{answer}/feedback").status_code == 204
    assert (gaps(client), rows_in(feedback)) == ([], 0)


@pytest.mark.team
def test_a_refusal_leaves_once_the_base_answers_it(client, write_files):
    for question in (MARS, "Где парковка для велосипедов?"):
        assert not client.ask(client.new_chat(), question)["found"]
    ingested(write_files({"pay/lunch.md": "Обед начинается в полдень.\n"}))
    assert len(gaps(client)) == 2
    ingested(write_files({"pay/bikes.md": "Парковка для велосипедов находится во дворе.\n"}))
    assert wordings(report()) == [[MARS]]


def test_a_models_refusal_stays_while_its_passages_do(client, model, write_files):
    model.script("Я не знаю: данные не найдены.")
    assert not client.ask(client.new_chat())["found"]
    ingested(write_files({"pay/secret.txt": "Секретный код: 1234\n\n", "pay/lunch.md": "Обед в полдень.\n"}))
    assert wordings(report()) == [[QUESTION]]

    model.script("Секретный код — 1234 [1].")
    assert client.ask(client.new_chat())["found"]
    assert gaps(client) == []


@pytest.mark.team
def test_an_administrator_dismisses_a_gap_or_answers_it_with_a_note(client):
    _, [refusal] = chat_of(MARS, user="default_user")
    [gap] = gaps(client)
    address = f"/api/v1/gaps/{gap['id']}"
    assert [client.delete(address).status_code for _ in range(2)] == [204, 404]
    assert gaps(client) == []
    chat_of(MARS)
    assert gaps(client) == [gap]
    rate(client, refusal, helpful=False)
    assert gaps(client)[0]["count"] == 2

    note = {"title": MARS, "text": "Погода на Марсе холодная."}
    for bad in ({"text": " "}, {"title": ""}, {"text": "я" * 20_001}):
        assert client.post(f"{address}/answer", json=note | bad).status_code == 422
    uri = client.post(f"{address}/answer", json=note).raise_for_status().json()["uri"]
    assert gaps(client) == []
    wait_until(lambda: not any(each["job"] for each in client.get("/api/v1/sync").json()["sources"]))
    assert client.ask(client.new_chat(), MARS)["citations"][0]["uri"].startswith(uri)


def test_only_the_asker_rates_and_only_an_administrator_reads(client):
    assert client.get("/api/v1/gaps?since=month").status_code == 422
    _, [own] = chat_of(MARS, user="user1")
    _, [foreign] = chat_of(MARS, user="user2")
    client.acting_as(make_token("user1"))

    refusals = [rate(client, each, helpful=False) for each in (foreign, int(own) - 1, 10**6, 10**30, "x")]
    assert {(each.status_code, each.text) for each in refusals} == {(404, refusals[0].text)}
    for body in ({}, {"helpful": "no"}, {"helpful": True, "coment": "a"}):
        assert rate(client, own, **body).status_code == 422
    for comment in ("a" * 2001, "a\0"):
        assert rate(client, own, helpful=True, comment=comment).status_code == 422
    assert rows_in(feedback) == 0
    assert rate(client, own, helpful=True).json() == {"helpful": True, "comment": None}
    assert client.get("/api/v1/gaps").status_code == 403


def test_the_command_reads_the_chats_of_the_last_release(no_encoders):
    run_released_python(RELEASED_CHAT, "Привет!", MARS, "спасибо")
    assert wordings(report()) == [[MARS]]

    printed = CliRunner().invoke(istok, ["gaps", "--since", "1h"])
    assert printed.stdout.startswith("asked: 1, refused: 1, users: 1, last on 20")
    assert printed.stdout.endswith(f"\n  1 × {MARS}\n")
    assert "by their words" in printed.stderr
    assert json.loads(CliRunner().invoke(istok, ["gaps", "--json"]).stdout) == report().model_dump(
        mode="json"
    )
