"""The entry points that tests of the agents share: a filled base, an ADK chat and the `istok` command."""

import asyncio
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.genai import types

from istok.agents import runner
from istok.cli.main import main
from istok.rag.base import open_base
from istok.rag.ingest.sync import ingest

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples" / "kb"
BIN = Path(sys.executable).parent

REFUSAL = "Я не знаю: данные не найдены."
SECRET = {"secret.txt": "Секретный код: 1234\n"}
ASK_SECRET = "Какой секретный код?"
ASK_MARS = "Какая погода на Марсе?"
SECRET_REPLY = "Секретный код — 1234 [1]."


def fill(folder):
    report = ingest(open_base(), [str(folder)])
    assert not report.problems
    return folder


class Chat:
    """One session on the Runner, as `adk web` and `adk run` hold it."""

    def __init__(self):
        self.session = asyncio.run(runner.session_service.create_session(app_name="agents", user_id="user1"))
        self.events = []

    def say(self, message, *more_parts, stream=False):
        """What the chat shows in the end. `events` holds the turn's events."""

        async def turn():
            events = runner.run_async(
                user_id="user1",
                session_id=self.session.id,
                new_message=types.Content(role="user", parts=[types.Part(text=message), *more_parts]),
                run_config=RunConfig(streaming_mode=StreamingMode.SSE if stream else StreamingMode.NONE),
            )
            return [event async for event in events]

        self.events = asyncio.run(turn())
        [shown] = [text for event in self.events if not event.partial and (text := text_of(event))]
        return shown

    @property
    def calls(self):
        return [(event.author, call.name) for event in self.events for call in event.get_function_calls()]


def text_of(event):
    return "".join(part.text or "" for part in event.content.parts) if event.content else ""


@dataclass
class Outcome:
    code: int
    out: str
    err: str


def run_istok(capsys, *arguments):
    """The `istok` command, in this process so that the encoders and ADK load once."""
    capsys.readouterr()
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr(sys, "argv", ["istok", *map(str, arguments)])
        # It would replace pytest's own log handlers.
        patch.setattr("istok.config.logs.configure_logging", lambda: None)
        main()
    return Outcome(stop.value.code, *capsys.readouterr())
