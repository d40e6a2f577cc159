"""From an empty base to cited answers, in a browser alone."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from istok.rag.base import open_base
from istok.rag.ingest.sync import ingest
from istok.rag.store.access.callers import Tokens
from tests.support.gitlab_server import GitLabServer
from tests.support.office_files import new_pdf, print_lines
from tests.support.page import click, send, sign_in
from tests.support.service import SECRET, running_service

PHONE = {"viewport": {"width": 375, "height": 740}, "has_touch": True, "is_mobile": True}


@pytest.fixture
def opened(browser, tmp_path, monkeypatch):
    """Opens the page of a service with no tokens, no model and a base of its own."""
    monkeypatch.setenv("ISTOK_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("ISTOK_MODEL", "none")

    @contextmanager
    def open_page(locale="en-GB", **device):
        faults = []
        with (
            running_service() as client,
            browser.new_context(base_url=str(client.base_url), locale=locale, **device) as context,
        ):
            context.on("weberror", lambda error: faults.append(error.error))
            context.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
            page = context.new_page()
            page.goto("/")
            yield page
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert faults == []

    return open_page


def choose(page, name, content):
    page.locator(".ways:visible input[type=file]").first.set_input_files(
        {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    )


def paste(page, address):
    page.locator(".ways:visible [name=address]").fill(address)
    page.keyboard.press("Enter")


def expect_cited(page, question, fact, source):
    page.evaluate("location.hash = ''")
    send(page, question)
    answer = page.locator("article.answer:not(.pending)").last
    expect(answer).to_contain_text(fact)
    expect(answer.locator(".cited")).to_contain_text(source)


@pytest.mark.parametrize(
    ("locale", "device", "more", "in_git", "in_pdf"),
    [
        (
            "en-GB",
            {},
            "Add more sources",
            ("The mailer listens on port 8025.", "Which port does the mailer listen on?"),
            ("Backups are kept for 45 days.", "How many days are backups kept?"),
        ),
        (
            "ru-RU",
            PHONE,
            "Добавить ещё источники",
            ("Сервис рассылок слушает порт 8025.", "Какой порт слушает сервис рассылок?"),
            ("Резервные копии хранятся 45 дней.", "Сколько дней хранятся резервные копии?"),
        ),
    ],
    ids=["English", "Russian on a phone"],
)
def test_a_repository_and_a_pdf_are_added_and_cited(opened, tmp_path, locale, device, more, in_git, in_pdf):
    with GitLabServer(tmp_path / "server").running() as server, opened(locale, **device) as page:
        server.push("team/app", {"README.md": in_git[0]})
        server.public.add("team/app")
        expect(page.locator(".way:visible")).to_have_count(3)
        paste(page, f"{server.url}/team/app.git")
        page.get_by_role("link", name=more).click()
        choose(page, "policy.pdf", bytes(print_lines(new_pdf(cyrillic=True), in_pdf[:1]).output()))
        expect(page.locator(".view .source.synced")).to_have_count(2)
        expect_cited(page, in_git[1], "8025", "README.md")
        expect_cited(page, in_pdf[1], "45", "policy.pdf")


def test_the_example_is_loaded_and_an_error_is_in_the_readers_language(opened):
    with opened("ru-RU") as page:
        paste(page, "нет/такой/папки")
        expect(page.locator(".ways .notice")).to_contain_text("Это не адрес источника")
        click(page, "English")
        expect(page.locator(".ways .notice")).to_contain_text("This is not a source's address")
        expect(page.locator("[name=address]")).to_have_value("нет/такой/папки")
        click(page, "Load the example")
        expect(page.locator(".source.synced")).to_contain_text("Documents: 12")
        expect(page.get_by_text("You can ask now.")).to_be_visible()


def test_nothing_is_replaced_or_deleted_without_asking(opened, write_files, tmp_path):
    kb = write_files({"keep.txt": SECRET, **{f"old/{n}.txt": f"Заметка {n}.\n" for n in range(25)}})
    ingest(open_base(), [str(kb)])
    for path in (kb / "old").iterdir():
        path.unlink()
    ingest(open_base(), [str(kb)])
    stored = tmp_path / "home/uploads/a.txt"
    token = Tokens(open_base().database).create("boss", admin=True)
    with opened() as page:
        sign_in(page, token)
        page.get_by_role("link", name="Sources").click()
        for content, answer, kept in (
            (b"one", None, "one"),
            (b"two", "Keep the old", "one"),
            (b"three", "Replace", "three"),
        ):
            choose(page, "a.txt", content)
            if answer:
                click(page, answer)
            expect(page.locator(".view .source")).to_have_count(2)
            expect(page.locator(".view .ways .work")).to_be_hidden()
            assert stored.read_text() == kept

        click(page, "Confirm the deletion")
        page.get_by_role("dialog").get_by_role("button", name="Remove").click()
        page.locator(".view .source", has_text="Uploaded files").get_by_role("button", name="Remove").click()
        page.get_by_role("dialog").get_by_role("button", name="Remove").click()
        expect(page.locator(".view .source")).to_have_count(1)
        expect(page.locator(".view .source.synced")).to_contain_text("Documents: 1 ")
    assert not stored.exists()
