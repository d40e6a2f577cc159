"""The acceptance questions against the real services: `GOOGLE_API_KEY=... uv run pytest -m live`."""

import asyncio
import re

import pytest

from istok.agents import answer
from istok.agents.asking import stream_answer
from tests.support.entry_points import ASK_MARS, ASK_SECRET, EXAMPLES, REFUSAL, SECRET, fill

pytestmark = pytest.mark.live

SETTINGS = {
    "gemini": ("GOOGLE_API_KEY", "GEMINI_MODEL_SMART", "GOOGLE_GEMINI_BASE_URL"),
    "openai": ("OPENAI_API_KEY", "OPENAI_MODEL", "OPENAI_BASE_URL"),
}


@pytest.fixture(autouse=True, params=SETTINGS)
def provider(request, setup, outer_settings, monkeypatch):
    names = SETTINGS[request.param]
    if not outer_settings.get(names[0]):
        pytest.skip(f"{names[0]} is not set")
    for name in set(names) & set(outer_settings):
        monkeypatch.setenv(name, outer_settings[name])


def test_a_fact_is_cited_and_an_absent_one_is_refused(write_files):
    fill(write_files(SECRET))
    result = answer(ASK_SECRET)
    assert result.model
    assert "1234" in result.answer
    assert "(источник: secret.txt)" in result.answer
    assert result.citations[0].uri.endswith("secret.txt#L1")
    assert answer(ASK_MARS).answer == REFUSAL


def test_the_interfaces_question_streams_all_twelve_endpoints():
    async def collect():
        return [piece async for piece in stream_answer("какие интерфейсы есть в billing и как их вызвать?")]

    fill(EXAMPLES)
    *pieces, result = asyncio.run(collect())
    assert result.model
    assert "".join(pieces) == result.answer
    code = "".join(path.read_text(encoding="utf-8") for path in (EXAMPLES / "billing" / "api").glob("*.py"))
    assert [route for route in re.findall(r'"(/v1/[^"]+)"', code) if route not in result.answer] == []
    for section in ("**Резюме**", "**Итог**", "**Источники**"):
        assert section in result.answer


def test_a_follow_up_is_answered_from_the_chat():
    fill(EXAMPLES)
    question = "Что делает сервис notifier?"
    history = [
        {"role": "user", "content": question},
        {"role": "assistant", "content": answer(question).answer},
    ]
    result = answer("а на каком порту он работает?", history=history)
    assert result.model
    assert "9310" in result.answer
