"""Which model is called, how it is retried, and what its failures are called."""

import logging
import os
import threading
import time
import traceback
from email.utils import formatdate

import pytest

from istok.agents import answer
from istok.config.errors import ModelError, SettingsError
from istok.rag.providers.retrying import LONGEST_WAIT
from tests.support.entry_points import ASK_SECRET, REFUSAL, SECRET, SECRET_REPLY, fill
from tests.support.model_servers import KEY, PROVIDERS, Failure, Raw, Reply, model_server

SETTINGS = {
    "gemini": ("GOOGLE_API_KEY", "GEMINI_MODEL_SMART", "GOOGLE_GEMINI_BASE_URL"),
    "openai": ("OPENAI_API_KEY", "OPENAI_MODEL", "OPENAI_BASE_URL"),
    "litellm": ("OPENAI_API_KEY", "ISTOK_MODEL", "OPENAI_BASE_URL"),
}


@pytest.fixture(autouse=True)
def secret(setup, no_encoders, write_files):
    fill(write_files(SECRET))


@pytest.fixture(params=[*PROVIDERS, "litellm"])
def server(request, monkeypatch):
    with model_server(request.param, monkeypatch) as server:
        server.key_setting, server.model_setting, server.address_setting = SETTINGS[request.param]
        yield server


def failure():
    with pytest.raises(ModelError) as caught:
        answer(ASK_SECRET)
    assert "\n" not in str(caught.value)
    return caught.value


def test_the_settings_choose_the_model_at_each_call(monkeypatch):
    assert answer(ASK_SECRET).model is None
    with model_server("openai", monkeypatch) as openai:
        openai.script(SECRET_REPLY)
        monkeypatch.setenv("OPENAI_MODEL", "small")
        assert answer(ASK_SECRET).model == "small"
        with model_server("gemini", monkeypatch) as gemini:
            gemini.script(SECRET_REPLY)
            monkeypatch.setenv("GEMINI_MODEL_SMART", "gemini-next")
            assert answer(ASK_SECRET).model == "gemini-next"
            monkeypatch.setenv("ISTOK_MODEL", "openai/other")
            assert answer(ASK_SECRET).model == "openai/other"
            monkeypatch.setenv("ISTOK_MODEL", "none")
            assert answer(ASK_SECRET).model is None

    assert [request.body["model"] for request in openai.requests] == ["small", "other"]
    assert openai.requests[0].headers["authorization"] == f"Bearer {KEY}"
    [request] = gemini.requests
    assert request.path.endswith("/models/gemini-next:generateContent")
    assert request.headers["x-goog-api-key"] == KEY


def test_a_compatible_server_needs_no_key_and_gets_a_plain_request(monkeypatch):
    with model_server("openai", monkeypatch) as server:
        monkeypatch.delenv("OPENAI_API_KEY")
        monkeypatch.setenv("OPENAI_MODEL", "qwen3:8b")
        monkeypatch.setenv("ISTOK_MAX_OUTPUT_TOKENS", "300")
        monkeypatch.setenv("ISTOK_EXTRA_SEARCHES", "0")
        server.script(SECRET_REPLY)
        assert answer(ASK_SECRET).model == "qwen3:8b"
    body = server.requests[0].body
    assert (set(body), body["max_tokens"]) == ({"model", "messages", "max_tokens"}, 300)


def test_a_litellm_provider_reads_its_own_variables_from_the_env_file(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    with model_server("openai") as server:
        server.script(SECRET_REPLY)
        (tmp_path / ".env").write_text(
            f"ISTOK_MODEL=hosted_vllm/local\nHOSTED_VLLM_API_BASE={server.url}/v1\nHOSTED_VLLM_API_KEY={KEY}\n"
            "ISTOK_CHECK=local\n"
        )
        assert answer(ASK_SECRET).model == "hosted_vllm/local"
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"


def test_a_passing_failure_is_retried_with_a_growing_pause(server):
    server.script(Failure(429), Failure(503), SECRET_REPLY)
    assert "1234 [1]" in answer(ASK_SECRET).answer
    assert server.waits == [2, 4]


@pytest.mark.parametrize(
    ("reply", "words"), [(Failure(429), "429"), (Failure(500), "500"), (Reply(finish="drop"), "connection")]
)
def test_there_are_three_attempts_in_all(server, reply, words):
    server.script(reply)
    error = failure()
    assert error.temporary
    assert words in str(error)
    assert len(server.requests) == 3


def test_a_silent_provider_times_out_three_times(server, monkeypatch):
    # The first call imports the SDK, which must not eat into the short limit below.
    server.script(SECRET_REPLY)
    answer(ASK_SECRET)
    monkeypatch.setenv("ISTOK_MODEL_TIMEOUT", "0.1")
    released = threading.Event()
    server.script(Reply(SECRET_REPLY, resume=released))
    error = failure()
    released.set()
    assert "ISTOK_MODEL_TIMEOUT" in str(error)
    assert server.waits == [2, 4]


def test_retry_after_is_honoured_in_seconds_and_as_a_date(server):
    date = formatdate(time.time() + 55, usegmt=True)
    server.script(
        Failure(429, headers={"Retry-After": "17"}), Failure(503, headers={"Retry-After": date}), SECRET_REPLY
    )
    assert answer(ASK_SECRET).found
    assert server.waits[0] == 17
    assert 10 < server.waits[1] <= 55


def test_a_pause_too_long_to_wait_for_ends_the_attempts(server):
    server.script(Failure(429, headers={"Retry-After": str(LONGEST_WAIT + 1)}))
    assert f"Try again in {LONGEST_WAIT + 1} s" in str(failure())
    assert (len(server.requests), server.waits) == (1, [])


def test_gemini_gives_its_pause_in_the_body_and_a_bad_key_as_400(monkeypatch):
    pause = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "23s"}
    with model_server("gemini", monkeypatch) as server:
        server.script(Failure(429, details=[pause]), Failure(400, "API key not valid. Pass a valid API key."))
        assert "Check GOOGLE_API_KEY" in str(failure())
    assert server.waits == [23]


@pytest.mark.parametrize(
    ("reply", "cause", "setting"),
    [
        (Failure(401), "API key", "key_setting"),
        (Failure(404, "no such model"), "unknown or retired", "model_setting"),
        (Failure(400, "The model has been decommissioned"), "unknown or retired", "model_setting"),
        (Failure(400, "The maximum context length is 2048 tokens"), "too long", "model_setting"),
        (Reply(finish="content_filter"), "blocked", "model_setting"),
        (Reply(" \n"), "empty", "model_setting"),
        (Reply(thinking="Let me see."), "empty", "model_setting"),
        (Reply(thinking="Let me see.", finish="length"), "ISTOK_MAX_OUTPUT_TOKENS", None),
    ],
)
def test_a_lasting_failure_names_its_cause_and_setting_at_once(server, reply, cause, setting):
    server.script(reply)
    error = failure()
    assert cause in str(error)
    assert not setting or getattr(server, setting) in str(error)
    assert (error.temporary, len(server.requests)) == (False, 1)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_web_page_in_place_of_the_api_points_at_the_address(provider, monkeypatch):
    with model_server(provider, monkeypatch) as server:
        server.script(Raw("<html>Sign in</html>", "text/html"))
        assert SETTINGS[provider][2] in str(failure())


def test_a_cut_off_reply_keeps_its_whole_sentences_and_warns(server):
    server.script(Reply(f"{SECRET_REPLY} Секретный ко", finish="length"))
    result = answer(ASK_SECRET)
    assert "1234 [1]" in result.answer
    assert "Секретный ко\n" not in result.answer
    assert any("ISTOK_MAX_OUTPUT_TOKENS" in warning for warning in result.warnings)


def test_a_key_that_the_provider_echoes_reaches_no_log_or_error(server, caplog):
    caplog.set_level(logging.INFO)
    caplog.set_level(logging.DEBUG, "istok")
    server.script(Failure(503, f"key {KEY} is busy"), Failure(401, f"Incorrect API key provided: {KEY}"))
    error = failure()
    assert "Attempt 2 of 3" in caplog.text
    assert KEY not in caplog.text + "".join(traceback.format_exception(error))


def test_a_reply_cut_off_before_it_says_anything_is_not_reported_as_not_found(server):
    server.script(Reply(f"{REFUSAL}\n\nХотя", finish="length"))
    assert "ISTOK_MAX_OUTPUT_TOKENS" in str(failure())


def test_a_key_that_no_header_can_carry_is_a_bad_setting(server, monkeypatch):
    monkeypatch.setenv(server.key_setting, "ваш-ключ")
    with pytest.raises(SettingsError, match=server.key_setting):
        answer(ASK_SECRET)
    assert not server.requests


@pytest.mark.parametrize("suffix", ["", "/v1beta/"])
@pytest.mark.parametrize("override", ["", "gemini-3.5-flash"])
def test_a_gemini_address_works_with_or_without_its_version(suffix, override, monkeypatch):
    with model_server("gemini", monkeypatch) as server:
        server.script(SECRET_REPLY)
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url + suffix)
        monkeypatch.setenv("ISTOK_MODEL", override)
        assert answer(ASK_SECRET).found
    assert [request.path for request in server.requests] == [
        "/v1beta/models/gemini-3.5-flash:generateContent"
    ]
