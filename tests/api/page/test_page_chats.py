"""The list of chats, the chosen sources, and the page by keyboard and by finger."""

from playwright.sync_api import expect

from tests.support.page import choose_folder, click, send
from tests.support.service import QUESTION, ingested

SMALL_TARGETS = """() => [...document.querySelectorAll("button:not(.cite), #sidebar a, .modes span")]
  .filter((node) => node.checkVisibility())
  .filter((node) => Math.min(node.offsetWidth, node.offsetHeight) < 44)
  .map((node) => node.outerHTML)"""


def test_chats_are_dated_renamed_searched_and_deleted_in_place(page, service):
    for number in range(60):
        service.new_chat(title=f"Chat {number}")
    page.reload()
    links = page.locator("#chats a")
    expect(page.locator("#chats time")).to_have_text(["today"])
    click(page, "Show older chats")
    expect(links).to_have_count(60)
    page.once("dialog", lambda dialog: dialog.accept())
    links.last.hover()
    page.get_by_role("button", name="Delete the chat").last.click()
    expect(links).to_have_count(59)

    links.last.click()
    page.get_by_role("button", name="Rename the chat").last.click()
    page.keyboard.type("Сейф / коды")
    page.keyboard.press("Enter")
    expect(page.locator("#title")).to_have_text("Сейф / коды")

    # Backwards from the question box, the list is passed in one chat's three stops.
    page.locator("#question").focus()
    stops = []
    for _ in range(13):
        page.keyboard.press("Shift+Tab")
        stops.append(page.evaluate("document.activeElement.id"))
    assert "new-chat" in stops
    page.keyboard.press("Control+Shift+O")
    expect(page.locator("#welcome")).to_be_visible()

    page.get_by_role("searchbox", name="Find a chat").fill("СЕЙФ")
    expect(links).to_have_text(["Сейф / коды"])


def test_a_question_whose_folder_is_gone_is_retried_with_the_sources_picked_now(page, kb):
    choose_folder(page, "payroll")
    (kb / "payroll").rename(kb / "salaries")
    ingested(kb)
    send(page)
    expect(page.locator(".failed")).to_contain_text("payroll")
    click(page, "Remove")
    click(page, "Retry")
    expect(page.locator(".cited")).to_contain_text("secret.txt")

    click(page, "New chat")
    choose_folder(page, "ops")
    page.get_by_role("link", name=QUESTION).click()
    click(page, "New chat")
    expect(page.locator("#chosen")).to_be_empty()


def test_files_of_one_name_are_told_apart(page, service, write_files):
    kb = ingested(write_files({"payroll/secret.txt": "Секретный код кассы: 77\n"}))
    chat = service.new_chat()
    service.ask(
        chat, mode="search", sources=[(kb / each / "secret.txt").as_uri() for each in ("ops/safe", "payroll")]
    )
    page.goto(f"/#{chat}")
    expect(page.locator("#chosen li")).to_have_text(["safe/secret.txt", "payroll/secret.txt"])
    assert sorted(page.locator(".hits .name").all_inner_texts()) == ["payroll/secret.txt", "safe/secret.txt"]


def test_copy_works_without_the_clipboard_object_as_over_plain_http(page):
    page.add_init_script("delete Navigator.prototype.clipboard")
    page.reload()
    send(page)
    click(page, "Copy")
    page.locator("#question").press("Control+V")
    assert "Секретный код — 1234" in page.locator("#question").input_value()


def test_on_a_phone_targets_fit_a_finger_and_the_menu_closes(page):
    page.set_viewport_size({"width": 360, "height": 700})
    choose_folder(page, "ops")
    send(page)
    click(page, "Helpful")
    click(page, "Menu")
    link = page.get_by_role("link", name=QUESTION)
    expect(link).to_be_visible()
    assert page.evaluate(SMALL_TARGETS) == []
    link.click()
    expect(page.locator("#sidebar")).to_be_hidden()
