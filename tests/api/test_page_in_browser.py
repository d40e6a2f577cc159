import re
import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.model_servers import Failure, Reply
from tests.support.service import QUESTION, ingested, make_token

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, client):
    """The page, which may raise no error, break no policy and ask no other host for anything."""
    address = str(client.base_url)
    faults = []
    with browser.new_context(base_url=address, locale="en-GB") as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page.goto("/", wait_until="networkidle")
        yield page
    assert faults == []


def send(page, text=QUESTION):
    page.locator("#question").fill(text)
    page.keyboard.press("Enter")


def test_a_citation_opens_its_lines_even_after_the_document_changes(page, model, write_files):
    ingested(
        write_files({"pay/secret.txt": "Сейф стоит в углу.\n\nСекретный код: 1234\n\nОбед в полдень.\n"})
    )
    send(page)
    marker = page.locator("button.cite").first
    marker.click()
    expect(page.locator(".supporting")).to_have_text("3Секретный код: 1234")
    expect(page.locator("#evidence")).to_contain_text("Обед в полдень.")
    page.keyboard.press("Escape")
    expect(marker).to_be_focused()

    ingested(write_files({"pay/secret.txt": "Код отменён."}))
    page.get_by_role("button", name="New chat").click()
    page.get_by_role("link", name=QUESTION).click()
    page.get_by_role("button", name="outdated").click()
    expect(page.locator("#evidence")).to_contain_text("has changed or gone")
    expect(page.locator("mark")).to_have_text("Секретный код: 1234")


def test_an_answer_streams_and_can_be_stopped(page, model):
    resume = threading.Event()
    model.script(Reply("Секретный код — 1234 [1].\n\nКод равен 1234 [1].\n\nКод| — 1234 [1].", resume=resume))
    send(page)
    expect(page.locator(".pending")).to_contain_text("Секретный код — 1234")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#question")).to_have_value(QUESTION)
    expect(page.locator(".answer")).to_have_count(0)
    resume.set()

    model.script(Failure(401))
    send(page)
    expect(page.locator("#problem")).to_contain_text("OPENAI_API_KEY")
    expect(page.locator("#question")).to_have_value(QUESTION)


def test_text_from_documents_and_users_stays_text(page, write_files):
    markup = "<img src=x onerror=alert(1)><script>alert(2)</script>"
    ingested(write_files({"<img src=y>.txt": f"Баннер витрины: {markup}"}))
    for number, mode in enumerate(("Answer", "Search"), 1):
        page.locator(".modes").get_by_text(mode).click()
        send(page, f"Баннер витрины {markup}")
        expect(page.locator(".answer footer")).to_have_count(number)
    expect(page.locator(".excerpt mark").first).to_have_text("Баннер")
    page.locator(".hits button").first.click()
    expect(page.locator("#evidence-text")).to_contain_text(markup)
    page.locator("#pick").click()
    page.get_by_role("button", name="Show what is inside").click()
    expect(page.locator("#tree")).to_contain_text("<img src=y>.txt")
    assert page.locator("img").count() == page.locator("script").count() == 1


def test_the_picker_narrows_a_question(page):
    page.locator("#pick").click()
    page.get_by_role("button", name="Show what is inside").click()
    page.get_by_role("checkbox", name="payroll").check()
    page.get_by_role("button", name="Done").click()
    send(page)
    expect(page.locator(".answer")).to_contain_text("данные не найдены")
    page.get_by_role("button", name="Remove").click()
    send(page)
    expect(page.locator(".answer").last).to_contain_text("1234")


def test_signing_in_on_a_phone_in_russian(page):
    page.get_by_role("button", name="Русский").click()
    token = make_token("user1")
    page.set_viewport_size({"width": 360, "height": 700})
    page.reload()
    page.get_by_label("Токен доступа").fill("не тот")
    page.keyboard.press("Enter")
    expect(page.locator("#token-problem")).to_be_visible()
    page.get_by_label("Токен доступа").fill(f" {token} ")
    with page.expect_response(re.compile("/sources")):
        page.keyboard.press("Enter")
    send(page)
    expect(page.locator(".cited")).to_contain_text("secret.txt")
    assert page.locator("#thread").evaluate("node => node.scrollWidth") <= 360

    page.get_by_role("button", name="Чаты").click()
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Удалить чат").click()
    expect(page.locator("#chats li")).to_have_count(0)
