"""A cited answer or an honest refusal, through every door, with and without a model."""

import asyncio
import json
from contextlib import nullcontext

import pytest

from istok.agents import answer, ask_question, ask_question_async
from istok.rag.answers.wording import WORDING
from tests.support.entry_points import (
    ASK_MARS,
    ASK_SECRET,
    REFUSAL,
    SECRET,
    SECRET_REPLY,
    Chat,
    fill,
    run_istok,
)
from tests.support.model_servers import PROVIDERS, model_server


@pytest.mark.parametrize("provider", [None, *PROVIDERS])
def test_every_door_cites_the_line_or_refuses(provider, write_files, monkeypatch, capsys):
    folder = fill(write_files({**SECRET, "lunch.md": "# Обед\n\nСтоловая открыта с 12 до 15 часов.\n"}))
    doors = {
        "ask_question": ask_question,
        "ask_question_async": lambda question: asyncio.run(ask_question_async(question)),
        "answer": lambda question: answer(question).answer,
        "chat": lambda question: Chat().say(question),
        "streamed chat": lambda question: Chat().say(question, stream=True),
        "istok ask": lambda question: run_istok(capsys, "ask", question).out.strip(),
        "--json": lambda question: json.loads(run_istok(capsys, "ask", question, "--json").out)["answer"],
    }
    with model_server(provider, monkeypatch) if provider else nullcontext() as server:
        if server:
            server.script(SECRET_REPLY)
        for asked, (door, ask) in enumerate(doors.items(), 1):
            text = ask(ASK_SECRET)
            assert "1234" in text, door
            assert "[1] (источник: secret.txt)" in text, door
            assert text.endswith(f"[1] {folder.as_uri()}/secret.txt#L1"), door
            assert ("Цитата" in text) == (provider is None), door
            assert ask(ASK_MARS) == REFUSAL + f"\n\n{WORDING['ru'].see_help}" * ("chat" in door), door
            if server:
                assert len(server.requests) == asked, door
