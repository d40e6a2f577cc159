"""The chat page in Chromium, driven as a person would."""

import shutil

from playwright.sync_api import expect

from tests.support.service import QUESTION

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
SECRET_REPLY = "Секретный код — 1234 [1]."
expect.set_options(timeout=30_000)


def sign_in(page, token):
    page.locator("#token").fill(token)
    page.keyboard.press("Enter")
    expect(page.locator("#question")).to_be_visible()


def send(page, text=QUESTION):
    expect(page.locator("#send")).to_be_enabled()
    page.locator("#question").fill(text)
    page.keyboard.press("Enter")


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def open_picker(page):
    """With the first source opened one level."""
    page.locator("#pick").click()
    page.locator("#tree button").first.click()


def choose_folder(page, name):
    open_picker(page)
    page.get_by_role("checkbox", name=name).check()
    page.locator("#picker .primary").click()
