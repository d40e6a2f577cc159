"""`adk run`, `adk web` and `istok web` as their users start them."""

import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from istok.rag.answers.wording import WORDING
from tests.support.entry_points import ASK_MARS, ASK_SECRET, BIN, REFUSAL, ROOT, SECRET, SECRET_REPLY, fill
from tests.support.model_servers import Reply, model_server

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture
def environment(no_encoders, write_files, tmp_path):
    fill(write_files(SECRET))
    # A developer's `.env` in the checkout must not choose the model, nor ADK's files land outside the test.
    private = {"ADK_DISABLE_LOAD_DOTENV": "1", "HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    return {**os.environ, **private, "PYTHONUTF8": "1"}


@contextmanager
def serving(command, environment):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(
        [*command, "--port", str(port)], env=environment, stdin=subprocess.DEVNULL
    ) as process:
        try:
            while True:
                assert process.poll() is None
                with suppress(httpx.TransportError):
                    assert httpx.get(f"{url}/list-apps").json() == ["agents"]
                    break
                time.sleep(0.2)
            yield url
        finally:
            process.terminate()


def test_adk_run_answers_refuses_and_reports_errors_in_one_line(environment):
    messages = [ASK_SECRET, ASK_MARS, "/search секретный код", "in:nowhere код", "exit", ""]
    with model_server("gemini") as server:
        server.script(SECRET_REPLY)
        done = subprocess.run(
            [BIN / "adk", "run", ROOT / "agents", "--no_use_local_storage"],
            input="\n".join(messages),
            env={**environment, **server.environment},
            capture_output=True,
            encoding="utf-8",
            check=True,
        )
    _, answered, refused, found, failed, _ = done.stdout.split("[user]: ")
    assert "1234 [1] (источник: secret.txt)" in answered
    assert refused == f"[qa_agent]: {REFUSAL}\n\n{WORDING['ru'].see_help}\n"
    assert "Секретный код: 1234" in found
    assert failed.startswith("[istok]: Ошибка: В базе нет документов")
    assert "Traceback" not in done.stderr
    assert len(server.requests) == 1


def test_adk_web_finds_one_app_in_the_checkout_and_it_answers(environment):
    with serving([BIN / "adk", "web", ROOT, "--no_use_local_storage"], environment) as url:
        session = httpx.post(f"{url}/apps/agents/users/user1/sessions", timeout=60).json()["id"]
        message = {"role": "user", "parts": [{"text": ASK_SECRET}]}
        turn = {"appName": "agents", "userId": "user1", "sessionId": session, "newMessage": message}
        events = httpx.post(f"{url}/run", json=turn, timeout=120).json()
    assert "(источник: secret.txt)" in events[-1]["content"]["parts"][0]["text"]


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_istok_web_streams_checked_text_into_the_browser(environment, tmp_path):
    resume = threading.Event()
    with (
        model_server("openai") as server,
        serving([BIN / "istok", "web"], {**environment, **server.environment}) as url,
        sync_playwright() as playwright,
    ):
        server.script(Reply(f"{SECRET_REPLY}\n\nЗапасной секретный |код — 7777 [1].", resume=resume))
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.set_default_timeout(120_000)
        # ADK's page asks for web fonts.
        page.route(lambda address: not address.startswith(url), lambda route: route.abort())
        page.add_init_script("localStorage.setItem('adk-use-sse', 'true')")
        page.goto(url)
        page.get_by_text("No Thanks").click()
        page.locator("textarea").fill(ASK_SECRET)
        page.keyboard.press("Enter")

        page.get_by_text("1234 [1] (источник: secret.txt)").wait_for()
        expect(page.get_by_text("secret.txt#L1")).to_have_count(0)
        resume.set()
        page.get_by_text("secret.txt#L1").wait_for()
        expect(page.get_by_text("1234 [1] (источник: secret.txt)")).to_have_count(1)
        assert "7777" not in page.inner_text("body")
        page.screenshot(path=tmp_path / "istok-web.png")
