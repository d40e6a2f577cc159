"""Rating an answer on the page, and the administrators' view."""

import pytest
from playwright.sync_api import expect

from istok.rag.base import open_base
from istok.rag.store.access.callers import Tokens
from tests.support.gaps import chat_of
from tests.support.page import click, send, sign_in
from tests.support.service import QUESTION, wait_until

COMMENT = "<b>Код</b> уже другой"


def test_a_comment_outlives_another_language_and_another_tab_until_it_is_withdrawn(page):
    send(page)
    expect(page.locator(".cited")).to_be_visible()
    tab = page.context.new_page()
    tab.goto(page.url)
    expect(tab.locator(".cited")).to_be_visible()
    click(page, "Not helpful")
    page.get_by_placeholder("What was wrong").fill(COMMENT)
    click(page, "Русский")
    expect(page.locator(".feedback textarea")).to_have_value(COMMENT)
    click(page, "Сохранить комментарий")
    expect(page.locator(".feedback .comment")).to_have_text(COMMENT)

    click(tab, "Helpful")
    expect(tab.locator(".feedback textarea")).to_have_value(COMMENT)
    click(tab, "Withdraw the rating")
    expect(tab.locator("[aria-pressed=true]")).to_have_count(0)
    page.reload()
    expect(page.locator(".rating [aria-pressed=false]")).to_have_count(2)


def test_a_rating_is_kept_and_reaches_an_administrator_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.get_by_text("Administrators see refused")).to_be_in_viewport()
    send(page)
    click(page, "Helpful")
    click(page, "Not helpful")
    page.get_by_placeholder("What was wrong").fill(COMMENT)
    click(page, "Save the comment")
    expect(page.locator(".feedback form")).to_be_hidden()
    page.reload()
    expect(page.locator("[aria-pressed=true]")).to_have_accessible_name("Not helpful")
    expect(page.locator(".feedback .comment")).to_have_text(COMMENT)

    click(page, "Menu")
    expect(page.get_by_role("link", name="Gaps")).to_have_count(0)
    click(page, "Sign out")
    chat_of("Какой таймаут у billing?", "а в проде?", answered=["Какой таймаут у billing?"])
    sign_in(page, Tokens(open_base().database).create("admin", admin=True))
    click(page, "Menu")
    page.get_by_role("link", name="Gaps").click()

    expect(page.locator(".gaps h2")).to_have_text([QUESTION, "Какой таймаут у billing? → а в проде?"])
    expect(page.locator(".gaps blockquote")).to_have_text(COMMENT)
    expect(page.locator("#sidebar")).to_be_hidden()
    page.go_back()
    expect(page.locator("#question")).to_be_visible()


@pytest.mark.parametrize(
    ("language", "question", "answer", "words"),
    [
        (
            "en",
            "Where is the bicycle parking?",
            "The bicycle parking is in the yard.",
            ("Write the answer", "Save to the base", "Ask this question", "Dismiss"),
        ),
        (
            "ru",
            "Где хранится ключ от склада?",
            "Ключ от склада хранится у охраны.",
            ("Написать ответ", "Сохранить в базу", "Задать этот вопрос", "Отклонить"),
        ),
    ],
)
def test_an_administrator_closes_gaps_on_a_phone(page, service, model, language, question, answer, words):
    def open_gaps():
        page.locator("#menu").click()
        page.locator("#views [href='#/gaps']").click()

    write, save, ask, dismiss = words
    click(page, "Sign out")
    admin = Tokens(open_base().database).create(f"admin-{language}", admin=True)
    sign_in(page, admin)
    if language == "ru":
        click(page, "Русский")
    page.set_viewport_size({"width": 360, "height": 700})
    send(page, question)
    expect(page.locator(".refusal")).to_be_visible()
    chat_of("Xyzzy?")
    open_gaps()
    gap, noise = (page.locator(".gaps li", has_text=each) for each in (question, "Xyzzy?"))
    gap.get_by_role("button", name=write).click()
    page.keyboard.insert_text(answer)
    page.reload()
    gap.get_by_role("button", name=save).click()
    page.once("dialog", lambda dialog: dialog.accept())
    noise.get_by_role("button", name=dismiss).click()
    expect(page.locator(".closed")).to_have_count(2)
    assert page.locator("#view").evaluate("node => node.scrollWidth") <= 360

    service.acting_as(admin)
    wait_until(lambda: not any(each["job"] for each in service.get("/api/v1/sync").json()["sources"]))
    model.script(f"{answer[:-1]} [1].")
    click(page, ask)
    expect(page.locator("#question")).to_have_value(question)
    page.locator("#send").click()
    page.locator(".cited button").click()
    expect(page.locator(".supporting").last).to_contain_text(answer)
    page.go_back()
    open_gaps()
    expect(page.locator(".gaps ol")).to_be_attached()
    expect(gap.or_(noise)).to_have_count(0)
