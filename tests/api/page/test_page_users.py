"""Nothing of one user's reaches the next on the same browser."""

from playwright.sync_api import expect

from istok.rag.base import open_base
from istok.rag.store.access.callers import Tokens
from tests.support.page import choose_folder, click, send, sign_in
from tests.support.service import QUESTION, SESSIONS, make_token


def expect_nothing_left(page):
    expect(page.locator("#token")).to_be_visible()
    assert "1234" not in page.content()


def test_every_tab_follows_a_change_of_user(page, kb, service):
    send(page)
    expect(page.locator(".cited")).to_be_visible()
    tab = page.context.new_page()
    tab.goto(page.url)
    tab.locator("#question").fill("черновик")
    expect(tab.locator(".cited")).to_be_visible()

    click(page, "Sign out")
    expect_nothing_left(tab)
    assert "черновик" not in tab.evaluate("JSON.stringify(sessionStorage)")
    second = make_token("second", kb)
    sign_in(page, second)

    expect(tab.locator("#user")).to_have_text("second")
    expect(tab.locator("#question")).to_have_value("")
    expect(tab.locator(".question")).to_have_count(0)
    assert service.acting_as(second).get(SESSIONS).json()["sessions"] == []


def revoke_and_go_on(page, token):
    """Gives the name of the user, who leaves a question, a draft and a filter behind."""
    send(page)
    expect(page.locator(".cited")).to_be_visible()
    choose_folder(page, "payroll")
    [revoked] = Tokens(open_base().database).revoke(token)
    page.locator("#question").fill("черновик")
    page.locator("#pick").click()
    expect_nothing_left(page)
    return revoked.user


def test_after_a_revocation_the_next_user_inherits_nothing(page, kb, token):
    revoke_and_go_on(page, token)
    expect(page.locator("#token-problem")).to_contain_text("revoked")
    sign_in(page, make_token("next", kb))
    expect(page.locator("#welcome")).to_be_visible()
    expect(page.locator("#question")).to_have_value("")
    expect(page.locator("#chosen")).to_be_empty()
    expect(page.locator("#problem")).to_be_hidden()


def test_the_same_user_goes_on_with_a_new_token(page, kb, token):
    sign_in(page, make_token(revoke_and_go_on(page, token), kb))
    expect(page.locator(".question")).to_have_text(QUESTION)
    expect(page.locator("#question")).to_have_value("черновик")
    expect(page.locator("#chosen")).to_have_text("payroll")


def test_signing_in_outlasts_escape_and_a_wrong_token(page, token):
    click(page, "Sign out")
    expect(page.locator("#token")).to_be_focused()
    expect(page.locator("#token-problem")).to_be_hidden()
    for _ in range(3):
        page.keyboard.press("Escape")
    page.locator("#token").fill("не тот")
    page.keyboard.press("Enter")
    click(page, "Русский")
    expect(page.locator("#token-problem")).to_contain_text("Этот токен неизвестен")
    sign_in(page, f" {token} ")
