"""Signing in with Chromium against a real OpenID Connect provider."""

import re

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.gitea import PASSWORD, running_gitea
from tests.support.gitlab_users import pass_minutes
from tests.support.page import CHROMIUM, click, send
from tests.support.service import SECRET, ingested, running_service

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture
def address(no_encoders, write_files, tmp_path, monkeypatch):
    """Of a service whose files are for Gitea's organization `pay`. user1 is in it, and user2 is not."""
    ingested(write_files({"secret.txt": SECRET}))
    with running_gitea(tmp_path / "gitea") as gitea:
        gitea.add_user("user1")
        gitea.add_user("user2")
        gitea.post("user1", "orgs", username="pay")

        def register(address):
            fields = {"redirect_uris": [f"{address}/auth/callback"], "confidential_client": True}
            application = gitea.post("user1", "user/applications/oauth2", name="Istok", **fields)
            monkeypatch.setenv("ISTOK_PUBLIC_URL", address)
            monkeypatch.setenv("ISTOK_OIDC_ISSUER", gitea.url)
            monkeypatch.setenv("ISTOK_OIDC_CLIENT_ID", application["client_id"])
            monkeypatch.setenv("ISTOK_OIDC_CLIENT_SECRET", application["client_secret"])
            monkeypatch.setenv("ISTOK_OTHER_SOURCES", "group:pay")

        with running_service(register) as client:
            yield str(client.base_url)


def signed_in_page(browser, address, user, link="/"):
    page = browser.new_context(base_url=address, locale="en-GB").new_page()
    page.goto(link)
    click(page, "Sign in with localhost")
    page.locator("#user_name").fill(user)
    page.locator("#password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.locator("#authorize-app").click()
    expect(page.locator("#user")).to_have_text(user)
    return page


def test_people_sign_in_ask_make_a_token_and_sign_out(address):
    def status_with(token):
        headers = {"Authorization": f"Bearer {token}"}
        return httpx.get(f"{address}/api/v1/me", headers=headers, trust_env=False).status_code

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = signed_in_page(browser, address, "user1")
        assert "istok_session" in {cookie["name"] for cookie in page.context.cookies(address)}
        assert page.evaluate("document.cookie") == ""
        # Gitea is asked about the user again.
        pass_minutes(10)
        send(page)
        expect(page.locator("#app")).to_contain_text("1234")

        click(page, "Your tokens")
        page.get_by_label("What it is for").fill("<b>laptop")
        click(page, "Make a token")
        token = page.locator("#tokens .made code").inner_text()
        assert status_with(token) == 200
        click(page, "Revoke")
        click(page, "Keep")
        expect(page.locator("#tokens li")).to_contain_text(re.compile("<b>laptop.*last used"))
        click(page, "Revoke")
        assert status_with(token) == 200
        click(page, "Revoke")
        expect(page.locator("#tokens li")).to_have_count(0)
        assert status_with(token) == 401
        click(page, "Close")

        outsider = signed_in_page(browser, address, "user2", "/#/sources")
        expect(outsider.locator("#view")).to_contain_text("that you may read")
        click(outsider, "New chat")
        send(outsider)
        expect(outsider.locator("#app")).to_contain_text("Я не знаю")
        assert "1234" not in outsider.locator("#app").inner_text()

        chat = page.url
        click(page, "Sign out")
        expect(page.locator("#provider")).to_be_visible()
        assert page.request.get("/api/v1/me").status == 401
        page.goto(chat)
        click(page, "Sign in with localhost")
        expect(page.locator(".cited")).to_be_visible()
        assert page.url == chat
