"""Chats and tokens that the last release stored."""

import json

import pytest

from tests.support.released import run_released, run_released_python
from tests.support.service import QUESTION, SECRET, SESSIONS, running_service

CHAT = """
import json
from istok.agents import answer
from istok.rag.base import open_base
from istok.rag.store.chats import Chats
from istok.rag.store.tokens import Tokens
from istok.rag.values import Removed

database = open_base().database
token = Tokens(database).create("user1", [sys.argv[1]])
chats = Chats(database, Tokens(database).caller(token))
chat = chats.create().id
extras = {"warnings": ["An old warning."], "removed": [Removed(text="5678", reason="an old reason")]}
chats.record(chat, sys.argv[2], answer(sys.argv[2]).model_copy(update=extras), list)
chats.record(chat, "Погода на Марсе?", answer("Погода на Марсе?"), list)
print(json.dumps([token, chat, [message.model_dump(mode="json") for message in chats.read(chat)[1]]]))
"""


def holds(new, old):
    """Whether every released field is there with its value, whatever has been added beside it."""
    if isinstance(old, dict):
        return all(holds(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.team
def test_they_open_whole_and_go_on(setup, no_encoders, write_files):
    kb = write_files({"pay/secret.txt": SECRET, "payroll/salaries.txt": "Оклад бухгалтера: 777000 рублей."})
    run_released("ingest", kb)
    token, chat, released = json.loads(run_released_python(CHAT, kb / "pay", QUESTION))

    with running_service() as client:
        assert client.get(SESSIONS).status_code == 401
        messages = client.acting_as(token).messages(chat)
        assert holds(messages, released)
        assert messages[1]["notices"] == [{"code": "other", "ru": "An old warning.", "en": "An old warning."}]
        assert messages[1]["removed"][0]["ru"] == "an old reason"
        assert "1234" in client.get(f"/api/v1/chunks/{messages[1]['citations'][0]['chunk_id']}").text
        assert (messages[3]["related"], client.unanswered(chat)) == ([], [])

        assert client.ask(chat)["found"]
        assert "777000" not in client.send_message(chat, "Какой оклад бухгалтера?").text
        assert len(client.messages(chat)) == 8
