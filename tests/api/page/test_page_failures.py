"""The page loses no question, whatever goes wrong."""

import re

from playwright.sync_api import expect

from tests.support.model_servers import Failure
from tests.support.page import SECRET_REPLY, click, send
from tests.support.service import QUESTION, SESSIONS, wait_until


def chats_of(service):
    return service.get(SESSIONS).json()["sessions"]


def test_a_failed_question_stays_through_typing_and_a_reload_and_can_be_retried(page, model):
    model.script(Failure(401))
    click(page, "Русский")
    send(page)
    page.locator("#question").fill("черновик")
    expect(page.locator(".failed .notice")).to_have_text(re.compile("^[^A-Za-z]+$"))
    expect(page.locator("#chats a")).to_have_text([QUESTION])
    page.reload()
    expect(page.locator(".question")).to_have_text(QUESTION)

    model.script(SECRET_REPLY)
    page.get_by_role("button", name="Повторить").dblclick()
    expect(page.locator(".cited")).to_be_visible()
    expect(page.locator(".question")).to_have_text([QUESTION])
    expect(page.locator("#question")).to_have_value("черновик")


def test_a_failure_stays_in_its_own_chat(page, model, hanging):
    send(page)
    expect(page.locator("#chats a")).to_have_count(1)
    expect(page.get_by_role("status")).to_have_text("Writing the answer…")
    click(page, "New chat")
    model.script(SECRET_REPLY)
    page.locator(".modes").get_by_text("Search").click()
    send(page, "выкладка")
    expect(page.locator(".hits")).to_be_visible()
    page.get_by_role("link", name=QUESTION).click()
    click(page, "Stop")
    expect(page.locator(".failed")).to_contain_text("interrupted")

    def fail_once_the_user_has_left(_request):
        hanging.wait(60)
        return Failure(401)

    model.script(fail_once_the_user_has_left)
    click(page, "Retry")
    page.get_by_role("link", name="выкладка").click()
    expect(page.locator(".hits")).to_be_visible()
    with page.expect_response(re.compile(r"sessions\?limit")):
        hanging.set()
    expect(page.locator(".question p")).to_have_text(["выкладка"])
    expect(page.locator("#question")).to_have_value("")
    expect(page.locator("#problem")).to_be_hidden()
    page.get_by_role("link", name=QUESTION).click()
    expect(page.locator(".failed")).to_contain_text("model")


def test_a_reload_while_the_model_hangs_keeps_the_question_for_every_tab(page, hanging):
    send(page)
    expect(page.get_by_role("status")).to_have_text("Writing the answer…")
    tab = page.context.new_page()
    tab.goto(page.url)
    expect(tab.locator(".answer")).to_contain_text("still being written")
    page.reload()
    for each in (page, tab):
        expect(each.locator(".question")).to_have_text(QUESTION)
        expect(each.locator(".failed")).to_contain_text("interrupted")


def test_an_answer_that_takes_the_model_25_seconds_arrives(page, hanging):
    send(page)
    expect(page.get_by_role("status")).to_have_text("Writing the answer…")
    # Two keep-alive comments come meanwhile.
    page.wait_for_timeout(25_000)
    expect(page.locator(".failed")).to_have_count(0)
    hanging.set()
    expect(page.locator(".cited")).to_be_visible()


def test_a_double_click_on_send_asks_once(page, hanging, service):
    page.locator("#question").fill(QUESTION)
    page.locator("#send").dblclick(delay=100)
    expect(page.get_by_role("status")).to_have_text("Writing the answer…")
    hanging.set()
    expect(page.locator(".cited")).to_be_visible()
    [chat] = chats_of(service)
    assert len(service.messages(chat["id"])) == 2


def test_a_first_question_that_is_turned_away_is_kept_and_leaves_no_chat(page, service):
    click(page, "Русский")
    with page.expect_response(lambda response: response.request.method == "DELETE"):
        send(page, "я" * 4001)
    expect(page.locator(".failed")).to_contain_text("Вопрос слишком длинный")
    assert chats_of(service) == []
    expect(page).not_to_have_url(re.compile("#."))
    page.reload()
    click(page, "Изменить")
    expect(page.locator("#question")).to_have_value("я" * 4001)
    expect(page.locator(".question")).to_have_count(0)


def test_a_question_asked_offline_is_kept(page):
    page.context.set_offline(True)
    send(page)
    expect(page.locator(".failed")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    page.reload()
    click(page, "Retry")
    expect(page.locator(".cited")).to_be_visible()


def test_deleting_a_chats_only_question_deletes_the_chat(page, model, service):
    model.script(Failure(401))
    send(page)
    click(page, "Delete")
    expect(page.locator("#welcome")).to_be_visible()
    wait_until(lambda: chats_of(service) == [])
    expect(page.locator("#chats li")).to_have_count(0)
