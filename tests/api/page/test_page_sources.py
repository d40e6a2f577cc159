"""The view of how each source's sync went."""

import shutil

from playwright.sync_api import expect

from istok.rag.base import open_base
from istok.rag.ingest.sync import sync
from tests.support.page import click


def test_it_says_when_a_source_synced_and_what_failed(page, kb):
    (kb / "<b>plan.pdf").write_bytes(b"%PDF-1.7 and nothing more")
    sync(open_base(), [str(kb)])
    page.get_by_role("link", name="Sources").click()
    card = page.locator(".view article.troubled")
    expect(card).to_contain_text("Documents: 3")
    synced = card.locator("time").get_attribute("datetime")
    card.get_by_text("Not read, or read in part: 1").click()
    expect(card.locator("code")).to_contain_text("<b>plan.pdf")
    expect(card.get_by_role("button")).to_have_count(0)

    shutil.rmtree(kb)
    sync(open_base(), [str(kb)])
    page.reload()
    click(page, "Русский")
    expect(page.locator("article.failed .state")).to_have_text("Ошибка обновления")
    expect(page.locator("article.failed time")).to_have_attribute("datetime", synced)
    expect(page.locator("article.failed .notice")).to_contain_text("Не удалось прочитать источник")
    page.get_by_text("Не прочитано или прочитано частично: 1").click()
    expect(page.locator("article.failed li")).to_contain_text("PDF повреждён или обрезан")
