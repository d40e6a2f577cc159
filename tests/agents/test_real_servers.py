"""The ways in which real servers depart from the protocols, and the deadline of a question."""

import asyncio
import threading

import pytest

from istok.agents import answer
from istok.agents.asking import stream_answer
from istok.agents.models import without_thinking
from istok.config.errors import ModelError
from istok.tools import navigation
from tests.support.entry_points import REFUSAL, fill
from tests.support.model_servers import PROVIDERS, Failure, Raw, Reply, model_server, searching

QUESTION = "На каком порту работает шлюз?"
PORT = "Шлюз работает на порту 8080 [1]."
LIMIT = "Шлюз пропускает 600 запросов в минуту [1]."


@pytest.fixture(autouse=True)
def gateway(setup, no_encoders, write_files, monkeypatch):
    monkeypatch.setenv("ISTOK_CHECK", "local")
    fill(write_files({"gateway.md": "Шлюз работает на порту 8080. Шлюз пропускает 600 запросов в минуту.\n"}))


@pytest.fixture
def server(request, monkeypatch):
    with model_server(getattr(request, "param", "openai"), monkeypatch) as server:
        yield server


on_every_provider = pytest.mark.parametrize("server", [*PROVIDERS, "litellm"], indirect=True)
on_compatible_servers = pytest.mark.parametrize("server", ["openai", "litellm"], indirect=True)


def streamed():
    async def collect():
        return [piece async for piece in stream_answer(QUESTION)]

    *pieces, result = asyncio.run(collect())
    assert "".join(pieces) == result.answer
    return result


def failure(ask=lambda: answer(QUESTION)):
    with pytest.raises(ModelError) as caught:
        ask()
    return caught.value


def load_the_sdk(server):
    """The first call imports it, which must not eat into a short limit."""
    server.script(PORT)
    streamed()
    server.requests.clear()


@pytest.mark.parametrize(
    ("reply", "kept"),
    [
        ("<think>a</think>\n\nb", "b"),
        ("a\n\nc</think>\nb </think>", "b </think>"),
        ("<think>a", ""),
        ("It ends at `</think>`.", "It ends at `</think>`."),
        ("Between <think> and </think>.", "Between <think> and </think>."),
        ("<b>", "<b>"),
    ],
)
def test_thinking_is_taken_off_however_the_reply_is_split(reply, kept):
    assert without_thinking(reply) == kept
    starts = [reply[:end] for end in range(len(reply))]
    assert all(kept.startswith(without_thinking(start, awaits_closing=True)) for start in starts)
    if reply.startswith("<think>"):
        assert all(kept.startswith(without_thinking(start)) for start in starts)


@on_compatible_servers
def test_thinking_with_only_a_closing_tag_is_dropped_and_then_expected(server):
    server.script(f"Хм, спрашивают про порт.\n\nНаверное, 7777.</think>\n\n{PORT}")
    result = streamed()
    assert ("8080" in result.answer, result.removed) == (True, [])

    server.script(f"{LIMIT}\n\nХм, не то.\n\n</think>\n\n{PORT}")
    for result in (streamed(), answer(QUESTION)):
        assert ("8080" in result.answer, "600" in result.answer, result.removed) == (True, False, [])
    server.script(PORT)
    assert "8080" in streamed().answer


def test_no_output_limit_is_sent_unless_one_is_set_and_then_under_the_name_that_works(server, monkeypatch):
    rejection = Failure(400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens'.")
    server.script(lambda request: rejection if "max_tokens" in request.body else PORT)
    monkeypatch.setenv("OPENAI_MODEL", "our-deployment")
    answer(QUESTION)
    monkeypatch.setenv("ISTOK_MAX_OUTPUT_TOKENS", "300")
    assert answer(QUESTION).found
    assert streamed().found
    limits = [[name for name in request.body if name.startswith("max_")] for request in server.requests]
    assert limits == [[], ["max_tokens"], ["max_completion_tokens"], ["max_completion_tokens"]]
    assert "tools" in server.requests[-1].body


@on_compatible_servers
@pytest.mark.parametrize(
    "said", ["max_tokens: extra inputs", "'max_tokens' is too large. The maximum context length is 2048"]
)
def test_an_output_limit_that_cannot_be_sent_names_its_setting(server, said, monkeypatch):
    monkeypatch.setenv("ISTOK_MAX_OUTPUT_TOKENS", "9000")
    server.script(Failure(400, said))
    assert "ISTOK_MAX_OUTPUT_TOKENS" in str(failure())


def test_ollama_is_asked_for_a_window_that_holds_the_request(server, monkeypatch):
    monkeypatch.setenv("ISTOK_MODEL", "ollama_chat/qwen3:8b")
    monkeypatch.setenv("OLLAMA_API_BASE", server.url)
    server.script(PORT)
    assert answer(QUESTION).found
    assert server.requests[0].body["options"]["num_ctx"] == 16384


@on_compatible_servers
def test_a_prompt_that_the_server_has_cut_is_a_warning_and_never_a_refusal(server, write_files):
    words = "The heron worker takes one message from the queue and stores it. " * 20
    fill(write_files({f"heron{n}.md": f"Worker {n}. {words}" for n in range(20)}, "zoo"))
    question, claim = "List all heron workers", "The heron worker takes one message from the queue [1]."
    server.script(lambda request: Reply(claim, prompt_tokens=len(request.system + request.prompt) // 4))
    assert answer(question).warnings == []
    server.script(Reply(claim, prompt_tokens=4096))
    assert any("OLLAMA_CONTEXT_LENGTH" in warning for warning in answer(question).warnings)
    server.script(Reply(REFUSAL, prompt_tokens=4095))
    assert failure(lambda: answer(question)).wording.code == "prompt_cut"


@on_compatible_servers
def test_chunks_that_a_server_drops_after_a_tool_call_are_no_refusal(server, write_files):
    words = "The heron worker takes one message from the queue and stores it. " * 20
    fill(write_files({f"heron{n}.md": f"Worker {n}. {words}" for n in range(5)}, "zoo"))
    search = Reply(calls=(("grep", {"pattern": "heron"}),), prompt_tokens=3900)
    server.script(search, Reply(REFUSAL, prompt_tokens=900))
    assert failure(lambda: answer("List all heron workers")).wording.code == "prompt_cut"


@on_compatible_servers
@pytest.mark.parametrize("tokens", [1024, 2048])
def test_a_short_request_that_counts_a_round_number_of_tokens_is_not_cut(server, tokens):
    server.script(Reply(PORT, prompt_tokens=tokens))
    assert answer(QUESTION).warnings == []


@on_compatible_servers
def test_a_spent_quota_is_not_retried(server):
    server.script(Failure(429, "You exceeded your current quota.", code="insufficient_quota"))
    error = failure()
    assert (error.temporary, len(server.requests)) == (False, 1)
    assert "billing of OPENAI_API_KEY" in str(error)


@pytest.mark.parametrize("override", ["", "gemini/gemini-3.5-flash"])
@pytest.mark.parametrize("server", ["gemini"], indirect=True)
def test_a_blocked_region_is_named(server, override, monkeypatch):
    monkeypatch.setenv("ISTOK_MODEL", override)
    server.script(Failure(400, "User location is not supported for the API use."))
    error = failure()
    assert (error.wording.code, len(server.requests)) == ("model_region", 1)
    assert "GOOGLE_GEMINI_BASE_URL" in str(error)


@on_compatible_servers
@pytest.mark.parametrize("reply", [Reply(PORT, whole=True), Failure(400, "Unknown field: stream_options")])
def test_a_server_that_ignores_or_rejects_stream_still_answers(server, reply):
    server.script(lambda request: reply if request.streams else PORT)
    assert "8080" in streamed().answer
    assert server.waits == []


@on_every_provider
@pytest.mark.parametrize("ask", [streamed, lambda: answer(QUESTION)], ids=["stream", "whole"])
def test_a_web_page_points_at_the_address_and_not_at_the_model(server, ask):
    server.script(Raw("<!doctype html>\n<html><body>Sign in</body></html>", "text/html"))
    message = str(failure(ask))
    assert "_BASE_URL" in message
    assert "_MODEL" not in message


@on_every_provider
def test_a_model_that_thinks_aloud_for_long_is_not_silent(server, monkeypatch):
    load_the_sdk(server)
    monkeypatch.setenv("ISTOK_MODEL_TIMEOUT", "1")
    server.script(Reply(PORT, thinks_for=1.5))
    assert "8080" in streamed().answer
    assert len(server.requests) == 1


@on_every_provider
def test_a_stream_that_never_ends_meets_the_deadline(server, monkeypatch):
    load_the_sdk(server)
    monkeypatch.setenv("ISTOK_QUESTION_TIMEOUT", "1.5")
    server.script(Reply(PORT, thinks_for=60))
    error = failure(streamed)
    assert "ISTOK_QUESTION_TIMEOUT" in str(error)
    assert (error.wording.code, len(server.requests), server.waits) == ("question_timeout", 1, [])


def test_one_deadline_covers_the_searches_of_the_model_and_its_retries(server, monkeypatch):
    load_the_sdk(server)
    monkeypatch.setenv("ISTOK_QUESTION_TIMEOUT", "2")
    server.script(lambda request: Reply(calls=searching(str(len(server.requests))).calls, thinks_for=1.2))
    assert failure(streamed).wording.code == "question_timeout"
    assert len(server.requests) <= 2

    monkeypatch.setenv("ISTOK_QUESTION_TIMEOUT", "20")
    server.script(Failure(503, headers={"Retry-After": "30"}))
    assert "Try again in 30 s" in str(failure())
    assert server.waits == []


def test_the_deadline_covers_a_search_that_hangs(monkeypatch):
    released = threading.Event()
    monkeypatch.setenv("ISTOK_QUESTION_TIMEOUT", "0.2")
    monkeypatch.setattr(navigation, "gather_evidence", lambda *arguments, **options: released.wait(60))
    assert "waiting for the search" in str(failure())
    released.set()


def test_a_reply_that_goes_round_in_circles_is_cut_off(server, monkeypatch):
    monkeypatch.setattr("istok.agents.models.MAX_REPLY_CHARS", 200)
    server.script(f"{PORT}\n\n" * 100)
    assert "reply_too_long" in [notice.code for notice in streamed().notices]
