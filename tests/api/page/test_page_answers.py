"""Answers, refusals and their evidence on the page."""

import re
import threading
from importlib.resources import files

from playwright.sync_api import expect

from istok.config.errors import Code
from istok.rag.base import open_base
from istok.rag.ingest.forget import forget
from istok.rag.store.access.callers import Tokens
from istok.rag.store.chats.sessions import Chats
from istok.rag.values import Answer, Contact, Removed, Step
from tests.support.model_servers import Reply, calling
from tests.support.page import SECRET_REPLY, choose_folder, click, open_picker, send
from tests.support.service import QUESTION, ingested


def show_stored(page, token, question, answer):
    database = open_base().database
    chats = Chats(database, Tokens(database).caller(token))
    chat = chats.create().id
    chats.record(chat, question, answer, list)
    page.goto(f"/#{chat}")


def test_a_citation_opens_its_lines_even_after_the_document_changes(page, write_files):
    ingested(
        write_files({"ops/safe/secret.txt": "Сейф стоит в углу.\n\nСекретный код: 1234\n\nОбед в полдень.\n"})
    )
    send(page)
    marker = page.locator("button.cite").first
    marker.click()
    expect(page.locator(".supporting")).to_have_text("3Секретный код: 1234")
    expect(page.locator("#evidence")).to_contain_text("Обед в полдень.")
    page.keyboard.press("Escape")
    expect(marker).to_be_focused()

    ingested(write_files({"ops/safe/secret.txt": "Код отменён."}))
    page.get_by_role("button", name="New chat").click()
    page.get_by_role("link", name=QUESTION).click()
    page.get_by_role("button", name="outdated").click()
    expect(page.locator("#evidence")).to_contain_text("has changed or gone")
    expect(page.locator("mark")).to_have_text("Секретный код: 1234")


def test_an_answer_shows_its_stage_as_it_streams_and_then_its_check(page, model):
    resume = threading.Event()
    model.script(Reply("Секретный код —| 1234 [1].", resume=resume))
    send(page)
    expect(page.get_by_role("status")).to_have_text("Writing the answer…")
    resume.set()
    expect(page.locator(".checked")).to_have_text("Checked by code only")
    page.reload()
    expect(page.locator(".checked")).to_have_text("Checked by code only")


def test_a_step_shows_while_the_model_works_and_is_folded_after_a_reload(page, model):
    resume = threading.Event()
    model.script(calling("grep", pattern="make release"), Reply(SECRET_REPLY, resume=resume))
    send(page)
    expect(page.locator(".pending .steps li").last).to_contain_text("make release")
    resume.set()
    expect(page.locator(".cited")).to_be_visible()
    page.reload()
    page.locator(".trail summary").click()
    expect(page.locator(".steps li").last).to_be_visible()
    expect(page.locator(".steps li").last).to_contain_text("make release")


def test_a_refusals_near_misses_open_like_evidence(page, service, token):
    hits = service.ask(service.new_chat(), "выкладка", mode="search")["citations"]
    show_stored(
        page, token, "Кто выкладывает?", Answer(mode="rag", answer="Не знаю", found=False, related=hits)
    )
    expect(page.locator(".refusal h3")).to_have_text("Places to look")
    expect(page.locator(".markdown")).to_have_text("Не знаю")
    page.get_by_role("button", name="deploy.md").click()
    expect(page.locator("#evidence-text")).to_contain_text("make release")


def test_a_refusal_says_how_it_was_read_after_a_reload_and_points_to_help(page, model):
    send(page)
    expect(page.locator(".answer .cited")).to_be_visible()
    model.script("Я не знаю: данные не найдены.")
    send(page, "а на Марсе?")
    expect(page.locator(".refusal")).to_contain_text("The question was read as")
    page.reload()
    expect(page.locator(".refusal")).to_contain_text(re.compile("read as: .*код.*Send /help", re.S))
    send(page, "/help")
    expect(page.locator(".answer").last).to_contain_text("Documents in the base: 3")


def test_steps_and_contacts_stay_folded_with_an_answer_and_go_with_it(page, service, token, kb, write_files):
    ingested(write_files({"till.txt": "Касса открывается в девять.\n"}))
    cited = service.ask(service.new_chat(), "касса", mode="search")["citations"][:1]
    steps = [Step(tool="grep", subject="<b>safe", ru="Ищу <b>safe", en="Looking for <b>safe")]
    contacts = [Contact(name="@ops", role="owner", uri=(kb / "ops/deploy.md").as_uri())]
    answer = Answer(mode="rag", answer="В 9 [1]", found=True, citations=cited, steps=steps, contacts=contacts)
    show_stored(page, token, QUESTION, answer)
    expect(page.locator(".contacts")).to_have_text("@ops — owns deploy.md")
    expect(page.locator(".steps")).to_be_hidden()
    page.get_by_text("Steps: 1").click()
    expect(page.get_by_text("Looking for <b>safe")).to_be_visible()

    forget(open_base(), str(kb / "till.txt"), purge=True)
    erased = service.messages(page.url.rpartition("#")[2])[1]
    assert (erased["erased"], erased["steps"], erased["contacts"]) == (True, [], [])


def test_the_maps_diagram_is_a_picture_and_any_other_stays_code(page, token):
    drawn = 'flowchart LR\n s1["web#46;app"]\n s2["#60;b#62;"]\n s3["alone"]\n s1 --> s2\n s1 -.-> s2'
    text = f"```mermaid\n{drawn}\n```\n\n```mermaid\nsequenceDiagram\n```"
    show_stored(page, token, "Обзор", Answer(mode="analysis", answer=text, found=False))
    expect(page.locator(".diagram text")).to_have_text(["web.app", "<b>", "alone"])
    expect(page.locator(".diagram svg")).to_have_accessible_name("Calls between services: web.app → <b>")
    expect(page.locator(".diagram .arrow")).to_have_class(["arrow", "arrow message"])
    expect(page.locator(".markdown pre")).to_have_text("sequenceDiagram")


def test_a_greeting_is_no_refusal_and_does_not_name_the_chat_for_good(page, token):
    show_stored(
        page, token, "привет", Answer(mode="rag", answer="Привет!", found=False, pleasantry="greeting")
    )
    expect(page.locator(".answer")).to_have_text("Привет!")
    expect(page.locator(".refusal")).to_have_count(0)
    send(page)
    expect(page.locator("#title")).to_have_text(QUESTION)


def test_warnings_and_removals_follow_the_pages_language(page, token):
    removed = Removed.of("Флаг --force.", Code.NOT_IN_SOURCES(what="--force"))
    warning = Code.KEYWORDS_ONLY("Run `istok sync`.")
    show_stored(
        page,
        token,
        "Как?",
        Answer(mode="rag", answer="…", found=False, removed=[removed]).warned([warning]),
    )
    expect(page.locator(".answer .notice:visible")).to_have_text(warning.wording.en)
    click(page, "Русский")
    expect(page.locator(".answer .notice:visible")).to_have_text(warning.wording.ru)
    expect(page.locator(".removed li")).to_contain_text(removed.ru)


def test_text_from_documents_and_users_stays_text(page, model, write_files):
    markup = "<img src=x onerror=alert(1)><script>alert(2)</script>"
    ingested(write_files({"<img src=y>.txt": f"Баннер витрины: {markup}"}))
    model.script(f"Баннер витрины: {markup} [1].")
    for number, mode in enumerate(("Answer", "Search"), 1):
        page.locator(".modes").get_by_text(mode).click()
        send(page, f"Баннер витрины {markup}")
        expect(page.locator(".answer footer")).to_have_count(number)
    expect(page.locator(".excerpt mark").first).to_have_text("Баннер")
    page.locator(".hits button").first.click()
    expect(page.locator("#evidence-text")).to_contain_text(markup)
    open_picker(page)
    expect(page.locator("#tree")).to_contain_text("<img src=y>.txt")
    assert page.locator("img:not(.brand img)").count() == page.locator("body script").count() == 0


def test_a_chat_keeps_its_mode_and_sources_and_a_refusal_names_them(page, token):
    page.locator(".modes").get_by_text("Search").click()
    choose_folder(page, "payroll")
    page.reload()
    send(page)
    expect(page.locator(".refusal .filter")).to_contain_text("payroll")

    # A new tab knows only what the service has stored.
    tab = page.context.new_page()
    tab.goto(page.url)
    expect(tab.locator(".question footer")).to_have_text("SearchOnly in: payroll")
    expect(tab.locator("#chosen")).to_have_text("payroll")
    expect(tab.get_by_role("radio", name="Search")).to_be_checked()
    click(tab, "Search all sources")
    expect(tab.locator(".hits")).to_contain_text("1234")
    expect(tab.locator("#chosen")).to_be_empty()

    click(page, "New chat")
    expect(page.locator("#chosen")).to_be_empty()
    expect(page.get_by_role("radio", name="Answer")).to_be_checked()


def test_a_ticked_folder_ticks_its_children_and_a_nested_choice_comes_open(page):
    def box(name):
        return page.get_by_role("checkbox", name=name)

    open_picker(page)
    box("ops").check()
    page.locator("#tree li li", has_text="ops").get_by_role("button").click()
    expect(box("deploy.md")).to_be_checked()
    expect(box("safe")).to_be_checked()
    box("deploy.md").uncheck()
    click(page, "Done")
    expect(page.locator("#chosen")).to_have_text("safe")

    page.locator("#pick").click()
    expect(box("safe")).to_be_checked()
    expect(box("ops")).to_have_js_property("indeterminate", True)
    expect(box("payroll")).not_to_be_checked()


def test_on_a_phone_back_closes_the_evidence_and_everything_fits(page):
    click(page, "Русский")
    page.set_viewport_size({"width": 320, "height": 640})
    composer, button = (page.locator(name).bounding_box() for name in ("#composer", "#send"))
    assert button["x"] + button["width"] < composer["x"] + composer["width"] <= 320
    send(page)
    marker = page.locator("button.cite").first
    marker.click()
    assert min(marker.bounding_box()[side] for side in ("width", "height")) >= 32
    expect(page.locator("#evidence")).to_be_visible()
    page.go_back()
    expect(page.locator("#evidence")).to_be_hidden()
    expect(page.locator(".cited")).to_contain_text("secret.txt")
    assert page.locator("#thread").evaluate("node => node.scrollWidth") <= 320

    # Closing it with its button leaves no step behind for Back.
    marker.click()
    click(page, "Закрыть")
    page.wait_for_function("() => history.state === null")
    page.go_back()
    expect(page.locator("#welcome")).to_be_visible()

    click(page, "Меню")
    page.once("dialog", lambda dialog: dialog.accept())
    click(page, "Удалить чат")
    expect(page.locator("#chats li")).to_have_count(0)


def test_the_page_loads_every_script_and_style_that_is_shipped(page):
    loaded = page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
    shipped = {file.name for file in (files("istok.api") / "static").iterdir()}
    assert shipped - {name.rpartition("/")[2] for name in loaded} <= {"index.html", "icon.svg"}
