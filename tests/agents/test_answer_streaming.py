import asyncio
import threading

import pytest

from istok.agents import answer
from istok.agents.asking import answer_async, stream_answer
from istok.config.errors import ModelError
from tests.support.entry_points import Chat, fill, text_of
from tests.support.model_servers import PROVIDERS, Failure, Reply, model_server

QUESTION = "На каком порту работает шлюз?"
PORT = "Шлюз работает на порту 8080 [1]."
LIMIT = "Шлюз пропускает 600 запросов в минуту [1]."
INVENTED = "Запасной порт шлюза — 7777 [1]."


@pytest.fixture(params=[*PROVIDERS, "litellm"])
def server(request, no_encoders, write_files, monkeypatch):
    fill(write_files({"gateway.md": "Шлюз работает на порту 8080. Шлюз пропускает 600 запросов в минуту.\n"}))
    with model_server(request.param, monkeypatch) as server:
        yield server


def streamed(on_piece=lambda piece: None):
    async def collect():
        pieces = []
        async for piece in stream_answer(QUESTION):
            on_piece(piece)
            pieces.append(piece)
        return pieces

    *pieces, result = asyncio.run(collect())
    assert "".join(pieces) == result.answer
    return result


def test_a_checked_sentence_is_shown_while_the_model_is_still_writing(server):
    resume = threading.Event()
    early = []

    def on_piece(piece):
        if not resume.is_set():
            early.append(piece)
            if "8080" in piece:
                resume.set()

    server.script(Reply(f"{PORT}\n\nЗапасной порт шлюза |— 7777 [1]. {LIMIT}", resume=resume))
    result = streamed(on_piece)
    assert "600" not in "".join(early)
    assert "Источники" not in "".join(early)
    assert "600" in result.answer
    assert "7777" not in result.answer
    assert "7777" in result.removed[0].text


def test_streaming_changes_nothing_in_the_answer(server):
    server.script(f"{PORT} {INVENTED} {LIMIT}")
    assert streamed() == answer(QUESTION)


def test_no_event_of_a_streamed_chat_shows_unchecked_text(server):
    server.script(Reply(f"{PORT} {INVENTED} {LIMIT}", thinking="Порт 8080, думаю я."))
    chat = Chat()
    final = chat.say(QUESTION, stream=True)
    partial = "".join(text_of(event) for event in chat.events if event.partial)
    assert "8080" in partial
    assert final.startswith(partial)
    assert "7777" not in final
    assert "думаю" not in final
    assert "Проверено только кодом.\n\n**Источники**" in final
    assert final.endswith("gateway.md#L1")


@pytest.mark.parametrize(
    "reply",
    [Reply(PORT, thinking=LIMIT), Reply(f"<think>\n{LIMIT}\n\nХм.</think>\n\n{PORT}")],
    ids=["parts", "tags"],
)
def test_thinking_is_never_shown(server, reply):
    server.script(reply)
    for result in (streamed(), answer(QUESTION)):
        assert result.model
        assert "8080" in result.answer
        assert "600" not in result.answer
        assert not result.removed


def test_a_stream_that_breaks_before_anything_is_shown_starts_again(server):
    server.script(Failure(503), Reply("Шлюз пропускает 6", finish="drop"), PORT)
    result = streamed()
    assert "8080" in result.answer
    assert "пропускает" not in result.answer
    assert (len(server.requests), result.removed) == (3, [])


def test_a_stream_that_keeps_breaking_is_a_failure(server):
    server.script(Reply("Шлюз раб", finish="drop"))
    with pytest.raises(ModelError, match="connection"):
        streamed()
    assert len(server.requests) == 3


def test_a_stream_that_breaks_after_text_is_shown_ends_with_its_sources_and_a_warning(server):
    resume = threading.Event()
    server.script(Reply(f"{PORT}\n\nШлюз пропускает 6|", finish="drop", resume=resume), LIMIT)
    result = streamed(lambda piece: resume.set())
    assert result.answer.count("8080") == 1
    assert "пропускает" not in result.answer
    assert result.answer.endswith("gateway.md#L1")
    assert any("broke off" in warning for warning in result.warnings)
    assert len(server.requests) == 1


def test_a_cancelled_question_is_not_asked_again(server):
    arrived, resume = threading.Event(), threading.Event()

    async def ask_and_cancel():
        asking = asyncio.create_task(answer_async(QUESTION))
        await asyncio.to_thread(arrived.wait, 60)
        asking.cancel()
        await asking

    server.script(lambda request: arrived.set() or Reply(PORT, resume=resume))
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(ask_and_cancel())
    resume.set()
    assert (len(server.requests), server.waits) == (1, [])
