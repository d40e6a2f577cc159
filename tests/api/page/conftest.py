"""One browser and one service for all of a module's tests. Each test is a user of its own."""

import threading
import uuid
from importlib import import_module

import pytest
from playwright.sync_api import sync_playwright

from istok.rag.base import close_bases
from tests.support.model_servers import Reply, model_server
from tests.support.page import CHROMIUM, SECRET_REPLY, sign_in
from tests.support.service import SECRET, ingested, make_token, running_service

FILES = {
    "ops/safe/secret.txt": SECRET,
    "ops/deploy.md": "# Выкладка\n\nСервис выкладывается командой `make release` по вторникам.\n",
    "payroll/salaries.txt": "Оклад главного бухгалтера: 777000 рублей.\n",
}


@pytest.fixture(scope="module", autouse=True)
def setup(tmp_path_factory):
    """In place of a base for each test."""
    folder = tmp_path_factory.mktemp("page")
    with pytest.MonkeyPatch.context() as patch, model_server("openai", patch) as server:
        patch.chdir(folder)
        patch.setenv("ISTOK_HOME", str(folder / "home"))
        for name in ("ISTOK_EMBEDDER", "ISTOK_RERANKER"):
            patch.setenv(name, "none")
        yield server
        close_bases()


@pytest.fixture(scope="module")
def service(setup):
    # The first question would otherwise spend a test's patience on these.
    for module in ("istok.agents.running", "istok.agents.openai_client"):
        import_module(module)
    with running_service() as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def model(setup):
    setup.script(SECRET_REPLY)
    return setup


@pytest.fixture
def hanging(model):
    """The model says nothing until this event is set."""
    resume = threading.Event()
    model.script(Reply(SECRET_REPLY, resume=resume))
    yield resume
    resume.set()


@pytest.fixture
def kb(write_files):
    return ingested(write_files(FILES))


@pytest.fixture
def token(kb, service):
    """It reaches this test's files alone. `service` acts as the same user."""
    token = make_token(f"user-{uuid.uuid4().hex[:6]}", kb)
    service.acting_as(token)
    return token


@pytest.fixture
def page(browser, service, model, token):
    """The page, which may raise no error, break no policy and ask no other host for anything."""
    address = str(service.base_url)
    faults = []
    with browser.new_context(base_url=address, locale="en-GB", reduced_motion="reduce") as context:
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        context.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page = context.new_page()
        page.goto("/")
        sign_in(page, token)
        yield page
    assert faults == []
