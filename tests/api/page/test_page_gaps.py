"""Rating an answer on the page, and the administrators' view."""

from playwright.sync_api import expect

from istok.rag.base import open_base
from istok.rag.store.tokens import Tokens
from tests.support.gaps import chat_of
from tests.support.page import click, send, sign_in
from tests.support.service import QUESTION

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
